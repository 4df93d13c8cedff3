"""Reuse the memory of arrays that nobody holds any more.

The allocator gives large blocks back to the system at once, and faulting them in again costs more
than filling them.
"""

import sys
import threading
from math import prod
from typing import Any

import numpy as np

from episodic.columns import Array

LARGE_BYTES = 2**23
# Enough for both sides of the batch in use, and of the one being made.
MOST_KEPT = 4


def keep_freed_memory() -> None:
    """Free an untouched block. Having seen one, glibc keeps those up to its size for reuse."""
    np.empty(2**24, np.uint8)


class Buffers:
    """The large blocks that one source has handed out. They go when it does."""

    def __init__(self) -> None:
        self._blocks: list[Array] = []
        self._lock = threading.Lock()

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Array:
        """Return an array that shares its memory with no other array or tensor."""
        size = prod(shape) * np.dtype(dtype).itemsize
        if size < LARGE_BYTES:
            return np.empty(shape, dtype)
        with self._lock:
            # Every view of a block, and so every tensor, refers to it. The probe has no view.
            probe = [np.empty(0)]
            *counts, unused = map(sys.getrefcount, self._blocks + probe)
            free = [place for place, count in enumerate(counts) if count == unused]
            fitting = [place for place in free if size <= len(self._blocks[place]) < 2 * size]
            if fitting:
                block = self._blocks.pop(fitting[0])
            else:
                block = np.empty(size + size // 8, np.uint8)
            self._blocks = [*self._blocks, block][-MOST_KEPT:]
            return block[:size].view(dtype).reshape(shape)
