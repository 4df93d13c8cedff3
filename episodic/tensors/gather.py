"""The one gather: from drawn rows to padded `Samples`, by each column's declaration."""

from collections import defaultdict

import numpy as np
import torch
from torch import Tensor

from episodic.columns import Array, Axis, Column
from episodic.plans.draws import Draw
from episodic.rng import Ints
from episodic.store.format import Store
from episodic.tensors.padding import Padder
from episodic.tensors.samples import IGNORED, About, Samples


class Gather:
    """Serves the columns of a store, with widths rounded up to a multiple of `pad_to`."""

    def __init__(self, store: Store, pad_to: int) -> None:
        by_axis: defaultdict[Axis | None, list[Column]] = defaultdict(list)
        for column in store.columns:
            if column.served_as:
                by_axis[column.axis].append(column)
        self.fixed = [(c.name, store.arrays[c.name], c.served_as) for c in by_axis[None]]
        self.padders = [Padder(store, axis, own, pad_to) for axis, own in by_axis.items() if axis]


class Block:
    """A draw whose rows have been looked up, so that any of its segments is cheap to gather.

    Tensors never share memory with the block, so changing one cannot change a replay.
    """

    def __init__(self, gather: Gather, draw: Draw, extras: dict[str, Array]) -> None:
        self._gather, self._draw, self._extras = gather, draw, extras
        self._offsets: list[int] = draw.offsets.tolist()
        self.counts: list[int] = (draw.offsets[1:] - draw.offsets[:-1]).tolist()
        self._axes = []
        for padder in gather.padders:
            values_at, masks_at, lengths = padder.locate(draw.rows)
            widths = padder.widths(lengths, draw.offsets, 0 in self.counts)
            self._axes.append((padder, values_at, masks_at, widths))

    def one(self, segment: int, about: About) -> Samples:
        """Return a segment as `[n, ...]` tensors."""
        picked = slice(self._offsets[segment], self._offsets[segment + 1])
        return self._samples(picked, (self.counts[segment],), segment, segment + 1, about)

    def stacked(self, first: int, stop: int, about: About) -> Samples:
        """Return consecutive segments as `[segments, n, ...]` tensors."""
        counts = self.counts[first:stop]
        lead = len(counts), max(counts, default=0)
        if counts.count(lead[1]) == lead[0]:
            picked = slice(self._offsets[first], self._offsets[stop])
            return self._samples(picked, lead, first, stop, about)
        # Filler repeats a real row, which no model turns into NaN.
        ranks = np.arange(lead[1])
        is_filler = ranks >= np.array(counts)[:, None]
        places = self._draw.offsets[first:stop, None] + ranks
        places[is_filler] = self._offsets[first]
        samples = self._samples(places.ravel(), lead, first, stop, about)
        samples.labels.numpy()[is_filler] = IGNORED
        samples.sample_ids.numpy()[is_filler] = -1
        return samples

    def cuts(self, segment: int) -> dict[str, tuple[slice, ...]]:
        """Return the slices that take a segment's inputs out of its place in a stack."""
        rows = slice(self.counts[segment])
        cuts: dict[str, tuple[slice, ...]] = {name: (rows,) for name, _, _ in self._gather.fixed}
        for padder, _, _, widths in self._axes:
            cuts.update(dict.fromkeys(padder.names, (rows, padder.cut(widths[segment]))))
        return cuts

    def _samples(
        self, picked: slice | Ints, lead: tuple[int, ...], first: int, stop: int, about: About
    ) -> Samples:
        inputs: dict[str, Tensor] = {}
        for padder, values_at, masks_at, widths in self._axes:
            width = max(widths[first:stop], default=1)
            padder.pad(values_at[picked], masks_at[picked], lead, width, inputs)
        rows = self._draw.rows[picked].reshape(lead).copy()
        for name, values, served in self._gather.fixed:
            inputs[name] = torch.from_numpy(values.take(rows, 0).astype(served, copy=False))
        extras = {}
        for name, values in self._extras.items():
            own = values[picked, : about.ways].reshape(*lead, about.ways)
            extras[name] = torch.from_numpy(own.copy())
        labels = self._draw.labels[picked].reshape(lead).copy()
        return Samples(inputs, torch.from_numpy(labels), torch.from_numpy(rows), extras, about)
