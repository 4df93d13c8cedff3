"""Fast, exactly replayable episodes for few-shot and meta-learning."""

from importlib import import_module
from typing import TYPE_CHECKING

from episodic.errors import DataError, EpisodicError, SamplingError

if TYPE_CHECKING:
    from episodic import audio, catalog, continual, evaluation, images, mamlpp, protocols, sequences
    from episodic.checking.report import check
    from episodic.embedding import embed
    from episodic.evaluation import compare, evaluate
    from episodic.exporting import export
    from episodic.loader import Loader
    from episodic.masked_word_tasks import masked_words
    from episodic.sources.batches import Batches
    from episodic.sources.episodes import Episodes
    from episodic.sources.finetuning import finetune_split
    from episodic.sources.frozen import freeze, open_frozen
    from episodic.sources.mix import Mix
    from episodic.store.corpus import Corpus, open_store
    from episodic.store.loading import load
    from episodic.teaching import teach
    from episodic.tensors.by_length import apply_by_length
    from episodic.tensors.episodes import Episode, EpisodeBatch
    from episodic.tensors.in_context import InContext
    from episodic.tensors.samples import Samples
    from episodic.tensors.transforms import Key

__all__ = [
    "Batches",
    "Corpus",
    "DataError",
    "Episode",
    "EpisodeBatch",
    "Episodes",
    "EpisodicError",
    "InContext",
    "Key",
    "Loader",
    "Mix",
    "Samples",
    "SamplingError",
    "apply_by_length",
    "audio",
    "catalog",
    "check",
    "compare",
    "continual",
    "embed",
    "evaluate",
    "evaluation",
    "export",
    "finetune_split",
    "freeze",
    "images",
    "load",
    "mamlpp",
    "masked_words",
    "open_frozen",
    "open_store",
    "protocols",
    "sequences",
    "teach",
]

# Importing torch takes seconds, so a name's module is loaded when the name is first used.
_HOMES = {
    "checking.report": ["check"],
    "embedding": ["embed"],
    "evaluation": ["compare", "evaluate"],
    "exporting": ["export"],
    "loader": ["Loader"],
    "masked_word_tasks": ["masked_words"],
    "sources.batches": ["Batches"],
    "sources.episodes": ["Episodes"],
    "sources.finetuning": ["finetune_split"],
    "sources.frozen": ["freeze", "open_frozen"],
    "sources.mix": ["Mix"],
    "store.corpus": ["Corpus", "open_store"],
    "store.loading": ["load"],
    "teaching": ["teach"],
    "tensors.by_length": ["apply_by_length"],
    "tensors.episodes": ["Episode", "EpisodeBatch"],
    "tensors.in_context": ["InContext"],
    "tensors.samples": ["Samples"],
    "tensors.transforms": ["Key"],
}


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(f"episodic.{module}"), name))
    if name in __all__:
        return import_module(f"episodic.{name}")
    raise AttributeError(f"module 'episodic' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
