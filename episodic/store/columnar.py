"""Read columns by name, whether they are on disk or in memory."""

from collections.abc import Collection

from episodic.columns import Array, Axis, Column
from episodic.rng import Ints

# Sample ids, one id, a mask or a slice: whatever indexes an array with one entry per sample.
Rows = Array | int | slice
ALL = slice(None)


def offsets_name(axis: Axis) -> str:
    return f"{axis.name}.offsets"


class Columnar:
    """Named columns of the same samples. This is all that the gather needs of a store.

    A column without an axis has one entry per sample. A column with an axis holds its samples end
    to end, with `max_length` entries of filler on the side that is padded.
    """

    columns: list[Column]
    _arrays: dict[str, Array]
    _longest: dict[str, int]
    _constant: Collection[str] = ()

    def has_column(self, name: str) -> bool:
        return name in self._arrays

    def has_axis(self, axis: str) -> bool:
        return axis in self._longest

    def values(self, column: str) -> Array:
        """Return a whole column, without copying it."""
        return self._arrays[column]

    def is_blank(self, column: str) -> bool:
        """Return whether a column is known to hold nothing but its `fill`."""
        return column in self._constant

    def offsets(self, axis: str) -> Ints:
        """Return where each sample starts in the columns of an axis, and where the last ends."""
        return self._arrays[f"{axis}.offsets"]

    def lengths(self, axis: str, rows: Rows = ALL) -> Ints:
        offsets = self.offsets(axis)
        return offsets[1:][rows] - offsets[:-1][rows]

    def max_length(self, axis: str) -> int:
        return self._longest[axis]
