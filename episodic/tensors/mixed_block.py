"""`MixedBlock`: the blocks of several stores as one, so that a batch can have rows of each."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from episodic.columns import Array
from episodic.plans.draws import Draw
from episodic.rng import Ints
from episodic.store.teacher import FLOOR
from episodic.tensors.gather import Block, LocatedAxis, Picked
from episodic.tensors.mixed_columns import MixedColumn, MixedPadder, MixedRows
from episodic.tensors.provenance import Provenance
from episodic.tensors.samples import TEACHER_LOGITS, Metadata, Samples


class MixedBlock(Block):
    """The segments of `parts` in another order. Their stores must serve the same columns.

    Args:
        parts: One block from each store.
        segments: The segments in their new order, numbered through one part after another.
    """

    def __init__(self, parts: Sequence[Block], segments: Ints) -> None:
        self._parts, self._segments = parts, segments
        counts = np.concatenate([np.diff(part.draw.offsets) for part in parts])
        starts, counts = (counts.cumsum() - counts)[segments], counts[segments]
        offsets = np.r_[0, counts.cumsum()]
        order = (starts - offsets[:-1]).repeat(counts) + np.arange(offsets[-1])
        self._rows = rows = MixedRows([len(part.draw.rows) for part in parts], order, len(segments))

        ids = rows.merged([part.draw.rows for part in parts])
        labels = rows.merged([part.draw.labels for part in parts])
        gathers = [part.gather for part in parts]
        self._columns = {
            column.name: MixedColumn([gather.fixed[number] for gather in gathers], rows, ids)
            for number, (column, _, _) in enumerate(gathers[0].fixed)
        }
        self._stores = tuple(store for gather in gathers for store in gather.provenance.stores)
        super().__init__(gathers[0], Draw(ids, labels, offsets), self._merged_logits())
        self._is_adjusted = any(gather.adjustments for gather in gathers)

    def _merged_logits(self) -> Array | None:
        logits = [part.logits for part in self._parts if part.logits is not None]
        if not logits:
            return None
        ways = max(own.shape[1] for own in logits)
        return self._rows.merged([_widened(own, ways) for own in logits])

    def _locate(self) -> list[LocatedAxis]:
        located: list[LocatedAxis] = []
        for own in zip(*(part.axes for part in self._parts), strict=True):
            # The parts have rounded their widths already, each to its own multiple.
            widths = np.concatenate([axis.widths for axis in own])[self._segments]
            padder = MixedPadder(own, self._rows, int(widths.max()))
            located.append(LocatedAxis(padder, *padder.located, widths.tolist()))
        return located

    def _samples(
        self, picked: Picked, lead: tuple[int, ...], first: int, stop: int, metadata: Metadata
    ) -> Samples:
        provenance = Provenance(self._stores, self._rows.part[picked])
        return super()._samples(picked, lead, first, stop, metadata._replace(provenance=provenance))

    def _read_fixed(self, picked: Picked, rows: Ints, into: dict[str, Tensor]) -> None:
        for column, _, _ in self.gather.fixed:
            stored = self._columns[column.name].read(picked).reshape(rows.shape + column.shape)
            into[column.name] = self.gather.served(column, stored)

    def _adjusted(self, picked: Picked, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        gathers = [part.gather for part in self._parts]
        if all(gather.adjustments == self.gather.adjustments for gather in gathers):
            return self.gather.adjusted(inputs)
        rows = {name: values.flatten(0, 1) for name, values in inputs.items()}
        for part, run in self._rows.runs(picked):
            own = {name: values[run] for name, values in rows.items()}
            for name, values in gathers[part].adjusted(own).items():
                rows[name][run] = values
        return inputs

    def _mark_filler(self, samples: Samples, is_filler: Array) -> None:
        super()._mark_filler(samples, is_filler)
        # Here filler repeats only the inputs of a real row. Its extras are blank.
        for name, values in samples.extras.items():
            values.numpy()[is_filler] = FLOOR if name == TEACHER_LOGITS else 0


def _widened(logits: Array, ways: int) -> Array:
    if logits.shape[1] == ways:
        return logits
    wide = np.full((len(logits), ways), FLOOR)
    wide[:, : logits.shape[1]] = logits
    return wide
