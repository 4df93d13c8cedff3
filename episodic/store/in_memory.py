"""Columns that were never on disk, laid out as a store's are so that the one gather serves them."""

from collections.abc import Mapping

import numpy as np
import xxhash

from episodic.columns import Array, Column, Ragged
from episodic.store.columnar import Columnar, offsets_name


class MemoryColumns(Columnar):
    """Some samples' values by column. Columns without an axis are not copied."""

    def __init__(self, values: Mapping[Column, Array | Ragged]) -> None:
        self.columns = list(values)
        self._arrays, self._longest = {}, {}
        for column, own in values.items():
            if not isinstance(own, Ragged):
                self._arrays[column.name] = own
                continue
            assert column.axis
            self._longest[column.axis.name] = longest = int(own.lengths.max(initial=1))
            self._arrays[offsets_name(column.axis)] = np.r_[longest, own.lengths].cumsum()
            filler = np.full((longest, *column.shape), column.fill, column.dtype)
            pieces = [filler, own.values, filler]
            self._arrays[column.name] = np.concatenate(pieces, dtype=column.dtype, casting="unsafe")

    def content_hash(self) -> str:
        content = xxhash.xxh3_128()
        for array in self._arrays.values():
            content.update(np.ascontiguousarray(array).data)
        return content.hexdigest()


class CutColumns(Columnar):
    """The served columns on one axis of `whole`, divided into samples at other `offsets`."""

    def __init__(self, whole: Columnar, axis: str, offsets: Array) -> None:
        self.columns = [c for c in whole.columns if c.served_as and c.axis and c.axis.name == axis]
        self._arrays = {column.name: whole.values(column.name) for column in self.columns}
        self._arrays[f"{axis}.offsets"] = offsets
        self._longest = {axis: int(np.diff(offsets).max())}
