"""The one gather: from drawn rows to padded `Samples`, by each column's declaration."""

from collections import defaultdict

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
from episodic.tensors.padding import Padder
from episodic.tensors.provenance import Provenance
from episodic.tensors.samples import TEACHER_LOGITS, Metadata, Samples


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
        by_axis: defaultdict[Axis | None, list[Column]] = defaultdict(list)
        for column in served:
            by_axis[column.axis].append(column)
        self.fixed = [
            (column, values := store.values(column.name), Prefetcher.of(values))
            for column in by_axis[None]
        ]
        self.padders = [Padder(store, axis, own, pad_to) for axis, own in by_axis.items() if axis]
        self.beside = [column.name for column in served if column.is_extra]
        self.beside += [str(axis.mask) for axis in by_axis if axis and axis.mask_is_extra]
        self._buffers = Buffers()
        self.adjustments = adjustments
        axes = [(name, p.axis) for p in self.padders for name in p.names if name != LABELS]
        self._axes, steps = tuple(axes), {c.axis for c in served if c.axis and not c.is_extra}
        self._per_step = frozenset(c.name for c in served if c.is_extra and c.axis in steps)
        self._zero = next((c.fill for c in served if c.axis and not c.is_extra), 0)
        self._provenance = Provenance((store,) if isinstance(store, Store) else ())
        self._open_set = open_set

    def lengths(self, of: str) -> Ints | None:
        """Return every sample's length of `"inputs"` or of `"labels"`, unless that is fixed."""
        wanted = {name for name, _ in self._axes} - {*self.beside} if of == "inputs" else {of}
        return next((p.all_lengths() for p in self.padders if wanted & {*p.names}), None)

    def served(self, column: Column, stored: Array) -> Array:
        if column.divisor == 1:
            return stored.astype(column.served_as, copy=False)
        served = self._buffers.empty(stored.shape, column.served_as)
        return np.divide(stored, column.divisor, served, dtype=served.dtype)

    def metadata(self, ways: int, no_logits: str | None = None) -> Metadata:
        return Metadata(
            ways,
            self._axes,
            self._provenance,
            no_logits,
            None,
            self._open_set,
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
        self._gather, self._draw, self._logits, self._ids = gather, draw, logits, ids
        self._offsets: list[int] = draw.offsets.tolist()
        self.counts: list[int] = (draw.offsets[1:] - draw.offsets[:-1]).tolist()
        self._axes, has_empty = [], 0 in self.counts
        for padder in gather.padders:
            values_at, masks_at, lengths = padder.locate(draw.rows)
            widths = padder.widths(lengths, draw.offsets, has_empty)
            self._axes.append((padder, values_at, masks_at, widths))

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
        starts = self._draw.offsets[first:stop]
        places, is_filler = places_with_filler(starts, np.array(counts), max(counts))
        samples = self._samples(places.ravel(), places.shape, first, stop, metadata)
        mark_filler(samples, is_filler)
        return samples

    def extents(self) -> list[tuple[slice, ...]]:
        """Return, for each segment, its rows and its positions on each axis within a stack."""
        cuts = (map(padder.axis.cut, widths) for padder, _, _, widths in self._axes)
        return list(zip(map(slice, self.counts), *cuts, strict=True))

    def _samples(
        self, picked: slice | Ints, lead: tuple[int, ...], first: int, stop: int, metadata: Metadata
    ) -> Samples:
        inputs: dict[str, Tensor] = {}
        for padder, values_at, masks_at, widths in self._axes:
            padder.pad(values_at[picked], masks_at[picked], lead, max(widths[first:stop]), inputs)
        rows, labels = self._draw.rows[picked].copy(), self._draw.labels[picked].copy()
        logits = None if self._logits is None else self._logits[picked, : metadata.ways].copy()
        if len(lead) > 1:
            rows, labels = rows.reshape(lead), labels.reshape(lead)
            logits = None if logits is None else logits.reshape(lead[0], lead[1], metadata.ways)
        extras = {} if logits is None else {TEACHER_LOGITS: torch.from_numpy(logits)}
        for column, values, large in self._gather.fixed:
            if large:
                large.ask_for(rows.ravel(), 1)
            inputs[column.name] = torch.from_numpy(
                self._gather.served(column, values.take(rows, 0))
            )
        for adjust in self._gather.adjustments:
            inputs = adjust(inputs)
        for name in self._gather.beside:
            extras[name] = inputs.pop(name)
        ids = rows if self._ids is None else self._ids[picked].copy()
        own_labels = extras.pop(LABELS) if LABELS in extras else torch.from_numpy(labels)
        return Samples(inputs, own_labels, torch.from_numpy(ids), extras, metadata)
