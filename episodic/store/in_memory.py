"""Columns that were never on disk, laid out as a store's are so that the one gather serves them."""

from collections.abc import Mapping

import numpy as np

from episodic.columns import Array, Column, Ragged
from episodic.store.format import Serving, offsets_name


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
