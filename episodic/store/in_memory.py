"""Columns that were never on disk, laid out as a store's are so that the one gather serves them."""

from collections.abc import Mapping

import numpy as np

from episodic.columns import Array, Column, Ragged
from episodic.store.format import Serving, Store, offsets_name


class Table:
    """Some samples' values by column. Columns without an axis are not copied."""

    serving = Serving()
    constant: tuple[str, ...] = ()

    def __init__(self, values: Mapping[Column, Array | Ragged]) -> None:
        self.columns = list(values)
        self.arrays: dict[str, Array] = {}
        self.longest: dict[str, int] = {}
        for column, own in values.items():
            if not isinstance(own, Ragged):
                self.arrays[column.name] = own
                continue
            assert column.axis
            self.longest[column.axis.name] = slack = int(own.lengths.max(initial=1))
            self.arrays[offsets_name(column.axis)] = np.r_[slack, own.lengths].cumsum()
            filler = np.full((slack, *column.shape), column.fill, column.dtype)
            pieces = [filler, own.values, filler]
            self.arrays[column.name] = np.concatenate(pieces, dtype=column.dtype, casting="unsafe")

    @staticmethod
    def cut_from(store: Store, axis: str, offsets: Array) -> "Table":
        """Return a store's served columns on one axis, divided at other `offsets`."""
        table = Table({})
        table.columns = [c for c in store.columns if c.served_as and c.axis and c.axis.name == axis]
        table.arrays = {**store.arrays, f"{axis}.offsets": offsets}
        table.longest, table.serving = {axis: int(np.diff(offsets).max())}, store.serving
        return table
