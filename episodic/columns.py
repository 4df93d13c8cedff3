"""Declare what a column of the store holds, and how it is served."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

LABELS = "labels"  # A column of this name gives plain batches their labels.
MASK = "attention_mask"
IGNORED = -100  # The label that cross-entropy leaves out.


@dataclass(frozen=True, kw_only=True)
class Axis:
    """A dimension whose length differs between samples, such as tokens or audio frames.

    Attributes:
        name: Columns on the same axis have the same lengths.
        mask: The model input that marks the real positions, if any.
        mask_is_extra: Whether that is served beside the model's inputs instead.
        pad_left: Whether padding goes in front.
    """

    name: str
    mask: str | None = None
    mask_is_extra: bool = False
    pad_left: bool = False

    @property
    def is_last(self) -> bool:
        return isinstance(self, LastAxis)

    def cut(self, width: int) -> slice:
        """Return the positions of a wider row that padding to `width` would have kept."""
        return slice(-width, None) if self.pad_left else slice(width)


@dataclass(frozen=True, kw_only=True)
class LastAxis(Axis):
    """An axis that the model's inputs are served with last, as in `[n, channels, length]`.

    It is a class of its own because a further field would change every encoder's fingerprint.
    """

    last: bool = True


def stored_axis(fields: dict[str, Any]) -> Axis:
    return (LastAxis if "last" in fields else Axis)(**fields)


@dataclass(frozen=True, kw_only=True)
class Column:
    """One array per sample: `[*shape]`, or `[length, *shape]` if it has an `axis`.

    Attributes:
        name: Also the model's name for it, as in `model(input_ids=...)`.
        dtype: The type on disk.
        shape: The fixed trailing dimensions: `(3, 32, 32)` for pixels, `(80,)` for mel frames.
        axis: The dimension that is padded, if any.
        fill: The value of padding.
        served_as: The type of the model input. Without it, the column is only stored.
        divisor: What stored values are divided by when served, such as 255 for pixels.
        is_extra: Whether it is served beside the model's inputs instead.
    """

    name: str
    dtype: str
    shape: tuple[int, ...] = ()
    axis: Axis | None = None
    fill: float = 0
    served_as: str | None = None
    divisor: float = 1
    is_extra: bool = False


class Ragged(NamedTuple):
    """The values of a column with an axis: all samples end to end, and each one's length."""

    values: Array
    lengths: Array

    @classmethod
    def of_bytes(cls, items: list[bytes], dtype: str = "uint8") -> "Ragged":
        values = np.frombuffer(b"".join(items), dtype)
        return cls(values, np.fromiter(map(len, items), np.int64, len(items)) // values.itemsize)

    @classmethod
    def of_arrays(cls, items: list[Array]) -> "Ragged":
        return cls(np.concatenate(items), np.array([*map(len, items)]))
