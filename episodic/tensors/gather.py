"""The one gather: from drawn rows to padded `Samples`, by each column's declaration."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from episodic._util.buffers import Buffers, keep_freed_memory
from episodic.columns import LABELS, Array, Axis, Column
from episodic.corpus.serving import Adjustment
from episodic.plans.draws import Draw
from episodic.rng import Ints
from episodic.store.columnar import Columnar
from episodic.store.format import Store
from episodic.store.prefetching import Prefetcher
from episodic.tensors.filler import mark_filler, places_with_filler
from episodic.tensors.padding import Padder, StorePadder
from episodic.tensors.provenance import Provenance
from episodic.tensors.samples import TEACHER_LOGITS, Metadata, Samples

# Some of a block's rows, by their places in it.
Picked = slice | Ints


class FixedColumn(NamedTuple):
    """A served column without an axis. Only a very large one has a prefetcher."""

    column: Column
    values: Array
    prefetcher: Prefetcher | None


class LocatedAxis(NamedTuple):
    """Where a block's rows lie on one axis, and the width of each of its segments."""

    padder: Padder
    values_at: Ints
    masks_at: Ints
    lengths: Ints
    widths: list[int]


class Gather:
    """Serves the columns of a store, with widths rounded up to a multiple of `pad_to`.

    A column of labels, such as transcripts, is served only with `own_labels`: an episode's labels
    are always its classes.
    """

    def __init__(
        self,
        store: Columnar,
        pad_to: int,
        open_set: bool = False,
        own_labels: bool = False,
        adjustments: tuple[Adjustment, ...] = (),
    ) -> None:
        keep_freed_memory()
        served = [c for c in store.columns if c.served_as and (own_labels or c.name != LABELS)]
        by_axis: defaultdict[Axis, list[Column]] = defaultdict(list)
        self.fixed: list[FixedColumn] = []
        for column in served:
            if column.axis:
                by_axis[column.axis].append(column)
            else:
                values = store.values(column.name)
                self.fixed.append(FixedColumn(column, values, Prefetcher.of(values)))
        self.padders = [StorePadder(store, axis, own, pad_to) for axis, own in by_axis.items()]
        self.extra_names = [column.name for column in served if column.is_extra]
        self.extra_names += [str(axis.mask) for axis in by_axis if axis.mask_is_extra]
        self.adjustments, self.open_set = adjustments, open_set
        self.provenance = Provenance((store,) if isinstance(store, Store) else ())
        self._buffers = Buffers()
        self._axes = tuple(
            (name, padder.axis)
            for padder in self.padders
            for name in padder.names
            if name != LABELS
        )
        self.time_last = [c.name for c in served if c.axis and c.axis.is_last and not c.is_extra]
        padded_inputs = [column for column in served if column.axis and not column.is_extra]
        input_axes = {column.axis for column in padded_inputs}
        self._per_step = frozenset(c.name for c in served if c.is_extra and c.axis in input_axes)
        self._zero = padded_inputs[0].fill if padded_inputs else 0

    def lengths(self, of: str) -> Ints | None:
        """Return every sample's length of `"inputs"` or of `"labels"`, unless that is fixed."""
        inputs = {name for name, _ in self._axes if name not in self.extra_names}
        wanted = inputs if of == "inputs" else {of}
        for padder in self.padders:
            if wanted.intersection(padder.names):
                return padder.all_lengths()
        return None

    def served(self, column: Column, stored: Array) -> Tensor:
        """Return values of a column without an axis, in the type and scale that are served."""
        if column.divisor == 1:
            return torch.from_numpy(stored.astype(column.served_as, copy=False))
        served = self._buffers.empty(stored.shape, column.served_as)
        return torch.from_numpy(np.divide(stored, column.divisor, served, dtype=served.dtype))

    def adjusted(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        for adjust in self.adjustments:
            inputs = adjust(inputs)
        return inputs

    def metadata(self, ways: int, no_logits: str | None = None) -> Metadata:
        return Metadata(
            ways,
            self._axes,
            self.provenance,
            no_logits,
            None,
            self.open_set,
            self._per_step,
            self._zero,
        )


class Block:
    """A draw whose rows have been looked up, so that any of its segments is cheap to gather.

    Tensors never share memory with the block, so changing one cannot change a replay.
    `ids` are the rows' sample ids, where those are not their numbers.
    """

    def __init__(
        self, gather: Gather, draw: Draw, logits: Array | None, ids: Ints | None = None
    ) -> None:
        self.gather, self.draw, self.logits, self._ids = gather, draw, logits, ids
        self._offsets: list[int] = draw.offsets.tolist()
        self.counts: list[int] = (draw.offsets[1:] - draw.offsets[:-1]).tolist()
        self._is_adjusted = bool(gather.adjustments)
        self.axes = self._locate()

    def one(self, segment: int, metadata: Metadata) -> Samples:
        """Return a segment as `[n, ...]` tensors."""
        picked = slice(self._offsets[segment], self._offsets[segment + 1])
        return self._samples(picked, (self.counts[segment],), segment, segment + 1, metadata)

    def stacked(self, first: int, stop: int, metadata: Metadata) -> Samples:
        """Return consecutive segments as `[segments, n, ...]` tensors."""
        counts = self.counts[first:stop]
        if not counts or counts.count(counts[0]) == len(counts):
            picked = slice(self._offsets[first], self._offsets[stop])
            lead = len(counts), self.counts[first]
            return self._samples(picked, lead, first, stop if counts else first + 1, metadata)
        starts = self.draw.offsets[first:stop]
        places, is_filler = places_with_filler(starts, np.array(counts), max(counts))
        samples = self._samples(places.ravel(), places.shape, first, stop, metadata)
        self._mark_filler(samples, is_filler)
        return samples

    def extents(self) -> list[tuple[slice, ...]]:
        """Return, for each segment, its rows and its positions on each axis within a stack."""
        cuts = (map(located.padder.axis.cut, located.widths) for located in self.axes)
        return list(zip(map(slice, self.counts), *cuts, strict=True))

    def _samples(
        self, picked: Picked, lead: tuple[int, ...], first: int, stop: int, metadata: Metadata
    ) -> Samples:
        """Return rows of the segments `first` to `stop`, as tensors that begin with `lead`."""
        inputs: dict[str, Tensor] = {}
        for padder, values_at, masks_at, _, widths in self.axes:
            padder.pad(values_at[picked], masks_at[picked], lead, max(widths[first:stop]), inputs)
        rows, labels = self.draw.rows[picked].copy(), self.draw.labels[picked].copy()
        logits = None if self.logits is None else self.logits[picked, : metadata.ways].copy()
        if len(lead) > 1:
            rows, labels = rows.reshape(lead), labels.reshape(lead)
            logits = None if logits is None else logits.reshape(lead[0], lead[1], metadata.ways)
        extras = {} if logits is None else {TEACHER_LOGITS: torch.from_numpy(logits)}
        if self.gather.fixed:
            self._read_fixed(picked, rows, inputs)
        if self._is_adjusted:
            inputs = self._adjusted(picked, inputs)
        for name in self.gather.time_last:
            inputs[name] = inputs[name].movedim(len(lead), -1).contiguous()
        for name in self.gather.extra_names:
            extras[name] = inputs.pop(name)
        ids = rows if self._ids is None else self._ids[picked].copy()
        own_labels = extras.pop(LABELS) if LABELS in extras else torch.from_numpy(labels)
        return Samples(inputs, own_labels, torch.from_numpy(ids), extras, metadata)

    # `MixedBlock` does the following steps in its own way.

    def _locate(self) -> list[LocatedAxis]:
        located, has_empty = [], 0 in self.counts
        for padder in self.gather.padders:
            values_at, masks_at, lengths = padder.locate(self.draw.rows)
            widths = padder.widths(lengths, self.draw.offsets, has_empty)
            located.append(LocatedAxis(padder, values_at, masks_at, lengths, widths))
        return located

    def _read_fixed(self, picked: Picked, rows: Ints, into: dict[str, Tensor]) -> None:
        for column, values, prefetcher in self.gather.fixed:
            if prefetcher:
                prefetcher.ask_for(rows.ravel(), 1)
            into[column.name] = self.gather.served(column, values.take(rows, 0))

    def _adjusted(self, picked: Picked, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        return self.gather.adjusted(inputs)

    def _mark_filler(self, samples: Samples, is_filler: Array) -> None:
        mark_filler(samples, is_filler)
