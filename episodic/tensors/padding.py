"""Pad the columns of one axis, straight from their flat arrays.

A sample's padded row is read as one window of the flat array. That also brings along the start
of the samples after it, which a bit mask then turns into padding. Masks are windows too, of a
run of ones and a run of zeros, so each column costs a few calls however many rows there are.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from episodic.columns import Array, Axis, Column
from episodic.rng import Ints
from episodic.store.columnar import Columnar
from episodic.store.prefetching import Prefetcher

# For wider rows, writing each one's padding costs less than a pass over them all.
WIDE_ROW_BYTES = 8192

_MASK = np.dtype(np.int64)


class _Bits(NamedTuple):
    """How a column is masked: as unsigned integers, whatever it is `stored` and `served` as."""

    name: str
    bits: np.dtype[np.unsignedinteger]
    fill_bits: Array | None
    stored: np.dtype[np.generic] | None
    served: np.dtype[np.generic]
    shape: tuple[int, ...]

    @staticmethod
    def of(column: Column) -> "_Bits":
        stored, served = np.dtype(column.dtype), np.dtype(column.served_as)
        bits = np.dtype(f"u{stored.itemsize}")
        fill = np.array(column.fill, stored).view(bits)
        other = None if stored == bits else stored
        return _Bits(column.name, bits, fill if fill else None, other, served, column.shape)


# For one width: each column with the windows of its values and of its bit mask, and the masks'.
_Windows = tuple[list[tuple[_Bits, Array, Array | None]], Array]


class Padder(ABC):
    """Turns windows of the flat arrays of one axis into padded tensors.

    Args:
        axis: The axis.
        columns: Its served columns.
        longest: The width of the widest window that can be read.
        blank: The columns that hold nothing but their fill, and so need not be read.
    """

    def __init__(
        self, axis: Axis, columns: Sequence[Column], longest: int, blank: set[str]
    ) -> None:
        self.axis, self.columns, self.longest, self.blank = axis, columns, longest, blank
        self._varied = [_Bits.of(column) for column in columns if column.name not in blank]
        self._constant = [(c, np.dtype(c.served_as)) for c in columns if c.name in blank]
        self.prefetchers: list[Prefetcher] = []
        self._fills = {column.name: column.fill for column in columns}
        if axis.mask:
            self._fills[axis.mask] = 0
        ramp = np.arange(2 * longest) < longest
        self._ramp = (~ramp if axis.pad_left else ramp).astype(np.int64)
        self._keep: dict[str, Array] = {}
        self._by_width: dict[int, _Windows] = {}

    @property
    def names(self) -> list[str]:
        return list(self._fills)

    @abstractmethod
    def value_windows(self, name: str, width: int) -> Any:
        """Return the windows of a column, to be indexed by `values_at`."""

    def windows_at(self, starts: Ints, ends: Ints) -> tuple[Ints, Ints, Ints]:
        """Return the window of each row's values, the window of its mask, and its length."""
        lengths = ends - starts
        if self.axis.pad_left:
            return ends - self.longest, lengths, lengths
        return starts, self.longest - lengths, lengths

    def prefetch(self, values_at: Ints, width: int) -> None:
        """Ask the disk for these windows of any column that may not fit in memory."""
        for prefetcher in self.prefetchers:
            shift = self.longest - width if self.axis.pad_left else 0
            prefetcher.ask_for(values_at + shift, width)

    def pad(
        self,
        values_at: Ints,
        masks_at: Ints,
        lead: tuple[int, ...],
        width: int,
        into: dict[str, Tensor],
    ) -> None:
        """Add `[*lead, width, ...]` tensors to `into`, for rows that `windows_at` found."""
        if width > self.longest:
            return self._pad_beyond_longest(values_at, masks_at, lead, width, into)
        columns, masks = self._by_width.get(width) or self._windows(width)
        if self.prefetchers:
            self.prefetch(values_at, width)
        shape = (*lead, width)
        for (name, bits, fill_bits, stored, served, trailing), values, keep in columns:
            padded = np.ndarray(shape + trailing, bits, values[values_at])
            if keep is None:
                self._fill_row_by_row(padded.reshape(-1, width, *trailing), masks_at, fill_bits)
            elif fill_bits is None:
                padded &= np.ndarray(shape + trailing, bits, keep[masks_at])
            else:
                padded ^= fill_bits
                padded &= np.ndarray(shape + trailing, bits, keep[masks_at])
                padded ^= fill_bits
            if stored is not None:
                padded = padded.view(stored)
            into[name] = torch.from_numpy(padded.astype(served, copy=False))
        for column, served in self._constant:
            padded = np.zeros(shape + column.shape, served)
            if column.fill:
                padded.fill(column.fill)
            into[column.name] = torch.from_numpy(padded)
        if self.axis.mask:
            into[self.axis.mask] = torch.from_numpy(np.ndarray(shape, _MASK, masks[masks_at]))

    def _fill_row_by_row(self, rows: Array, masks_at: Ints, fill_bits: Array | None) -> None:
        for row, at in zip(rows, masks_at.tolist(), strict=True):
            padding = slice(len(row) - at) if self.axis.pad_left else slice(self.longest - at, None)
            row[padding] = 0 if fill_bits is None else fill_bits

    def _pad_beyond_longest(
        self,
        values_at: Ints,
        masks_at: Ints,
        lead: tuple[int, ...],
        width: int,
        into: dict[str, Tensor],
    ) -> None:
        # A wider window would reach past the end of the flat array.
        self.pad(values_at, masks_at, lead, self.longest, into)
        for name, fill in self._fills.items():
            narrow = into[name].numpy()
            wide = np.full((*lead, width, *narrow.shape[len(lead) + 1 :]), fill, narrow.dtype)
            wide[(slice(None),) * len(lead) + (self.axis.cut(self.longest),)] = narrow
            into[name] = torch.from_numpy(wide)

    def _bit_ramp(self, column: _Bits) -> Array:
        if column.name not in self._keep:
            ones = (-self._ramp).astype(column.bits).repeat(prod(column.shape))
            self._keep[column.name] = ones.reshape(len(self._ramp), -1)
        return self._keep[column.name]

    def _windows(self, width: int) -> _Windows:
        columns = []
        for column in self._varied:
            values = self.value_windows(column.name, width)
            is_wide = values.itemsize > WIDE_ROW_BYTES
            keep = None if is_wide else self._sliding(self._bit_ramp(column), width)
            columns.append((column, values, keep))
        if len(self._by_width) > 4096:
            self._by_width.clear()
        return self._by_width.setdefault(width, (columns, self._sliding(self._ramp, width)))

    def _sliding(self, flat: Array, width: int) -> Array:
        # Left-padded rows are found by where they end, which moves with the width.
        return windows(flat[self.longest - width :] if self.axis.pad_left else flat, width)


class StorePadder(Padder):
    """Pads one axis of a store, to widths that are rounded up to a `multiple`."""

    def __init__(
        self, store: Columnar, axis: Axis, columns: Sequence[Column], multiple: int
    ) -> None:
        blank = {column.name for column in columns if store.is_blank(column.name)}
        super().__init__(axis, columns, store.max_length(axis.name), blank)
        self._store, self._multiple = store, multiple
        self._offsets = store.offsets(axis.name)
        self._ends = self._offsets[1:]
        prefetchers = (Prefetcher.of(store.values(column.name)) for column in self._varied)
        self.prefetchers = [prefetcher for prefetcher in prefetchers if prefetcher]

    def value_windows(self, name: str, width: int) -> Array:
        return self._sliding(self._store.values(name), width)

    def all_lengths(self) -> Ints:
        return np.diff(self._offsets)

    def locate(self, rows: Ints) -> tuple[Ints, Ints, Ints]:
        """Return `windows_at` for these samples."""
        return self.windows_at(self._offsets.take(rows), self._ends.take(rows))

    def widths(self, lengths: Ints, offsets: Ints, has_empty: bool) -> list[int]:
        """Return the width that each segment of rows is padded to."""
        if has_empty:
            longest = np.maximum.reduceat(np.append(lengths, 0), offsets[:-1])
            longest[np.diff(offsets) == 0] = 1  # Even with no rows, a model needs a width.
        else:
            longest = np.maximum.reduceat(lengths, offsets[:-1])
        if self._multiple > 1:
            longest += -longest % self._multiple
        return longest.tolist()


def windows(flat: Array, width: int) -> Array:
    """Return every run of `width` rows of `flat` as one opaque item, which NumPy copies whole."""
    step = flat.strides[0]
    return np.ndarray((len(flat) - width + 1,), f"V{width * step}", flat, 0, (step,))
