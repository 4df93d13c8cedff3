"""95 % intervals for a mean."""

import math

import numpy as np

from episodic import rng
from episodic.columns import Array

KINDS = ("t", "bootstrap")
RESAMPLES = 1000


def half_width(scores: Array, kind: str) -> float:
    """Return half the width of the interval. One score says nothing of the spread: that is NaN."""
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
