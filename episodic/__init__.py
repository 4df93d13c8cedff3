"""Fast, exactly replayable episodes for few-shot and meta-learning."""

from importlib import import_module
from typing import TYPE_CHECKING

from episodic.errors import DataError, EpisodicError, SamplingError

if TYPE_CHECKING:
    from episodic import audio, catalog, continual, evaluation, images, mamlpp, protocols, sequences
    from episodic.checking.report import check
    from episodic.corpus.corpus import Corpus, open_store
    from episodic.corpus.exporting import export
    from episodic.corpus.loading import load
    from episodic.corpus.masked_words import masked_words
    from episodic.evaluation import compare, evaluate
    from episodic.loader import Loader
    from episodic.models.by_length import apply_by_length
    from episodic.models.embedding import embed
    from episodic.models.in_context import InContext
    from episodic.models.teaching import teach
    from episodic.sources.batches import Batches
    from episodic.sources.episodes import Episodes
    from episodic.sources.finetuning import finetune_split
    from episodic.sources.frozen import freeze, open_frozen
    from episodic.sources.mix import Mix
    from episodic.tensors.episodes import Episode, EpisodeBatch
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
    "models.embedding": ["embed"],
    "evaluation": ["compare", "evaluate"],
    "corpus.exporting": ["export"],
    "loader": ["Loader"],
    "corpus.masked_words": ["masked_words"],
    "sources.batches": ["Batches"],
    "sources.episodes": ["Episodes"],
    "sources.finetuning": ["finetune_split"],
    "sources.frozen": ["freeze", "open_frozen"],
    "sources.mix": ["Mix"],
    "corpus.corpus": ["Corpus", "open_store"],
    "corpus.loading": ["load"],
    "models.teaching": ["teach"],
    "models.by_length": ["apply_by_length"],
    "tensors.episodes": ["Episode", "EpisodeBatch"],
    "models.in_context": ["InContext"],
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
