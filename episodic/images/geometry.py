"""Transforms that move pixels. Interpolation is bilinear."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from episodic import rng
from episodic.columns import Array
from episodic.encoders.images import Size, height_and_width
from episodic.errors import EpisodicError, one_of, share, whole_number
from episodic.images.base import (
    ImageTransform,
    change_chosen,
    check_ranges,
    random_box_sizes,
    tensor_like,
)
from episodic.images.proportions import refuse_stretched
from episodic.rng import Ints
from episodic.tensors.samples import Samples
from episodic.tensors.transforms import Key


@dataclass(frozen=True)
class Resize(ImageTransform):
    """Resize to a side or `(height, width)`.

    With `shorter`, proportions are kept, so images that were stretched on loading are refused.
    """

    size: Size
    shorter: bool = False

    def __post_init__(self) -> None:
        if self.shorter and len({*height_and_width(self.size)}) > 1:
            raise EpisodicError(f"With shorter=True, size is one side, not {self.size!r}.")

    def transform(self, batch: Samples, key: Key) -> Samples:
        if self.shorter:
            for store in batch.metadata.provenance.stores:
                refuse_stretched(store)
        return super().transform(batch, key)

    def apply(self, pixels: Tensor, key: Key) -> Tensor:
        size, old = height_and_width(self.size), pixels.shape[2:]
        if self.shorter:
            size = size[0] * old[0] // min(old), size[0] * old[1] // min(old)
        if size == old:
            return pixels
        shrinks = size[0] < old[0] or size[1] < old[1]
        return F.interpolate(pixels, size, mode="bilinear", antialias=shrinks and len(pixels) > 0)


@dataclass(frozen=True)
class CenterCrop(ImageTransform):
    """Keep the middle."""

    size: Size

    def apply(self, pixels: Tensor, key: Key) -> Tensor:
        (height, width), (spare_height, spare_width) = _size_and_slack(self, self.size, pixels, 0)
        top, left = spare_height // 2, spare_width // 2
        return pixels[:, :, top : top + height, left : left + width].contiguous()


@dataclass(frozen=True)
class RandomCrop(ImageTransform):
    """Pad each side, then crop to `size` (by default the image's own) at a random place.

    Evaluation gets the middle. `fill` is `"zeros"`, or `"symmetric"` to mirror the edges.
    """

    size: Size | None = None
    padding: int = 0
    fill: Literal["zeros", "symmetric"] = "zeros"

    def __post_init__(self) -> None:
        whole_number("padding", self.padding)
        one_of("fill", self.fill, ("zeros", "symmetric"))

    def apply(self, pixels: Tensor, key: Key) -> Tensor:
        if self.size is None and not key.augment:
            return pixels
        sides = pixels.shape[2], pixels.shape[3]
        (height, width), spare = _size_and_slack(self, self.size or sides, pixels, self.padding)
        if self.fill == "zeros":
            padded = F.pad(pixels, [self.padding] * 4)
        else:
            rows, columns = (np.pad(np.arange(side), self.padding, "symmetric") for side in sides)
            padded = pixels[:, :, tensor_like(pixels, rows)][..., tensor_like(pixels, columns)]
        if not key.augment:
            return CenterCrop((height, width)).apply(padded, key)
        top, left = key.integers("top", spare[0] + 1), key.integers("left", spare[1] + 1)
        crops = padded.unfold(2, height, 1).unfold(3, width, 1)
        image, down, across = tensor_like(pixels, np.stack([np.arange(len(top)), top, left]))
        return crops[image, :, down, across]


def _size_and_slack(
    crop: object, size: Size, pixels: Tensor, padding: int
) -> tuple[tuple[int, int], list[int]]:
    """Return the size of a crop, and how far it can move down and across."""
    sides = height_and_width(size)
    spare = [old + 2 * padding - new for old, new in zip(pixels.shape[2:], sides, strict=True)]
    if min(spare) < 0:
        raise EpisodicError(
            f"{crop!r} does not fit images of {list(pixels.shape[2:])}. Resize first."
        )
    return sides, spare


@dataclass(frozen=True)
class RandomResizedCrop(ImageTransform):
    """Crop a random share of the `area` with a random `aspect`, and resize it to `size`.

    Evaluation gets the largest middle part of the same proportions as `size`, resized; or with
    `evaluation="crop"` just the middle `size` pixels.
    """

    size: Size
    area: tuple[float, float] = (0.05, 1.0)
    aspect: tuple[float, float] = (3 / 4, 4 / 3)
    evaluation: Literal["resize", "crop"] = "resize"

    def __post_init__(self) -> None:
        check_ranges(self.area, self.aspect)
        one_of("evaluation", self.evaluation, ("resize", "crop"))

    def apply(self, pixels: Tensor, key: Key) -> Tensor:
        size, (height, width) = height_and_width(self.size), pixels.shape[2:]
        if not key.augment:
            scale = 1 if self.evaluation == "crop" else min(height / size[0], width / size[1])
            middle = CenterCrop((round(size[0] * scale), round(size[1] * scale)))
            return Resize(size).apply(middle.apply(pixels, key), key)
        heights, widths = random_box_sizes(key, pixels, self.area, self.aspect)
        maps = np.zeros((len(pixels), 2, 3))
        maps[:, 0, 0], maps[:, 1, 1] = widths / width, heights / height
        maps[:, 0, 2] = key.uniform("left", -1, 1) * (1 - widths / width)
        maps[:, 1, 2] = key.uniform("top", -1, 1) * (1 - heights / height)
        return warped(pixels, maps, size, "border")


def warped(pixels: Tensor, maps: Array, size: tuple[int, int], outside: str) -> Tensor:
    """Return images sampled through affine `maps`, in which each side runs from -1 to 1."""
    shape = [len(pixels), pixels.shape[1], *size]
    if not len(pixels):
        return pixels.new_empty(shape)
    grid = F.affine_grid(tensor_like(pixels, maps), shape, align_corners=False)
    return F.grid_sample(pixels, grid, padding_mode=outside, align_corners=False)


@dataclass(frozen=True)
class RandomFlip(ImageTransform):
    """Mirror left to right, with this probability."""

    probability: float = 0.5

    def __post_init__(self) -> None:
        share("probability", self.probability)

    def apply(self, pixels: Tensor, key: Key) -> Tensor:
        chosen = key.uniform("flip") < self.probability
        return change_chosen(pixels, chosen, lambda images, _: images.flip(3))


@dataclass(frozen=True)
class PermutePixels(ImageTransform):
    """Move pixels by one fixed permutation, the same for every image, channel and split."""

    seed: int | str = 0

    def apply(self, pixels: Tensor, key: Key | None = None) -> Tensor:
        order = tensor_like(pixels, _pixel_order(self.seed, pixels.shape[-2] * pixels.shape[-1]))
        flat = pixels.flatten(-2)
        return torch.gather(flat, -1, order.expand_as(flat)).view_as(pixels)


@lru_cache(maxsize=16)
def _pixel_order(seed: int | str, size: int) -> Ints:
    return rng.permutation(rng.key("pixels", seed), size)
