"""Remember where loaders stand, so that other loaders over the same sources can carry on."""

import sys
from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from torch.utils._pytree import tree_leaves

from episodic.errors import EpisodicError

if TYPE_CHECKING:
    from episodic.loader import Loader

State = dict[str, Any]
# A source's fingerprint, and how many loaders before this one have the same.
Key = tuple[str, int]


def loaders_in(collection: Any) -> list["Loader"]:
    """Return the loaders in a loader, or in nested lists and dicts of any iterables."""
    # Importing it takes time, and a program that has not imported it has no Loader.
    module = sys.modules.get("episodic.loader")
    if module is None:
        return []
    return [leaf for leaf in tree_leaves(collection) if isinstance(leaf, module.Loader)]


def is_endless(loader: "Loader") -> bool:
    return loader.steps is None and loader.source.count_of(0) is None


def is_loader_state(state: Any) -> bool:
    return isinstance(state, dict) and {"format", "source", "consumed", "end"} <= state.keys()


class Positions:
    """The last state of each source that a run has used, and the loaders that it uses now."""

    def __init__(self, states: Iterable[State] = ()) -> None:
        self._states = _by_key(states)
        self._loaders: dict[Key, Loader] = {}

    def states(self) -> list[State]:
        """Return where every source stands now."""
        self._states.update({key: loader.state_dict() for key, loader in self._loaders.items()})
        return list(self._states.values())

    def check(self, loaders: list["Loader"]) -> None:
        """Refuse `loaders` unless each can take up a state that was saved."""
        if not self._states:
            return
        for key, loader in _loaders_by_key(loaders).items():
            if key not in self._states:
                raise EpisodicError(
                    "This checkpoint was saved for another corpus or other settings: it has no "
                    f"state for the loader over {loader.source!r}. Resume with the same loaders, "
                    "or start a new run from load_from_checkpoint(), without ckpt_path."
                )
            loader.load_state_dict(self._states[key])

    def hand_to(self, loaders: list["Loader"], *, end_pass: bool, same_pass: bool = False) -> None:
        """Put `loaders` where their sources stood, and follow them from now on.

        Args:
            loaders: One whose source is new stays where it is.
            end_pass: Whether to leave out the rest of the pass that was under way.
            same_pass: Whether the next iteration is still of that pass, even if it has ended.
        """
        self.states()
        self._loaders = _loaders_by_key(loaders)
        for key, loader in self._loaders.items():
            saved = self._states.get(key)
            if saved:
                end = saved["consumed" if end_pass else "end"]
                place = {"epoch": saved["epoch"], "consumed": saved["consumed"], "end": end}
                place["order"] = None if end_pass else saved.get("order")
                loader.load_state_dict({**loader.state_dict(), **place, "same_pass": same_pass})


def _loaders_by_key(loaders: list["Loader"]) -> dict[Key, "Loader"]:
    return dict(zip(_by_key(loader.state_dict() for loader in loaders), loaders, strict=True))


def _by_key(states: Iterable[State]) -> dict[Key, State]:
    seen: Counter[str] = Counter()
    keyed = {}
    for state in states:
        keyed[state["source"], seen[state["source"]]] = state
        seen[state["source"]] += 1
    return keyed
