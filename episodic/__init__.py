"""Fast, exactly replayable episodes for few-shot and meta-learning."""

from importlib import import_module
from typing import TYPE_CHECKING

from episodic.errors import DataError, EpisodicError, SamplingError

if TYPE_CHECKING:
    from episodic import mamlpp, protocols
    from episodic.checking.report import check
    from episodic.exporting import export
    from episodic.loader import Loader
    from episodic.sources.batches import Batches
    from episodic.sources.episodes import Episodes
    from episodic.sources.finetuning import finetune_split
    from episodic.store.corpus import Corpus, open_store
    from episodic.store.loading import load
    from episodic.teaching import teach
    from episodic.tensors.by_length import apply_by_length
    from episodic.tensors.episodes import Episode, EpisodeBatch
    from episodic.tensors.samples import Samples

__all__ = [
    "Batches",
    "Corpus",
    "DataError",
    "Episode",
    "EpisodeBatch",
    "Episodes",
    "EpisodicError",
    "Loader",
    "Samples",
    "SamplingError",
    "apply_by_length",
    "check",
    "export",
    "finetune_split",
    "load",
    "mamlpp",
    "open_store",
    "protocols",
    "teach",
]

# Importing torch takes seconds, so a name's module is loaded when the name is first used.
_HOMES = {
    "Batches": "sources.batches",
    "Corpus": "store.corpus",
    "Episode": "tensors.episodes",
    "EpisodeBatch": "tensors.episodes",
    "Episodes": "sources.episodes",
    "Loader": "loader",
    "Samples": "tensors.samples",
    "apply_by_length": "tensors.by_length",
    "check": "checking.report",
    "export": "exporting",
    "finetune_split": "sources.finetuning",
    "load": "store.loading",
    "open_store": "store.corpus",
    "teach": "teaching",
}


def __getattr__(name: str) -> object:
    if name in _HOMES:
        globals()[name] = getattr(import_module(f"episodic.{_HOMES[name]}"), name)
        return globals()[name]
    if name in __all__:
        return import_module(f"episodic.{name}")
    raise AttributeError(f"module 'episodic' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
