"""Read the rows of a `MixedBlock`, which lie in several stores, as if they lay in one.

Small rows are copied together once for the whole block, so that a batch then costs as few NumPy
calls as one from a single store. Large rows are read from their stores batch by batch, since for
them a second copy would cost more than the calls.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np

from episodic.columns import Array
from episodic.plans.draws import Slots
from episodic.rng import Ints
from episodic.tensors.gather import FixedColumn, LocatedAxis, Picked
from episodic.tensors.padding import Padder, StorePadder

SMALL_ROW_BYTES = 512
# Rows of different lengths are copied in pieces of this many positions.
PIECE = 32


class MixedRows:
    """The rows of several parts in a new `order`, which numbers them part after part.

    Attributes:
        part: The part of each row.
    """

    def __init__(self, sizes: list[int], order: Ints) -> None:
        self._order = order
        self.part = np.arange(len(sizes)).repeat(sizes).take(order)

    def merged(self, values: Sequence[Array]) -> Array:
        """Return values that each part has for its rows, as one array in the new order."""
        return np.concatenate(values).take(self._order, 0)

    def runs(self, picked: Picked) -> Iterator[tuple[int, slice]]:
        """Yield each stretch of the `picked` rows that is from one part, with that part."""
        parts = self.part[picked]
        if len(parts):
            changes = (parts[1:] != parts[:-1]).nonzero()[0] + 1
            bounds = [0, *changes.tolist(), len(parts)]
            for start, stop in pairwise(bounds):
                yield parts.item(start), slice(start, stop)


class MixedColumn:
    """A column without an axis. `ids` has each row's sample id in its own store."""

    def __init__(self, parts: Sequence[FixedColumn], rows: MixedRows, ids: Ints) -> None:
        self._parts, self._rows, self._ids = parts, rows, ids
        self._copy: Array | None = None
        like = parts[0].values
        if like[0].nbytes <= SMALL_ROW_BYTES:
            self._copy = np.empty((len(ids), *like.shape[1:]), like.dtype)
            for number, (_, values, prefetcher) in enumerate(parts):
                places = np.flatnonzero(rows.part == number)
                if prefetcher:
                    prefetcher.ask_for(ids[places], 1)
                self._copy[places] = values.take(ids[places], 0)

    def read(self, picked: Picked) -> Array:
        if self._copy is not None:
            return self._copy[picked].copy()
        ids, like = self._ids[picked], self._parts[0].values
        stored = np.empty((len(ids), *like.shape[1:]), like.dtype)
        for part, run in self._rows.runs(picked):
            _, values, prefetcher = self._parts[part]
            if prefetcher:
                prefetcher.ask_for(ids[run], 1)
            values.take(ids[run], 0, stored[run], "clip")  # The default mode copies twice.
        return stored


class MixedPadder(Padder):
    """Pads one axis of the rows, to any width up to `longest`.

    Attributes:
        located: What `StorePadder.locate` gives, for all the rows.
    """

    def __init__(self, parts: Sequence[LocatedAxis], rows: MixedRows, longest: int) -> None:
        self._padders: list[Any] = [part.padder for part in parts]
        first: StorePadder = self._padders[0]
        blank = set.intersection(*(padder.blank for padder in self._padders))
        super().__init__(first.axis, first.columns, longest, blank)
        self._rows = rows
        self._copies: dict[str, Array] = {}
        lengths = rows.merged([part.lengths for part in parts])
        varied = [column for column in self.columns if column.name not in blank]
        step_bytes = sum(np.dtype(c.dtype).itemsize * prod(c.shape) for c in varied)
        if step_bytes * lengths.sum() <= SMALL_ROW_BYTES * len(lengths):
            starts = self._copy_together(parts, [column.name for column in varied])
            self.located = self.windows_at(starts, starts + lengths)
        else:
            self._stored_at = rows.merged([part.values_at for part in parts])
            _, masks_at, _ = self.windows_at(np.zeros_like(lengths), lengths)
            self.located = np.arange(len(lengths)), masks_at, lengths

    def value_windows(self, name: str, width: int) -> Any:
        if self._copies:
            return self._sliding(self._copies[name], width)
        return _StoredWindows(self._padders, self._rows, self._stored_at, name, width)

    def _copy_together(self, parts: Sequence[LocatedAxis], names: list[str]) -> Ints:
        """Copy the rows into one flat array for each column, and return where each row starts."""
        pieces: dict[str, list[Array]] = {name: [] for name in names}
        starts, used = [], self.longest
        for padder, part in zip(self._padders, parts, strict=True):
            size = min(PIECE, padder.longest)
            slots = Slots.of(-(-part.lengths // size))
            offsets = used + size * slots.offsets
            used = offsets[-1]
            # A store has filler only on its padded side, so the pieces must overhang there.
            if self.axis.pad_left:
                first_piece = part.values_at - size * (slots.counts - 1)
                starts.append(offsets[1:] - part.lengths)
            else:
                first_piece = part.values_at
                starts.append(offsets[:-1])
            pieces_at = first_piece.take(slots.owner) + size * slots.rank
            padder.prefetch(pieces_at, size)
            for name in names:
                pieces[name].append(padder.value_windows(name, size)[pieces_at])
        for column in self.columns:
            if column.name in pieces:
                # Windows overhang the first and the last row.
                margin = np.zeros((self.longest, prod(column.shape)), column.dtype)
                flat = [
                    own.view(column.dtype).reshape(-1, margin.shape[1])
                    for own in pieces[column.name]
                ]
                self._copies[column.name] = np.concatenate([margin, *flat, margin])
        return self._rows.merged(starts)


class _StoredWindows:
    """Stands in for the windows of one column and width, and reads them from the rows' stores."""

    def __init__(
        self, padders: list[StorePadder], rows: MixedRows, stored_at: Ints, name: str, width: int
    ) -> None:
        self._padders, self._rows, self._stored_at = padders, rows, stored_at
        # A store has no windows wider than its longest row. The padder overwrites the rest.
        self._widths = [min(width, padder.longest) for padder in padders]
        pairs = zip(padders, self._widths, strict=True)
        self._windows = [padder.value_windows(name, own) for padder, own in pairs]
        self.itemsize = self._windows[0].itemsize // self._widths[0] * width

    def __getitem__(self, places: Ints) -> Array:
        stored_at = self._stored_at[places]
        read = np.empty((len(places), self.itemsize), np.uint8)
        for part, run in self._rows.runs(places):
            padder, windows = self._padders[part], self._windows[part]
            padder.prefetch(stored_at[run], self._widths[part])
            values = windows[stored_at[run]].view(np.uint8).reshape(-1, windows.itemsize)
            read[run, padder.axis.cut(windows.itemsize)] = values
        return read
