"""Refuse a Lightning Trainer that lacks the callback, since it would repeat episodes unnoticed."""

import sys

from episodic.errors import EpisodicError

# Each of Lightning's packages, and the module that has its callback.
CALLBACK_MODULES = {
    "lightning.pytorch": "episodic.integrations.lightning",
    "pytorch_lightning": "episodic.integrations.pytorch_lightning",
}


class CallbackCheck:
    """Stands where Lightning looks for a loader's sampler, to call `set_epoch` before each epoch.

    That call is the only sign that a loader gets of a Trainer. By then the entry point, or else
    the user, has imported the callback.
    """

    def set_epoch(self, epoch: int) -> None:
        """Check for the callback. A loader counts its own passes, so `epoch` is not needed."""
        modules = [ours for theirs, ours in CALLBACK_MODULES.items() if theirs in sys.modules]
        if modules and not any(module in sys.modules for module in modules):
            callbacks = " or ".join(f"{module}.LoaderCallback()" for module in modules)
            raise EpisodicError(
                "Lightning has not found the callback that resumes a Loader, because this copy of "
                "episodic is not installed. Install it, as with `pip install -e .` in a clone, or "
                f"add {callbacks} to the Trainer's callbacks."
            )
