"""Turn sound into levels, on a linear or a mu-law scale, and back."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from episodic.columns import Array, Column
from episodic.encoders.clips import FRAMES, ClipEncoder
from episodic.errors import one_of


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
