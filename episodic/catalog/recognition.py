"""Transcribed speech: LibriSpeech, TIMIT and Bliss corpora."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from episodic import audio
from episodic.catalog.registry import Download, register
from episodic.catalog.timit_splits import timit_splits
from episodic.corpus.corpus import Corpus
from episodic.corpus.loading import load
from episodic.encoders.sound import FRAMES, ClipEncoder
from episodic.errors import DataError, EpisodicError
from episodic.sequences import SequenceData, Vocabulary

Prefixes = str | Sequence[str]

LIBRISPEECH_SUBSETS = (
    *("train-clean-100", "train-clean-360", "train-other-500", "train-clean-5"),
    *("dev-clean", "dev-other", "dev-clean-2", "test-clean", "test-other"),
)
# The number 0 is left for CTC's blank.
LIBRISPEECH_CHARACTERS = ("<blank>", " ", "'", *"ABCDEFGHIJKLMNOPQRSTUVWXYZ", "@")


def of_frames(corpus: Corpus, d_output: int, l_output: int | None, **fields: Any) -> SequenceData:
    """Return a task on clips, which are batched by length if they differ in it."""
    store = corpus.view.store
    inputs = next(c for c in store.columns if c.served_as and not c.is_extra)
    return SequenceData(
        d_input=inputs.shape[0] if inputs.shape else 1,
        d_output=d_output,
        l_output=l_output,
        corpus=corpus,
        defaults={"by_length": store.has_axis(FRAMES.name), **fields.pop("defaults", {})},
        **fields,
    )


def _transcribed(
    paths: dict[str, Any], encoder: Any, targets: Any, absent: dict[str, DataError]
) -> SequenceData:
    encoder = audio.Mfcc() if encoder is None else encoder
    if not isinstance(encoder, ClipEncoder):
        raise EpisodicError("encoder must be one of episodic.audio, such as LogMel().")
    corpus = load(paths, encoder=encoder if encoder.targets else replace(encoder, targets=targets))
    return of_frames(corpus, corpus.notes.get("label_count", 0), None, absent=absent)


def _has_prefix(name: str, prefixes: Prefixes) -> bool:
    wanted = [prefixes] if isinstance(prefixes, str) else prefixes
    return any(name == prefix or name.startswith(prefix.rstrip("-") + "-") for prefix in wanted)


def by_prefix(
    files: Download, found: dict[str, Path], **prefixes: Prefixes
) -> tuple[dict[str, list[Path]], dict[str, DataError]]:
    """Return the paths that each split's prefixes select, and an error for each empty split."""
    chosen, absent = {}, {}
    for split, wanted in prefixes.items():
        if paths := [path for name, path in found.items() if _has_prefix(name, wanted)]:
            chosen[split] = paths
        else:
            absent[split] = files.missing(f"a set named {wanted!r}")
    if not chosen:
        raise absent["train"]
    used = [path for paths in chosen.values() for path in paths]
    if len(used) > len(set(used)):
        raise EpisodicError(f"The prefixes {prefixes} put a set in two splits. Narrow them.")
    return chosen, absent


@register("librispeech", "https://www.openslr.org/12")
def librispeech(
    files: Download,
    encoder: Any = None,
    train: Prefixes = "train",
    val: Prefixes = "dev",
    test: Prefixes = "test",
) -> SequenceData:
    """English audiobooks. By default MFCCs, with characters as the targets."""
    found = {name: files.look_for(name, f"{name}.zip") for name in LIBRISPEECH_SUBSETS}
    present = {name: path for name, path in found.items() if path}
    paths, absent = by_prefix(files, present, train=train, val=val, test=test)
    return _transcribed(paths, encoder, audio.Characters(LIBRISPEECH_CHARACTERS), absent)


@register("timit", "https://catalog.ldc.upenn.edu/LDC93S1")
def timit(files: Download, encoder: Any = None, phones: int = 61) -> SequenceData:
    """Phone recognition on the standard splits, with 61, 48 or 39 phones."""
    if phones != 61 and getattr(encoder, "targets", None):
        raise EpisodicError("Give phones= or an encoder with targets=, not both.")
    clips, absent = timit_splits(files)
    return _transcribed(clips, encoder, audio.Phones(phones), absent)


@register("bliss", "no one place: it takes train.xml, dev.xml and test.xml, maybe gzipped")
def bliss(files: Download, encoder: Any = None) -> SequenceData:
    """Segments of recordings. By default MFCCs, with the training characters as the targets."""
    names = {"train": "train", "val": "dev", "test": "test"}
    paths, absent = files.splits(**{s: [f"{n}*.xml", f"{n}*.xml.gz"] for s, n in names.items()})
    return _transcribed(paths, encoder, Vocabulary(eos=False), absent)
