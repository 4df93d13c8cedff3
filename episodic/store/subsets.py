"""Choose a fixed share of a view's samples, by their content alone."""

import math

import numpy as np

from episodic.errors import EpisodicError
from episodic.rng import Ints, key, words
from episodic.store.view import Assignment, View


def floor_of(count: int, fraction: float) -> int:
    """Return the whole part of `count * fraction`, as it is in decimals.

    >>> floor_of(100, 0.29), int(100 * 0.29)
    (29, 28)
    """
    return math.floor(count * fraction + 1e-9)


def shuffled_rows(view: View, rows: Ints, *stream: object) -> Ints:
    """Return `rows` in a random order that neither files nor their order can change."""
    return rows[words(key(*stream), view.store.arrays["identity"][rows]).argsort(kind="stable")]


def subsampled(view: View, fraction: float, seed: int) -> Assignment:
    kept = []
    for split in view.splits:
        rows = shuffled_rows(view, view.rows(split), "subsample", seed)
        kept.append(rows[: floor_of(len(rows), fraction)])
        if not len(kept[-1]):
            raise EpisodicError(
                f"{fraction:g} of the {len(rows)} samples of {split!r} is none. Keep more."
            )
    return view.only(np.concatenate(kept))
