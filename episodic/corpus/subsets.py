"""Choose a fixed share of a view's samples, by their content alone."""

import math
from collections.abc import Mapping

import numpy as np

from episodic.corpus.view import HIDDEN, Assignment, View
from episodic.errors import EpisodicError
from episodic.rng import Ints, key, words
from episodic.schema.names import split_order


def floor_of(count: int, fraction: float) -> int:
    """Return the whole part of `count * fraction`, as it is in decimals.

    >>> floor_of(100, 0.29), int(100 * 0.29)
    (29, 28)
    """
    return math.floor(count * fraction + 1e-9)


def shuffled_rows(view: View, rows: Ints, *stream: object) -> Ints:
    """Return `rows` in a random order that neither files nor their order can change."""
    return rows[words(key(*stream), view.store.identities(rows)).argsort(kind="stable")]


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


def held_out(view: View, counts: Mapping[str, int], seed: int) -> Assignment:
    """Move `counts` samples of `train` to other splits. Those that occur twice stay in `train`."""
    rows = shuffled_rows(view, view.rows("train"), "held out", seed)
    identities = view.store.identities(rows)
    _, places, repeats = np.unique(identities, return_inverse=True, return_counts=True)
    free = rows[repeats[places] == 1]
    if sum(counts.values()) > min(len(free), len(rows) - 1):
        raise EpisodicError(f"Cannot hold out {dict(counts)} of {len(free):,} distinct samples.")
    splits = sorted({*view.splits, *counts}, key=split_order)
    of_row = np.array([*map(splits.index, view.splits), HIDDEN])[view.split_of_row]
    for split, count in counts.items():
        of_row[free[:count]], free = splits.index(split), free[count:]
    return Assignment(splits, of_row)
