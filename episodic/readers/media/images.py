"""Decode image files, each of which is one sample."""

from collections.abc import Iterator
from io import BytesIO
from typing import Any

import numpy as np

from episodic._util.extras import optional
from episodic.columns import Array
from episodic.errors import DataError
from episodic.readers.contract import File, Format, ReadOptions, Row
from episodic.schema.media import Media

MAX_PIXELS = 64_000_000
ENDINGS = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp"),
    *(".ppm", ".pgm", ".pbm"),
)
# Endings often lie, so content decides. But Pillow would hand some other formats to programs.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_TOO_LARGE = f"it is over the limit of {MAX_PIXELS // 10**6} million pixels; scale it down"


def read_image(file: File, options: ReadOptions) -> Iterator[Row]:
    return file.rows_of(Media(decoded_image(file.read_media()), file.shown_as))


def decoded_image(source: Any, mode: str | None = None) -> Array:
    """Return the upright pixels of a file's bytes or a Pillow image, converted to any `mode`."""
    pillow = optional("PIL.Image", "images")
    try:
        is_file = isinstance(source, bytes)
        image = pillow.open(BytesIO(source), formats=_FORMATS) if is_file else source
        if image.width * image.height > MAX_PIXELS:
            raise DataError(_TOO_LARGE)
        upright = image
        if image.getexif():
            upright = optional("PIL.ImageOps", "images").exif_transpose(image)
            upright.format = image.format  # A turned copy has none.
        return _pixels(upright.convert(mode) if mode else upright, pillow)
    except DataError:
        raise
    except (pillow.DecompressionBombError, pillow.DecompressionBombWarning):
        raise DataError(_TOO_LARGE) from None
    except pillow.UnidentifiedImageError:
        raise DataError("it is empty, damaged or not an image; copy it again") from None
    except Exception as error:  # Pillow's decoders raise errors of many types.
        raise DataError(f"the image is damaged or cut short ({error}); copy it again") from None


def _pixels(image: Any, pillow: Any) -> Array:
    # Pillow's conversion would clip these instead of scaling. The two formats have at most 16 bits.
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format in ("PNG", "PPM")):
        return (np.asarray(image) >> 8).astype(np.uint8)[..., None]
    if image.mode in ("I", "F"):
        raise DataError("its pixels are 32-bit numbers of no set range; save it with 8 or 16 bits")
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:  # Dropping it would turn a black drawing all black.
        image = pillow.alpha_composite(
            pillow.new("RGBA", image.size, "white"), image.convert("RGBA")
        )
    return np.atleast_3d(np.asarray(image if image.mode == mode else image.convert(mode)))


FORMATS = [Format(kind="images", endings=ENDINGS, read=read_image)]
