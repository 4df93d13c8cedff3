"""Ask the disk for a batch's rows all at once, where a column may not fit in memory.

Left alone, the system waits for one row after another, and reads hundreds of pages around each.
That pays only while those pages can be kept.
"""

import mmap

from episodic.columns import Array
from episodic.rng import Ints
from episodic.store.memory_maps import is_mapped, read_ahead

LARGE_COLUMN_BYTES = 2**30


class Prefetcher:
    """For one mapped column. It changes how soon rows come, never what they are."""

    def __init__(self, column: Array) -> None:
        self._column, self._blocks_read = column, -1

    @staticmethod
    def of(array: Array) -> "Prefetcher | None":
        is_large = array.nbytes >= LARGE_COLUMN_BYTES and hasattr(mmap, "MADV_WILLNEED")
        return Prefetcher(array) if is_large and is_mapped(array) else None

    def ask_for(self, starts: Ints, count: int) -> None:
        """Begin to read `count` entries from each of `starts`."""
        import resource

        # Asking takes longer than gathering a row from memory, so it stops while the disk is idle.
        # Free memory is no guide: a cluster job may use only a share of it.
        before = self._blocks_read
        self._blocks_read = resource.getrusage(resource.RUSAGE_SELF).ru_inblock
        if before == self._blocks_read:
            return
        step, first = self._column.strides[0], self._column.ctypes.data
        read_ahead([first + step * start for start in starts.tolist()], int(step * count))
