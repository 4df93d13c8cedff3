"""Store decoded images as bytes of one shape."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import numpy as np

from episodic._util.extras import optional
from episodic.columns import Array, Column
from episodic.encoders.contract import RefitError
from episodic.errors import DataError, one_of, whole_number
from episodic.rng import digest
from episodic.schema.media import Media
from episodic.schema.records import Records

PIXELS = "pixel_values"
# Whether resizing changed an image's proportions. It is stored, but not served.
STRETCHED = "stretched"

Size = int | tuple[int, int]


def height_and_width(size: Size) -> tuple[int, int]:
    height, width = size if isinstance(size, tuple | list) and len(size) == 2 else (size, size)
    return whole_number("size", height, least=1), whole_number("size", width, least=1)


@dataclass(frozen=True)
class Pixels:
    """The encoder of images. They are served as float32 `[channels, height, width]` in [0, 1].

    Args:
        size: A side, or `(height, width)`, to resize to. Without it, all must have one size.
        channels: 1 for grey or 3 for RGB. The default is 1 only if every image is grey.
        aspect: `"crop"` keeps proportions by cutting off the ends of the longer side.
    """

    size: Size | None = None
    channels: Literal[1, 3] | None = None
    aspect: Literal["stretch", "crop"] = "stretch"

    reads = "images"

    def __post_init__(self) -> None:
        one_of("channels", self.channels, (None, 1, 3))
        one_of("aspect", self.aspect, ("stretch", "crop"))
        if self.size is not None:
            object.__setattr__(self, "size", height_and_width(self.size))

    @property
    def fingerprint(self) -> str:
        return digest("pixels", self)

    def fit(self, chunks: Iterator[Records]) -> "_Shaped":
        """Take from the first images whatever of the shape was not given."""
        images: list[Media] = next(chunks).values("media")
        height, width = height_and_width(self.size or images[0].values.shape[:2])
        channels = self.channels or max(image.values.shape[2] for image in images)
        return _Shaped(self, (channels, height, width), images[0].file)


@cache
def stretching_fingerprints(shape: tuple[int, int, int]) -> list[str]:
    """Return the fingerprints of the encoders that stretch images to this stored shape."""
    choices: tuple[Literal[1, 3] | None, ...] = None, 1, 3
    return [_Shaped(Pixels(shape[1:], channels), shape, "").fingerprint for channels in choices]


@dataclass(frozen=True)
class _Shaped:
    asked: Pixels
    shape: tuple[int, int, int]
    first_file: str

    @property
    def fingerprint(self) -> str:
        return digest(self.asked.fingerprint, self.shape)

    @property
    def columns(self) -> list[Column]:
        return [
            Column(name=PIXELS, dtype="uint8", shape=self.shape, served_as="float32", divisor=255),
            Column(name=STRETCHED, dtype="bool"),
        ]

    def encode(self, records: Records) -> dict[str, Array]:
        stack = np.empty((len(records), *self.shape), np.uint8)
        images: list[Media] = records.values("media")
        for place, image in zip(stack, images, strict=True):
            place[...] = self._fitted(image).transpose(2, 0, 1)  # Grey fills all channels.
        return {PIXELS: stack, STRETCHED: np.array([*map(self._is_stretched, images)])}

    def _is_stretched(self, image: Media) -> bool:
        (old_height, old_width), (height, width) = image.values.shape[:2], self.shape[1:]
        # In stored pixels, how far the shorter side is from where its proportions would put it.
        error = abs(old_height * width - old_width * height) / max(old_height, old_width)
        return self.asked.aspect == "stretch" and error > 0.5  # Less is only rounding.

    def _fitted(self, image: Media) -> Array:
        pixels, (channels, height, width) = image.values, self.shape
        if pixels.shape[:2] == (height, width) and pixels.shape[2] <= channels:
            return pixels
        if pixels.shape[2] > channels and not self.asked.channels:
            raise RefitError(replace(self, shape=(3, height, width)))
        if pixels.shape[:2] != (height, width) and not self.asked.size:
            raise DataError(
                f"{image.file} is {pixels.shape[1]}x{pixels.shape[0]} pixels, and "
                f"{self.first_file} is {width}x{height}. Choose one size for all, as in "
                "encoder=episodic.images.Pixels(size=84)."
            )
        pillow = optional("PIL.Image", "images")
        picture = pillow.fromarray(pixels if pixels.shape[2] == 3 else pixels[..., 0])
        if channels == 1:
            picture = picture.convert("L")
        if self.asked.aspect == "crop":
            picture = optional("PIL.ImageOps", "images").fit(
                picture, (width, height), pillow.BILINEAR
            )
        return np.atleast_3d(np.asarray(picture.resize((width, height), pillow.BILINEAR)))
