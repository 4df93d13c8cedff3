"""Images: their encoder, and transforms of whole batches. See docs/images.md."""

from episodic.encoders.images import Pixels
from episodic.images.colour import (
    ColorJitter,
    Cutout,
    RandomErasing,
    RandomGrey,
    Standardize,
    ToRgb,
)
from episodic.images.geometry import (
    CenterCrop,
    PermutePixels,
    RandomCrop,
    RandomFlip,
    RandomResizedCrop,
    Resize,
)
from episodic.images.mixing import Mixup
from episodic.images.pipelines import preprocessing
from episodic.images.rand_augment import RandAugment
from episodic.images.rotations import with_rotations

__all__ = [
    "CenterCrop",
    "ColorJitter",
    "Cutout",
    "Mixup",
    "PermutePixels",
    "Pixels",
    "RandAugment",
    "RandomCrop",
    "RandomErasing",
    "RandomFlip",
    "RandomGrey",
    "RandomResizedCrop",
    "Resize",
    "Standardize",
    "ToRgb",
    "preprocessing",
    "with_rotations",
]
