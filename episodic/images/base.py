"""What the transforms of images share."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from episodic.columns import Array
from episodic.encoders.images import PIXELS
from episodic.errors import EpisodicError
from episodic.rng import Ints
from episodic.tensors.samples import Samples
from episodic.tensors.transforms import BuiltInTransform, Key


class ImageTransform(BuiltInTransform):
    """A transform of `pixel_values` alone. It never changes the tensor that it is given."""

    def transform(self, batch: Samples, key: Key) -> Samples:
        return batch.with_inputs(pixel_values=self.apply(pixels_of(batch, self), key))

    @abstractmethod
    def apply(self, pixels: Tensor, key: Key) -> Tensor:
        """Return `[n, channels, height, width]` pixels, transformed."""


def pixels_of(batch: Samples, transform: object) -> Tensor:
    if PIXELS not in batch.inputs:
        raise EpisodicError(f"{transform!r} needs images, and the batch is {batch!r}.")
    return batch.inputs[PIXELS]


def tensor_like(pixels: Tensor, values: Any) -> Tensor:
    """Return `values` on the device of `pixels`. Floats also get its dtype."""
    tensor = torch.as_tensor(values)
    return tensor.to(pixels.device, pixels.dtype if tensor.is_floating_point() else None)


def per_image(pixels: Tensor, values: Array) -> Tensor:
    """Return one value for each image, shaped to broadcast against `pixels`."""
    return tensor_like(pixels, values).view(-1, 1, 1, 1)


def change_chosen(
    pixels: Tensor, chosen: Array, change: Callable[[Tensor, Ints], Tensor]
) -> Tensor:
    """Return `pixels` with `change(images, their row numbers)` in place of the `chosen` rows."""
    rows = np.flatnonzero(chosen)
    if not len(rows):
        return pixels
    places = tensor_like(pixels, rows)
    return pixels.index_copy(0, places, change(pixels.index_select(0, places), rows))


def random_box_masks(key: Key, pixels: Tensor, heights: Ints, widths: Ints) -> Array:
    """Return masks of boxes of these sizes, each at a random place wholly inside its image."""
    tops = key.integers("top", pixels.shape[2] - heights + 1)
    lefts = key.integers("left", pixels.shape[3] - widths + 1)
    return box_masks(pixels, tops, lefts, heights, widths)


def box_masks(
    pixels: Tensor, tops: Ints, lefts: Ints, heights: int | Ints, widths: int | Ints
) -> Array:
    """Return `[n, 1, height, width]` flags that mark a box in each image."""

    def span(side: int, starts: Ints, sizes: int | Ints) -> Array:
        places = np.arange(side)
        return (places >= starts[:, None]) & (places < (starts + sizes)[:, None])

    rows, columns = span(pixels.shape[2], tops, heights), span(pixels.shape[3], lefts, widths)
    return rows[:, None, :, None] & columns[:, None, None, :]


def random_box_sizes(
    key: Key, pixels: Tensor, area: tuple[float, float], aspect: tuple[float, float]
) -> tuple[Array, Array]:
    """Return heights and widths with a uniform share of the area and a log-uniform aspect."""
    height, width = pixels.shape[2:]
    covered = key.uniform("area", *area) * height * width
    # Only aspects at which the box fits are drawn, so there is no need to try again.
    fitting = np.log(covered / height**2), np.log(width**2 / covered)
    low, high = np.clip(np.log(aspect[0]), *fitting), np.clip(np.log(aspect[1]), *fitting)
    ratio = np.exp(key.uniform("aspect", low, high))
    return np.sqrt(covered / ratio), np.sqrt(covered * ratio)


def check_ranges(area: tuple[float, float], aspect: tuple[float, float]) -> None:
    if not (0 < area[0] <= area[1] <= 1 and 0 < aspect[0] <= aspect[1]):
        raise EpisodicError(
            f"area={area!r} and aspect={aspect!r} must each be (low, high) with 0 < low <= high, "
            "and an area is at most 1."
        )
