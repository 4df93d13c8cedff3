"""Recognise an image or a clip that is a Python object, and turn it into a file's content."""

import os
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from episodic._util.extras import optional
from episodic.columns import Array
from episodic.readers.formats import kind_of
from episodic.readers.tables.in_memory import Declared
from episodic.schema.fields import MEDIA_COLUMNS, folded

MOST_CHANNELS = 8


def kind_held(column: object, value: object) -> str | None:
    """Return `"images"` or `"audio"` if a column's value is such, or a file of it."""
    if isinstance(value, Declared):
        return value.kind
    if isinstance(value, str | os.PathLike):
        kind = kind_of(os.fspath(value))
        return kind if kind in MEDIA_COLUMNS.values() and os.path.isfile(value) else None
    if isinstance(value, int | float | None):
        return None
    if isinstance(value, Mapping) and "sampling_rate" in value:
        return "audio"
    return "images" if hasattr(value, "getexif") else MEDIA_COLUMNS.get(folded(str(column)))


def file_content(value: Any, kind: str) -> bytes:
    """Return a sample as a file would hold it."""
    if isinstance(value, Declared):
        value = value.stored
    if isinstance(value, Mapping) and value.keys() & {"bytes", "path"} and "array" not in value:
        value = value.get("bytes") or value.get("path")
    if isinstance(value, float | None):
        raise ValueError("its image or audio is missing")
    if isinstance(value, str | os.PathLike):
        return Path(value).read_bytes()
    if isinstance(value, bytes):
        return value
    (_write_image if kind == "images" else _write_sound)(value, written := BytesIO())
    return written.getvalue()


def _write_image(image: Any, content: BytesIO) -> None:
    if not hasattr(image, "getexif"):
        image = optional("PIL.Image", "images").fromarray(_pixels(image))
    container = "TIFF" if image.mode in ("CMYK", "YCbCr", "F") else "PNG"
    upright = optional("PIL.ImageOps", "images").exif_transpose(image)
    upright.save(content, container, compress_level=0)


def _pixels(image: Any) -> Array:
    pixels = np.asarray(image)
    is_bytes = pixels.dtype.kind in "iu" and pixels.size and 0 <= pixels.min() <= pixels.max() < 256
    if not is_bytes or pixels.ndim < 2 or pixels.shape[2:] not in ((), (1,), (3,), (4,)):
        raise ValueError(
            f"its image is {pixels.dtype} {list(pixels.shape)}; pass a Pillow image, or whole "
            "numbers up to 255 as [height, width] or [height, width, channels]"
        )
    return (pixels[..., 0] if pixels.shape[2:] == (1,) else pixels).astype(np.uint8)


def _write_sound(clip: Any, content: BytesIO) -> None:
    if not isinstance(clip, Mapping) or not {"array", "sampling_rate"} <= clip.keys():
        raise ValueError("its audio must be a dict with an 'array' and its 'sampling_rate'")
    wave, rate = np.asarray(clip["array"]), round(clip["sampling_rate"])
    wave = wave / 2**15 if wave.dtype == np.int16 else wave
    if wave.ndim == 2 and len(wave) < wave.shape[1]:
        wave = wave.T
    if wave.dtype.kind != "f" or wave.ndim not in (1, 2) or wave[:1].size > MOST_CHANNELS:
        raise ValueError(
            f"its audio is {wave.dtype} {list(wave.shape)}; pass floats or int16, in at most "
            f"{MOST_CHANNELS} channels"
        )
    # Not WAV, whose header would hold the time of writing.
    optional("soundfile", "audio").write(
        content, wave.astype(np.float32), rate, "FLOAT", format="AU"
    )
