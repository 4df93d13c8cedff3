"""Standardise each channel by the statistics of the training split."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from episodic.columns import MASK, Ragged
from episodic.corpus.corpus import Corpus, checked_corpus
from episodic.errors import EpisodicError
from episodic.rng import Ints
from episodic.schema.names import UNSPLIT
from episodic.store.format import Store

EPSILON = 1e-5


@dataclass(frozen=True)
class _Standardized:
    """Standardises one served input. Saved loader states hold a digest of its `repr`."""

    name: str
    mean: tuple[float, ...]
    deviation: tuple[float, ...]

    def __call__(self, inputs: dict[str, Any]) -> dict[str, Any]:
        values, real = inputs[self.name], inputs[MASK]
        values.sub_(values.new_tensor(self.mean)).div_(values.new_tensor(self.deviation) + EPSILON)
        values.mul_(real if values.dim() == real.dim() else real.unsqueeze(-1))  # Padding stays 0.
        return inputs


def normalize(corpus: Corpus, split: str | None = None) -> Corpus:
    """Return `corpus` serving `(x - mean) / (deviation + 1e-5)`, by channel, in every split.

    The statistics are those of the frames of `split`, by default `train`.
    """
    view = checked_corpus(corpus, "normalize").view
    if split is None and view.splits == [UNSPLIT]:
        raise EpisodicError('Make your splits first, or to use every clip pass split="all".')
    store, rows = view.store, view.rows(view.split_named(split or "train"))
    names = [
        c.name for c in store.columns if c.axis and c.served_as == "float32" and not c.is_extra
    ]
    if not names or view.serving.adjustments:
        raise EpisodicError(
            "normalize needs waveforms or features that vary in length and are not normalised yet."
        )
    mean, deviation = _statistics(store, names[0], rows)
    return Corpus(view.served(adjustments=(_Standardized(names[0], mean, deviation),)))


def _statistics(store: Store, column: str, rows: Ints) -> list[tuple[float, ...]]:
    """Return the mean and the standard deviation of each channel."""
    centre: Any = None
    count, sums, squares = 0, 0.0, 0.0
    for piece in store.in_pieces(rows):
        frames = cast(Ragged, store.read(column, piece)).values
        if centre is None:  # Sums about a first guess at the mean lose less precision.
            centre = frames.mean(0, np.float64)
        offsets = frames - centre
        count += len(offsets)
        sums, squares = sums + offsets.sum(0), squares + np.square(offsets).sum(0)
    shift = sums / count
    statistics = centre + shift, np.sqrt(np.maximum(squares / count - shift**2, 0))
    # As float32, in which they are used, so that rounding in the sums cannot change a fingerprint.
    return [tuple(np.ravel(values).astype(np.float32).tolist()) for values in statistics]
