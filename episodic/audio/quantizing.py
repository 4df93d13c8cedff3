"""Turn sound into levels, on a linear or a mu-law scale, and back."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from episodic.columns import Array, Column
from episodic.encoders.sound import FRAMES, ClipEncoder
from episodic.errors import one_of

# S4 adds this to a piece's range before it divides by it.
RANGE_EPSILON = 1e-6


@dataclass(frozen=True, kw_only=True)
class Quantized(ClipEncoder):
    """Each sample as one of `2 ** bits` levels, in `input_ids`. Silence and padding are the middle.

    Clips keep their loudness: nothing is scaled to its own range.
    """

    bits: int = 8
    law: Literal["linear", "mu-law"] = "linear"

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of("bits", self.bits, range(1, 17))
        one_of("law", self.law, ("linear", "mu-law"))

    @property
    def levels(self) -> int:
        return 2**self.bits

    @property
    def notes(self) -> dict[str, object]:
        return {"quantized": [self.bits, self.law]}

    def column(self, probe: Array) -> Column:
        middle, dtype = self.levels // 2, probe.dtype.name
        return Column(name="input_ids", dtype=dtype, axis=FRAMES, fill=middle, served_as="int64")

    def frames(self, wave: Array, rate: int) -> Array:
        levels, values = self.levels, np.clip(wave, -1, 1, dtype=np.float64)
        if self.law == "mu-law":
            values = np.sign(values) * np.log1p((levels - 1) * abs(values)) / np.log(levels)
        # The last term keeps silence, which lies on the edge of its level, from rounding down.
        steps = (levels - 0.01) * (values + 1) / 2 + 0.005 + 1e-9
        return steps.astype(np.min_scalar_type(levels - 1))

    def decode(self, levels: Any) -> Any:
        """Return the sound of an array or a tensor of levels."""
        values = levels * (2 / self.levels) - 1
        if self.law == "linear":
            return values
        return (2 * (values > 0) - 1) * (self.levels ** abs(values) - 1) / (self.levels - 1)


@dataclass(frozen=True, kw_only=True)
class ScaledQuantized(Quantized):
    """Levels as S4 has them: each piece is first scaled to fill [-1, 1], or is silence if constant.

    Args:
        piece_length: The samples of a piece, as `Pieces` will cut them. None is the whole clip.
    """

    piece_length: int | None = None

    def frames(self, wave: Array, rate: int) -> Array:
        starts = np.arange(0, len(wave), self.piece_length or len(wave))
        sizes, values = np.diff(starts, append=len(wave)), wave.astype(np.float64)
        lowest = np.minimum.reduceat(values, starts)
        ranges = np.maximum.reduceat(values, starts) - lowest
        scaled = 2 * (values - lowest.repeat(sizes)) / (ranges + RANGE_EPSILON).repeat(sizes) - 1
        scaled[(ranges == 0).repeat(sizes)] = 0
        return super().frames(scaled, rate)
