"""The usual chains of image transforms."""

from typing import Literal

from episodic.errors import EpisodicError, one_of
from episodic.images.colour import ColorJitter, RandomErasing, RandomGrey, Standardize, ToRgb
from episodic.images.geometry import RandomCrop, RandomFlip, RandomResizedCrop, Resize
from episodic.images.mixing import Mixup
from episodic.images.rand_augment import RandAugment
from episodic.tensors.transforms import Transform


def preprocessing(
    mode: Literal["native", "resized", "imagenet"] = "resized",
    *,
    resize: int = 256,
    crop: int = 224,
    standardize: str | None = None,
    rand_augment: bool = False,
    jitter: bool = False,
    erase: bool = False,
    mix: bool = False,
) -> list[Transform]:
    """Return L2P's transforms, as one list for both training and evaluation.

    Args:
        mode: `"native"` pads 32x32 images by 2 and crops. `"resized"` resizes to a square and
            takes a random resized crop; `"imagenet"` resizes the shorter side instead, and needs
            photos in proportion, as `Pixels(aspect="crop")` stores them. All flip. Evaluation
            gets the middle.
        resize: The side before cropping.
        crop: The side after it.
        standardize: Whose statistics to use: `"imagenet"`, `"cifar100"` or `"cifar10"`.
        rand_augment: Whether to add `RandAugment`.
        jitter: Whether to add `ColorJitter` and `RandomGrey`.
        erase: Whether to add `RandomErasing`.
        mix: Whether to add `Mixup`.
    """
    one_of("mode", mode, ("native", "resized", "imagenet"))
    if mode != "native" and crop > resize:
        raise EpisodicError(f"crop={crop} does not fit resize={resize}. Set both.")
    steps: list[Transform]
    if mode == "native":
        steps = [Resize(32), RandomCrop(padding=2)]
    else:
        steps = [Resize(resize, mode == "imagenet"), RandomResizedCrop(crop, evaluation="crop")]
    steps += [RandomFlip(), ToRgb()]
    if rand_augment:
        steps.append(RandAugment())
    if jitter:
        steps += [ColorJitter(), RandomGrey()]
    if standardize:
        steps.append(Standardize.like(standardize))
    if erase:
        steps.append(RandomErasing())
    if mix:
        steps.append(Mixup())
    return steps
