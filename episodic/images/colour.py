"""Transforms that change the values of pixels, and leave them where they are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from episodic import rng
from episodic._util.extras import optional
from episodic.columns import Array
from episodic.errors import EpisodicError, share, unknown
from episodic.images.base import (
    ImageTransform,
    box_masks,
    change_chosen,
    check_ranges,
    per_image,
    random_box_masks,
    random_box_sizes,
    tensor_like,
)
from episodic.rng import Ints
from episodic.tensors.transforms import Key

STATISTICS = {
    "imagenet": ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "cifar100": ((0.5071, 0.4867, 0.4408), (0.2675, 0.2565, 0.2761)),
    "cifar10": ((0.4914, 0.4822, 0.4465), (0.2471, 0.2435, 0.2616)),
}


@dataclass(frozen=True)
class Standardize(ImageTransform):
    """Subtract `mean` and divide by `deviation`: one number each, or one for each channel."""

    mean: float | Sequence[float]
    deviation: float | Sequence[float]

    def __post_init__(self) -> None:
        if not np.min(self.deviation) > 0:
            raise EpisodicError(f"deviation must be above 0, not {self.deviation!r}.")

    @staticmethod
    def like(name: str) -> "Standardize":
        """Return the published statistics of `"imagenet"`, `"cifar100"` or `"cifar10"`."""
        if name not in STATISTICS:
            raise EpisodicError(unknown("set of statistics", name, STATISTICS))
        return Standardize(*STATISTICS[name])

    def apply(self, pixels: Tensor, key: Key) -> Tensor:
        if not {np.size(self.mean), np.size(self.deviation)} <= {1, pixels.shape[1]}:
            raise EpisodicError(
                f"{self!r} does not fit images with {pixels.shape[1]} channels. Put ToRgb() "
                "before it, or give one number for each channel."
            )
        mean, deviation = (
            tensor_like(pixels, np.array(values, float)).view(-1, 1, 1)
            for values in (self.mean, self.deviation)
        )
        return (pixels - mean).div_(deviation)


@dataclass(frozen=True)
class ToRgb(ImageTransform):
    """Give grey images three equal channels."""

    def apply(self, pixels: Tensor, key: Key) -> Tensor:
        return pixels.expand(-1, 3, -1, -1).contiguous()


class ColourTransform(ImageTransform):
    """A transform that needs pixels in [0, 1], and would clip any others."""

    def check_after(self, earlier: Sequence[object]) -> None:
        if any(isinstance(step, Standardize | RandomErasing) for step in earlier):
            raise EpisodicError(
                f"{self!r} needs pixels in [0, 1]. Put it before Standardize and RandomErasing."
            )


def grey(pixels: Tensor) -> Tensor:
    if pixels.shape[1] == 1:
        return pixels
    return optional("kornia.color", "images").rgb_to_grayscale(pixels)


def brightness(pixels: Tensor, factors: Array) -> Tensor:
    return (pixels * per_image(pixels, factors)).clamp_(0, 1)


def contrast(pixels: Tensor, factors: Array) -> Tensor:
    mean = grey(pixels).mean((2, 3), keepdim=True)
    return torch.lerp(mean, pixels, per_image(pixels, factors)).clamp_(0, 1)


def saturation(pixels: Tensor, factors: Array) -> Tensor:
    return torch.lerp(grey(pixels), pixels, per_image(pixels, factors)).clamp_(0, 1)


def hue(pixels: Tensor, turns: Array) -> Tensor:
    if pixels.shape[1] == 1:
        return pixels
    return optional("kornia.enhance", "images").adjust_hue(
        pixels, tensor_like(pixels, 2 * np.pi * turns)
    )


_JITTERED = {"brightness": brightness, "contrast": contrast, "saturation": saturation}


@dataclass(frozen=True)
class ColorJitter(ColourTransform):
    """Scale brightness, contrast and saturation by 1 ± 0.8 `strength`, and turn the hue by up to
    0.2 `strength` of the circle, in that order."""

    strength: float = 0.5
    probability: float = 0.8

    def __post_init__(self) -> None:
        share("probability", self.probability)
        share("0.8 times strength", 0.8 * self.strength)

    def apply(self, pixels: Tensor, key: Key) -> Tensor:
        def jitter(images: Tensor, rows: Ints) -> Tensor:
            for name, change in _JITTERED.items():
                spread = key.uniform(name, -0.8, 0.8)[rows]
                images = change(images, 1 + spread * self.strength)
            return hue(images, key.uniform("hue", -0.2, 0.2)[rows] * self.strength)

        return change_chosen(pixels, key.uniform("jitter") < self.probability, jitter)


@dataclass(frozen=True)
class RandomGrey(ImageTransform):
    """Take the colour out of an image, with this probability."""

    probability: float = 0.2

    def __post_init__(self) -> None:
        share("probability", self.probability)

    def apply(self, pixels: Tensor, key: Key) -> Tensor:
        chosen = key.uniform("grey") < self.probability
        return change_chosen(pixels, chosen, lambda images, _: grey(images).expand_as(images))


@dataclass(frozen=True)
class RandomErasing(ImageTransform):
    """Fill a random box with standard normal noise. It comes after `Standardize`."""

    probability: float = 0.25
    area: tuple[float, float] = (0.02, 1 / 3)
    aspect: tuple[float, float] = (0.3, 1 / 0.3)

    def __post_init__(self) -> None:
        share("probability", self.probability)
        check_ranges(self.area, self.aspect)

    def apply(self, pixels: Tensor, key: Key) -> Tensor:
        sizes = np.rint(random_box_sizes(key, pixels, self.area, self.aspect)).astype(np.int64)
        heights, widths = np.where(key.uniform("erase") < self.probability, sizes, 0)
        erased = random_box_masks(key, pixels, heights, widths)
        places = np.flatnonzero(np.broadcast_to(erased, pixels.shape))
        rows, within = np.divmod(places, pixels.shape[1:].numel())
        uniform = rng.unit(rng.words(key.streams("noise")[rows], within))
        noise = ndtri(uniform.clip(2.0**-54))  # The inverse of the normal CDF, infinite at 0.
        flat = pixels.flatten().index_copy(
            0, tensor_like(pixels, places), tensor_like(pixels, noise)
        )
        return flat.view(pixels.shape)


@dataclass(frozen=True)
class Cutout(ImageTransform):
    """Set a square of this `size` to 0. Its centre is anywhere, so it may reach outside."""

    size: int = 16

    def apply(self, pixels: Tensor, key: Key) -> Tensor:
        tops = key.integers("top", pixels.shape[2]) - self.size // 2
        lefts = key.integers("left", pixels.shape[3]) - self.size // 2
        holes = box_masks(pixels, tops, lefts, self.size, self.size)
        return pixels.masked_fill(tensor_like(pixels, holes), 0)
