"""Read the rows of a `MixedBlock`, which lie in several stores, as if they lay in one.

Small segments are copied together once for the whole block, so that a batch then costs as few
NumPy calls as one from a single store. Large ones are read from their stores batch by batch, since
for them the extra copy would cost more than the calls.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import prod
from typing import Any, NamedTuple

import numpy as np

from episodic.columns import Array, Column
from episodic.plans.draws import Slots
from episodic.rng import Ints
from episodic.tensors.gather import FixedColumn, LocatedAxis, Picked
from episodic.tensors.padding import Padder

SMALL_SEGMENT_BYTES = 2048


class MixedRows:
    """The rows of several parts in a new `order`, which numbers them part after part.

    Attributes:
        part: The part of each row.
    """

    def __init__(self, sizes: list[int], order: Ints, segments: int) -> None:
        self._order, self._segments = order, segments
        self.part = np.arange(len(sizes)).repeat(sizes).take(order)

    def are_small(self, total_bytes: int) -> bool:
        """Return whether rows of this size in all are worth copying together."""
        return total_bytes <= SMALL_SEGMENT_BYTES * self._segments

    def merged(self, values: Sequence[Array]) -> Array:
        """Return values that each part has for its rows, as one array in the new order."""
        return np.concatenate(values).take(self._order, 0)

    def runs(self, picked: Picked) -> Iterable[tuple[int, slice]]:
        """Return each stretch of the `picked` rows that is from one part, with that part."""
        parts = self.part[picked]
        if not len(parts):
            return []
        changes = (parts[1:] != parts[:-1]).nonzero()[0] + 1
        starts = [0, *changes.tolist()]
        return zip(map(parts.item, starts), map(slice, starts, [*starts[1:], None]), strict=True)


class MixedColumn:
    """A column without an axis. `ids` has each row's sample id in its own store."""

    def __init__(self, parts: Sequence[FixedColumn], rows: MixedRows, ids: Ints) -> None:
        self._parts, self._rows, self._ids = parts, rows, ids
        self._copy: Array | None = None
        like = parts[0].values
        if rows.are_small(like[0].nbytes * len(ids)):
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
        self._padders = [part.padder for part in parts]
        first = self._padders[0]
        blank = set.intersection(*(padder.blank for padder in self._padders))
        super().__init__(first.axis, first.columns, longest, blank)
        self._rows = rows
        self._copies: dict[str, Array] = {}
        lengths = rows.merged([part.lengths for part in parts])
        varied = [column for column in self.columns if column.name not in blank]
        step_bytes = sum(np.dtype(c.dtype).itemsize * prod(c.shape) for c in varied)
        if rows.are_small(step_bytes * int(lengths.sum())):
            starts = self._copy_together(parts, varied)
            self.located = self.windows_at(starts, starts + lengths)
        else:
            self._stored_at = rows.merged([part.values_at for part in parts])
            _, masks_at, _ = self.windows_at(np.zeros_like(lengths), lengths)
            self.located = np.arange(len(lengths)), masks_at, lengths

    def value_windows(self, name: str, width: int) -> Any:
        if self._copies:
            return self._sliding(self._copies[name], width)
        return _StoredWindows(self._padders, self._rows, self._stored_at, name, width)

    def _copy_together(self, parts: Sequence[LocatedAxis], columns: list[Column]) -> Ints:
        """Copy the rows into one flat array for each column, and return where each row starts."""
        pieces = [_Pieces.of(part) for part in parts]
        # With a margin on each side, since windows overhang the first and the last row.
        bounds = np.cumsum([self.longest, *(len(own.at) * own.width for own in pieces)])
        for column in columns:
            flat = np.empty((bounds[-1] + self.longest, *column.shape), column.dtype)
            for part, own, (start, stop) in zip(parts, pieces, pairwise(bounds), strict=True):
                part.padder.prefetch(own.at, own.width)
                values = part.padder.value_windows(column.name, own.width)[own.at]
                flat[start:stop] = values.view(column.dtype).reshape(-1, *column.shape)
            self._copies[column.name] = flat
        starts = [own.row_starts + start for own, start in zip(pieces, bounds, strict=False)]
        return self._rows.merged(starts)


class _Pieces(NamedTuple):
    """Windows of one width that cover some rows. A row that is much longer than most takes several.

    Attributes:
        at: The windows in their store.
        width: Their width.
        row_starts: Where each row starts once they are laid end to end.
    """

    at: Ints
    width: int
    row_starts: Ints

    @staticmethod
    def of(rows: LocatedAxis) -> "_Pieces":
        lengths, is_left = rows.lengths, rows.padder.axis.pad_left
        longest = int(lengths.max(initial=1))
        width = min(longest, 2 * int(lengths.sum()) // max(len(lengths), 1) + 1)
        if width == longest:
            at, offsets = rows.values_at, np.arange(0, width * len(lengths) + 1, width)
        else:
            slots = Slots.of(-(-lengths // width))
            # A store has filler only on its padded side, so the windows must overhang there.
            first = rows.values_at - width * (slots.counts - 1) if is_left else rows.values_at
            at, offsets = first.take(slots.owner) + width * slots.rank, width * slots.offsets
        return _Pieces(at, width, offsets[1:] - lengths if is_left else offsets[:-1])


class _StoredWindows:
    """Stands in for the windows of one column and width, and reads them from the rows' stores."""

    def __init__(
        self, padders: list[Padder], rows: MixedRows, stored_at: Ints, name: str, width: int
    ) -> None:
        self._padders, self._rows, self._stored_at = padders, rows, stored_at
        # A store has no windows wider than its longest row. The padder overwrites the rest.
        self._widths = [min(width, padder.longest) for padder in padders]
        pairs = zip(padders, self._widths, strict=True)
        self._windows = [padder.value_windows(name, own) for padder, own in pairs]
        self.itemsize = self._windows[0].itemsize // self._widths[0] * width
        self._dtype = np.dtype(f"V{self.itemsize}")

    def __getitem__(self, places: Ints) -> Array:
        stored_at, read = self._stored_at.take(places), np.empty(len(places), self._dtype)
        for part, run in self._rows.runs(places):
            padder, at = self._padders[part], stored_at[run]
            if padder.prefetchers:
                padder.prefetch(at, self._widths[part])
            values = self._windows[part][at]
            if values.itemsize == self.itemsize:
                read[run] = values
            else:
                _bytes(read[run])[:, padder.axis.cut(values.itemsize)] = _bytes(values)
        return read


def _bytes(windows: Array) -> Array:
    return windows.view(np.uint8).reshape(len(windows), windows.itemsize)
