"""Find the files whose samples an earlier store already holds, so that they are not read again."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from episodic.rng import Ints, Words
from episodic.store.format import Store
from episodic.store.parts import Part


def stretches(stamps: Words, former: Store | None) -> Iterator[tuple[range, Iterator[Part] | None]]:
    """Yield runs of file numbers, each with its parts from `former`, or None if it must be read."""
    # Copying from a damaged store would give the damage a fresh checksum.
    if former is None or former.altered_files():
        yield range(len(stamps)), None
        return
    known = former.values("source_stamps")
    order = known.argsort()
    old = order[known[order].searchsorted(stamps).clip(max=len(known) - 1)]
    is_known = known[old] == stamps
    first_rows = former.values("file").searchsorted(np.arange(len(known) + 1, dtype=np.int32))
    # Within a run, files follow each other in both stores, so their rows do too.
    breaks = (is_known[1:] != is_known[:-1]) | (is_known[1:] & (np.diff(old) != 1))
    for start, stop in pairwise([0, *(np.flatnonzero(breaks) + 1).tolist(), len(stamps)]):
        if is_known[start]:
            rows = np.arange(first_rows[old[start]], first_rows[old[stop - 1] + 1])
            yield range(start, stop), _copies(former, rows, start - int(old[start]))
        else:
            yield range(start, stop), None


def _copies(former: Store, rows: Ints, shift: int) -> Iterator[Part]:
    for piece in former.in_pieces(rows):
        part = former.part(piece)
        part.columns["file"] = former.values("file")[piece] + shift
        yield part
