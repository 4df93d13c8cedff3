"""95 % intervals for a mean."""

import math
from collections.abc import Sequence

import numpy as np

from episodic import rng
from episodic.columns import Array

KINDS = ("t", "bootstrap")
RESAMPLES = 1000


def half_width(scores: Array, kind: str) -> float:
    """Return half the width of the interval, or NaN for a single score."""
    size = len(scores)
    if size < 2:
        return math.nan
    if kind == "t":
        from scipy.special import stdtrit

        return float(stdtrit(size - 1, 0.975) * scores.std(ddof=1) / math.sqrt(size))
    streams, slots = rng.words(rng.key("bootstrap"), np.arange(RESAMPLES)), np.arange(size)
    means = [
        scores[rng.below(rng.words(s, slots), np.array([size]))].mean() for s in streams[:, None]
    ]
    low, high = np.quantile(means, [0.025, 0.975])
    return float(high - low) / 2


def mean_of_known(scores: Sequence[float | None]) -> float | None:
    """Return the mean of a score over the episodes that have it, if any do."""
    known = [score for score in scores if score is not None]
    return math.fsum(known) / len(known) if known else None


def half_width_of_known(scores: Sequence[float | None], kind: str) -> float | None:
    """Return half the width of the interval of that mean."""
    known = [score for score in scores if score is not None]
    return half_width(np.array(known), kind) if known else None
