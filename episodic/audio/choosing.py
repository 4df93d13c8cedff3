"""Choose clips by their length or their tag."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from episodic.columns import LABELS, Array
from episodic.corpus.corpus import Corpus, checked_corpus
from episodic.encoders.sound import FRAMES, TAG
from episodic.errors import EpisodicError, unknown, whole_number
from episodic.rng import Ints
from episodic.schema.names import split_in


def tags(corpus: Corpus, sample_ids: Any) -> list[str]:
    """Return each clip's tag: the name that its corpus gives it, or else its file's."""
    store = checked_corpus(corpus, "tags").view.store
    if not store.has_column(TAG):
        raise EpisodicError("Only clips of sound and stored features have tags.")
    return store.strings(TAG, corpus.checked_ids(sample_ids))


def within(corpus: Corpus, *, frames: int = 0, labels: int = 0) -> Corpus:
    """Return the clips that are shorter than `frames` and `labels`, and every test clip.

    0 means no limit. For a waveform, a frame is a sample.
    """
    view = checked_corpus(corpus, "within").view
    store, rows = view.store, view.rows()
    fits = np.ones(len(rows), bool)
    for axis, limit in ((FRAMES.name, frames), (LABELS, labels)):
        if whole_number(axis, limit):
            if not store.has_axis(axis):
                raise EpisodicError(
                    f"This corpus has no {axis} that vary in length, so {axis}= cannot limit them."
                )
            fits &= store.lengths(axis, rows) < limit
    split_of_row = view.split_of_row[rows]
    is_test = np.array([split_in(name) == "test" for name in view.splits])
    fits |= is_test[split_of_row]
    remaining = {view.splits[number] for number in np.unique(split_of_row[fits])}
    if lost := set(view.splits) - remaining:
        raise EpisodicError(f"No clip of {min(lost)!r} is that short. Raise the limits.")
    return corpus.take(rows[fits])


class EpochFilter:
    """For `Batches(only=...)`: restricts some epochs to some subsets, or to short transcripts.

    Args:
        corpus: Clips with transcripts.
        rules: Maps `(first, last)` epochs, counted from 1 and both included, to a dict. In it,
            `subsets` lists the prefixes of the tags to keep. `max_mean_len` keeps the shortest
            transcripts, as many as have at most that mean length in characters.
    """

    def __init__(self, corpus: Corpus, rules: Mapping[tuple[int, int], Mapping[str, Any]]) -> None:
        self._corpus = checked_corpus(corpus, "EpochFilter")
        self._rules = {epochs: dict(rule) for epochs, rule in rules.items()}
        for epochs, rule in self._rules.items():
            if not _is_range_of_epochs(epochs):
                raise EpisodicError(f"Give epochs as (first, last), from 1, not {epochs!r}.")
            if unknown_keys := rule.keys() - {"subsets", "max_mean_len"}:
                raise EpisodicError(unknown("rule", min(unknown_keys), ["subsets", "max_mean_len"]))
            if "max_mean_len" in rule and not corpus.view.store.has_texts:
                raise EpisodicError("max_mean_len needs transcripts, and the corpus has none.")

    def __repr__(self) -> str:
        return f"EpochFilter({self._rules})"

    def __call__(self, sample_ids: Ints, epoch: int) -> Array:
        kept = np.ones(len(sample_ids), bool)
        for (first, last), rule in self._rules.items():
            if not first <= epoch + 1 <= last:
                continue
            if subsets := rule.get("subsets"):
                kept &= self._tagged(sample_ids, [subsets] if isinstance(subsets, str) else subsets)
            if (limit := rule.get("max_mean_len")) is not None:
                places = np.flatnonzero(kept)
                lengths = np.array([*map(len, self._corpus.texts(sample_ids[places]))], np.int64)
                order = lengths.argsort(kind="stable")
                too_long = lengths[order].cumsum() > limit * np.arange(1, len(order) + 1)
                kept[places[order[too_long]]] = False
        return kept

    def _tagged(self, sample_ids: Ints, prefixes: Sequence[str]) -> Array:
        return np.array([tag.startswith(tuple(prefixes)) for tag in tags(self._corpus, sample_ids)])


def _is_range_of_epochs(epochs: Any) -> bool:
    if np.shape(epochs) != (2,):
        return False
    return 1 <= whole_number("first", epochs[0]) <= whole_number("last", epochs[1])
