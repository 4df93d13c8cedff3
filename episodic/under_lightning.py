"""Two habits of Lightning that would silently lose or repeat episodes.

It tells a loader nothing about itself, so the loader recognises it when it asks for the length.
"""

import traceback
from collections.abc import Mapping
from types import FrameType
from typing import Any


def is_lightning(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__", "").startswith(("lightning.", "pytorch_lightning."))


def withheld_state(frame: FrameType, fingerprint: str) -> Mapping[str, Any] | None:
    """Return this source's state in the checkpoint being resumed, if there is one.

    Lightning saves a loader's state in every checkpoint, but does not hand it back from one made
    between epochs, which is its default. The stream would then start again from episode 0.
    """
    for caller, _ in traceback.walk_stack(frame):
        if is_lightning(caller):
            loop = caller.f_locals.get("self")
            for state in getattr(loop, "_combined_loader_states_to_load", ()):
                if state.get("source") == fingerprint:
                    return state
    return None
