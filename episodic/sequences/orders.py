"""The orders in which the pixels of an image become a sequence."""

from functools import lru_cache
from typing import Literal, get_args

import numpy as np

from episodic.errors import one_of
from episodic.rng import Ints

Order = Literal["rows", "bit-reversal", "snake", "hilbert", "transpose"]


@lru_cache(maxsize=16)
def pixel_order(order: Order, height: int, width: int) -> Ints:
    """Return for each step the pixel that it shows, numbered row by row.

    >>> pixel_order("snake", 2, 3).tolist()
    [0, 1, 2, 5, 4, 3]
    """
    one_of("order", order, get_args(Order))
    grid = np.arange(height * width).reshape(height, width)
    if order == "snake":
        grid[1::2] = grid[1::2, ::-1].copy()
    elif order == "transpose":
        grid = grid.T
    elif order == "bit-reversal":
        places = np.zeros(1, np.int64)
        while len(places) < grid.size:
            places = np.r_[2 * places, 2 * places + 1]
        grid = places[places < grid.size]
    elif order == "hilbert":
        rows, columns = _hilbert_curve(max(height, width))
        inside = (rows < height) & (columns < width)
        grid = grid[rows[inside], columns[inside]]
    steps = grid.flatten()
    steps.flags.writeable = False
    return steps


def _hilbert_curve(side: int) -> tuple[Ints, Ints]:
    """Return the curve from top left to bottom left, over a power of two that covers `side`."""
    rows, columns, size = np.zeros(1, np.int64), np.zeros(1, np.int64), 1
    while size < side:
        rows, columns = (
            np.r_[columns, rows, size + rows, 2 * size - 1 - columns],
            np.r_[rows, size + columns, size + columns, size - 1 - rows],
        )
        size *= 2
    return rows, columns
