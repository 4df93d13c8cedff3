"""Transforms that turn `pixel_values` into sequences."""

from dataclasses import dataclass, replace
from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

from episodic.columns import LABELS
from episodic.encoders.images import PIXELS
from episodic.errors import EpisodicError
from episodic.sequences.orders import Order, pixel_order
from episodic.sequences.time_axis import padded_slice
from episodic.tensors.samples import Samples
from episodic.tensors.transforms import BuiltInTransform, Key


@dataclass(frozen=True)
class PixelSteps(BuiltInTransform):
    """One pixel a step: `[n, steps, channels]` values, or `[n, steps]` byte tokens.

    `"transpose"` gives the columns' order as further channels, beside the rows'. With no `order`,
    the steps stay `[height, width]`. Before all that, squares of `pool` pixels are averaged.
    """

    order: Order | None = "rows"
    tokens: bool = False
    pool: int = 1

    def __post_init__(self) -> None:
        pixel_order(self.order or "rows", 1, 1)
        if self.tokens and self.order == "transpose":
            raise EpisodicError('Tokens have no channels, so they cannot take order="transpose".')

    def transform(self, batch: Samples, key: Key) -> Samples:
        pixels = batch.inputs[PIXELS]
        if self.pool > 1:
            pixels = F.avg_pool2d(pixels, self.pool)
        count, channels, height, width = pixels.shape
        if self.order is None:
            steps = pixels.movedim(1, 3).contiguous()
        elif self.order == "rows" and channels == 1:
            steps = pixels.reshape(count, height * width, 1)
        else:
            places = _pixel_indices(self.order, channels, height, width, pixels.device)
            steps = pixels.flatten(1).index_select(1, places).unflatten(1, (height * width, -1))
        inputs = {"input_ids": _bytes(steps[..., 0])} if self.tokens else {"input_values": steps}
        return Samples(inputs, batch.labels, batch.sample_ids, batch.extras, batch.metadata)


@lru_cache(maxsize=16)
def _pixel_indices(
    order: Order, channels: int, height: int, width: int, device: torch.device
) -> Tensor:
    """Return where in a flattened image each step finds each of its channels."""
    orders = ["rows", order] if order == "transpose" else [order]
    pixels = torch.stack([torch.tensor(pixel_order(name, height, width)) for name in orders], 1)
    return (pixels[..., None] + height * width * torch.arange(channels)).flatten().to(device)


def _bytes(values: Tensor) -> Tensor:
    # Pooled pixels round down. The 1e-3 keeps a whole byte from rounding down too.
    return (values * 255 + 1e-3).long()


@dataclass(frozen=True)
class NextByte(BuiltInTransform):
    """Make an image's bytes the targets, and delay them by a step as the inputs.

    The class moves to the extra `class_labels`.

    Args:
        tokens: Whether inputs are `1 + byte + 256 * channel`, not `(byte - 127.5) / 127.5`.
        planes: Whether the order is plane by plane, not RGBRGB.
        factored: Whether a step is a whole pixel.
    """

    tokens: bool
    planes: bool
    factored: bool

    def transform(self, batch: Samples, key: Key) -> Samples:
        values = _bytes(batch.inputs[PIXELS]).flatten(2)
        if self.tokens:
            inputs = 1 + values + 256 * torch.arange(values.shape[1], device=values.device)[:, None]
        else:
            inputs = (values - 127.5) / 127.5
        if not self.planes:
            values, inputs = values.transpose(1, 2), inputs.transpose(1, 2)
        if not self.factored:
            values, inputs = values.flatten(1), inputs.flatten(1)
            inputs = inputs if self.tokens else inputs.unsqueeze(2)
        delayed = padded_slice(inputs, 1, -1, inputs.shape[1] - 1, 0)
        return replace(
            batch,
            inputs={"input_ids" if self.tokens else "input_values": delayed},
            labels=values.contiguous(),
            extras={"class_labels": batch.labels},
            metadata=batch.metadata._replace(ways=256, per_step=frozenset([LABELS])),
        )
