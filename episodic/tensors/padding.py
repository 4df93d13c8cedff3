"""Pad the columns of one axis, straight from their flat arrays.

A sample's padded row is read as one window of the flat array. That also brings along the start
of the samples after it, which a bit mask then turns into padding. Masks are windows too, of a
run of ones and a run of zeros, so each column costs a few calls however many rows there are.
"""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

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


class Padder:
    """Turns places in the flat arrays of one axis into padded tensors."""

    def __init__(
        self, store: Columnar, axis: Axis, columns: Sequence[Column], multiple: int
    ) -> None:
        self._store, self.axis, self._multiple = store, axis, multiple
        self._offsets = store.offsets(axis.name)
        self._ends = self._offsets[1:]
        self._longest = store.longest[axis.name]
        constant = store.constant
        self._varied = [_Bits.of(column) for column in columns if column.name not in constant]
        self._constant = [(c, np.dtype(c.served_as)) for c in columns if c.name in constant]
        self._large = [*filter(None, (Prefetcher.of(store.arrays[c.name]) for c in self._varied))]
        self._fills = {column.name: column.fill for column in columns}
        if axis.mask:
            self._fills[axis.mask] = 0
        ramp = np.arange(2 * self._longest) < self._longest
        self._ramp = (~ramp if axis.pad_left else ramp).astype(np.int64)
        self._keep: dict[str, Array] = {}
        self._by_width: dict[int, _Windows] = {}

    @property
    def names(self) -> list[str]:
        return list(self._fills)

    def all_lengths(self) -> Ints:
        return np.diff(self._offsets)

    def locate(self, rows: Ints) -> tuple[Ints, Ints, Ints]:
        """Return the window of each row's values, the window of its mask, and its length."""
        starts, ends = self._offsets.take(rows), self._ends.take(rows)
        lengths = ends - starts
        if self.axis.pad_left:
            return ends - self._longest, lengths, lengths
        return starts, self._longest - lengths, lengths

    def widths(self, lengths: Ints, offsets: Ints, has_empty: bool) -> list[int]:
        """Return the width that each segment of rows is padded to."""
        if has_empty:
            longest = np.maximum.reduceat(np.append(lengths, 0), offsets[:-1]) * (
                np.diff(offsets) > 0
            )
            # Even with no rows, a model needs a width to work with.
            longest = np.maximum(longest, np.diff(offsets) == 0)
        else:
            longest = np.maximum.reduceat(lengths, offsets[:-1])
        if self._multiple > 1:
            longest += -longest % self._multiple
        return longest.tolist()

    def pad(
        self,
        values_at: Ints,
        masks_at: Ints,
        lead: tuple[int, ...],
        width: int,
        into: dict[str, Tensor],
    ) -> None:
        """Add `[*lead, width, ...]` tensors to `into`, for rows that `locate` found."""
        if width > self._longest:
            return self._pad_beyond_longest(values_at, masks_at, lead, width, into)
        columns, masks = self._by_width.get(width) or self._windows(width)
        for large in self._large:
            large.ask_for(values_at + (self._longest - width) * self.axis.pad_left, width)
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
            padding = (
                slice(len(row) - at) if self.axis.pad_left else slice(self._longest - at, None)
            )
            row[padding] = 0 if fill_bits is None else fill_bits

    def _pad_beyond_longest(
        self,
        values_at: Ints,
        masks_at: Ints,
        lead: tuple[int, ...],
        width: int,
        into: dict[str, Tensor],
    ) -> None:
        # The store's filler lasts only for windows as wide as its longest sample.
        self.pad(values_at, masks_at, lead, self._longest, into)
        for name, fill in self._fills.items():
            narrow = into[name].numpy()
            wide = np.full((*lead, width, *narrow.shape[len(lead) + 1 :]), fill, narrow.dtype)
            wide[(slice(None),) * len(lead) + (self.axis.cut(self._longest),)] = narrow
            into[name] = torch.from_numpy(wide)

    def _bit_ramp(self, column: _Bits) -> Array:
        if column.name not in self._keep:
            ones = (-self._ramp).astype(column.bits).repeat(prod(column.shape))
            self._keep[column.name] = ones.reshape(len(self._ramp), -1)
        return self._keep[column.name]

    def _windows(self, width: int) -> _Windows:
        columns = []
        for column in self._varied:
            values = self._sliding(self._store.arrays[column.name], width)
            is_wide = values.itemsize > WIDE_ROW_BYTES
            keep = None if is_wide else self._sliding(self._bit_ramp(column), width)
            columns.append((column, values, keep))
        if len(self._by_width) > 4096:
            self._by_width.clear()
        return self._by_width.setdefault(width, (columns, self._sliding(self._ramp, width)))

    def _sliding(self, flat: Array, width: int) -> Array:
        # Left-padded rows are found by where they end, which moves with the width.
        return windows(flat[self._longest - width :] if self.axis.pad_left else flat, width)


def windows(flat: Array, width: int) -> Array:
    """Return every run of `width` rows of `flat` as one opaque item, which NumPy copies whole."""
    step = flat.strides[0]
    return np.ndarray((len(flat) - width + 1,), f"V{width * step}", flat, 0, (step,))
