"""RandAugment: a few operations for each image, drawn from one list at one strength."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from episodic._util.extras import optional
from episodic.columns import Array
from episodic.errors import share, whole_number
from episodic.images.base import per_image, tensor_like
from episodic.images.colour import ColourTransform, brightness, contrast, saturation
from episodic.images.geometry import warped
from episodic.tensors.transforms import Key

STRONGEST = 30

# An operation gets the images, and for each a level from -1 to 1.
Operation = Callable[[Tensor, Array], Tensor]


def _affine(entries: Callable[[Array], dict[tuple[int, int], Array]]) -> Operation:
    def operation(pixels: Tensor, levels: Array) -> Tensor:
        height, width = pixels.shape[2:]
        maps = np.tile(np.eye(2, 3), (len(levels), 1, 1))
        for (row, column), values in entries(levels).items():
            maps[:, row, column] = values
        # In a map both sides run from -1 to 1, which would distort angles unless they are equal.
        maps[:, 0, 1] *= height / width
        maps[:, 1, 0] *= width / height
        return warped(pixels, maps, (height, width), "zeros")

    return operation


def _rotation(levels: Array) -> dict[tuple[int, int], Array]:
    cosine, sine = np.cos(np.radians(30 * levels)), np.sin(np.radians(30 * levels))
    return {(0, 0): cosine, (0, 1): -sine, (1, 0): sine, (1, 1): cosine}


def _sharpness(pixels: Tensor, levels: Array) -> Tensor:
    smooth = optional("kornia.enhance", "images").sharpness(pixels, 0.0)
    return torch.lerp(smooth, pixels, per_image(pixels, 1 + 0.9 * levels)).clamp_(0, 1)


def _posterize(pixels: Tensor, levels: Array) -> Tensor:
    step = per_image(pixels, 2 ** np.rint(4 * abs(levels)))
    return ((pixels * 255).round_() / step).floor_() * step / 255


def _solarize(pixels: Tensor, levels: Array) -> Tensor:
    return torch.where(pixels >= per_image(pixels, 1 - abs(levels)), 1 - pixels, pixels)


def _autocontrast(pixels: Tensor, levels: Array) -> Tensor:
    low, high = pixels.amin((2, 3), keepdim=True), pixels.amax((2, 3), keepdim=True)
    return torch.where(high > low, (pixels - low) / (high - low), pixels)


def _equalize(pixels: Tensor, levels: Array) -> Tensor:
    return optional("kornia.enhance", "images").equalize(pixels.clamp(0, 1))


# The ranges are those of the paper, where a shift reaches 150 of 331 pixels.
OPERATIONS: dict[str, Operation] = {
    "identity": lambda pixels, _: pixels,
    "shear_x": _affine(lambda levels: {(0, 1): 0.3 * levels}),
    "shear_y": _affine(lambda levels: {(1, 0): 0.3 * levels}),
    "shift_x": _affine(lambda levels: {(0, 2): 2 * 150 / 331 * levels}),
    "shift_y": _affine(lambda levels: {(1, 2): 2 * 150 / 331 * levels}),
    "rotate": _affine(_rotation),
    "brightness": lambda pixels, levels: brightness(pixels, 1 + 0.9 * levels),
    "saturation": lambda pixels, levels: saturation(pixels, 1 + 0.9 * levels),
    "contrast": lambda pixels, levels: contrast(pixels, 1 + 0.9 * levels),
    "sharpness": _sharpness,
    "posterize": _posterize,
    "solarize": _solarize,
    "autocontrast": _autocontrast,
    "equalize": _equalize,
}


@dataclass(frozen=True)
class RandAugment(ColourTransform):
    """Apply `operations` of 14 to each image, at a `magnitude` of up to 30 and a random sign."""

    operations: int = 2
    magnitude: float = 9

    def __post_init__(self) -> None:
        whole_number("operations", self.operations)
        share(f"magnitude / {STRONGEST}", self.magnitude / STRONGEST)

    def apply(self, pixels: Tensor, key: Key) -> Tensor:
        pixels = pixels.clone()
        for turn in range(self.operations):
            chosen = key.integers(f"operation {turn}", len(OPERATIONS))
            levels = (2 * key.integers(f"sign {turn}", 2) - 1) * self.magnitude / STRONGEST
            for number, operation in enumerate(OPERATIONS.values()):
                if len(rows := np.flatnonzero(chosen == number)):
                    places = tensor_like(pixels, rows)
                    pixels.index_copy_(0, places, operation(pixels[places], levels[rows]))
        return pixels
