"""Images and clips that are values in a row: paths, bytes, arrays or Pillow images."""

import os
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from episodic._util.extras import MissingExtraError, optional
from episodic.columns import Array
from episodic.errors import DataError, listed, printable
from episodic.readers.formats import kind_of
from episodic.readers.media.images import MAX_PIXELS, decoded_image
from episodic.readers.media.sound import check_sound, decoded_sound
from episodic.readers.memory.collections import Cast
from episodic.schema.fields import FIELDS, INPUT_OF_KIND, folded
from episodic.schema.matching import Schema
from episodic.schema.media import Media

MOST_CHANNELS = 8
KINDS = ("images", "audio")

_KIND_OF_COLUMN = {n: kind for kind in KINDS for n in FIELDS[INPUT_OF_KIND[kind]].usual_names(kind)}


class Undecoded(NamedTuple):
    """A sample on its way to the worker that decodes it.

    Attributes:
        content: A file's bytes, or the array that it would be decoded to.
        rate: The sample rate of such an array.
        mode: The Pillow mode that its data set wants an image converted to.
        asked_rate: The rate that it wants a clip converted to.
        problem: Why it is a bad sample, if that is known already.
        path: The file that it was read from, if any.
    """

    content: bytes | Array = b""
    rate: int = 0
    mode: str | None = None
    asked_rate: int = 0
    problem: str | None = None
    path: str = ""

    @property
    def size(self) -> int:
        return len(self.content) if isinstance(self.content, bytes) else self.content.nbytes

    def decoded(self, kind: str, shown_as: str) -> Media:
        if self.problem:
            raise DataError(self.problem)
        content, rate = self.content, self.rate
        if not isinstance(content, bytes):
            values = content
        elif kind == "images":
            values = decoded_image(content, self.mode)
        else:
            values, rate = decoded_sound(BytesIO(content), content[:1024], lambda: content)
        return Media(values, shown_as, rate, self.asked_rate, self.path)


def media_column(row: Mapping[Any, object], schema: Schema) -> tuple[str, str] | None:
    """Return the column of a row that holds an image or a clip, if any, and which it holds."""
    for name, kind in (("image", "images"), ("audio", "audio"), ("file", None)):
        if (chosen := schema.columns.get(name)) is not None:
            found = [column for column in row if folded(str(column)) == folded(str(chosen))]
            if not found:
                raise DataError(
                    f"There is no column {chosen!r} in the samples, only {listed(row)}."
                )
            own = kind or _kind_held(found[0], row[found[0]])
            return (str(found[0]), own) if own else None
    kinds = {str(c): kind for c, value in row.items() if (kind := _kind_held(c, value))}
    kinds = {c: kind for c, kind in kinds.items() if INPUT_OF_KIND[kind] not in schema.columns}
    columns = [column for column in kinds if folded(column) in _KIND_OF_COLUMN] or list(kinds)
    if len(columns) > 1:
        field = INPUT_OF_KIND[kinds[columns[0]]]
        raise DataError(
            f"The samples could be any of the columns {listed(columns)}. Choose one, as in "
            f"columns={{{field!r}: {columns[0]!r}}}."
        )
    return (columns[0], kinds[columns[0]]) if columns else None


def _kind_held(column: object, value: object) -> str | None:
    """Return `"images"` or `"audio"` if a column's value is such, or a file of it."""
    if isinstance(value, Cast):
        return value.kind
    if isinstance(value, str | os.PathLike):
        kind = kind_of(os.fspath(value))
        return kind if kind in KINDS and os.path.isfile(value) else None
    if isinstance(value, int | float | None):
        return None
    if isinstance(value, Mapping) and "sampling_rate" in value:
        return "audio"
    return "images" if hasattr(value, "getexif") else _KIND_OF_COLUMN.get(folded(str(column)))


def undecoded(value: Any, kind: str) -> Undecoded:
    """Return a sample in a form that can be hashed and sent. What is wrong with it goes along."""
    mode, asked_rate = None, 0
    if isinstance(value, Cast):
        value, mode, asked_rate = value.stored, value.mode, value.rate or 0
    if isinstance(value, Mapping) and value.keys() & {"bytes", "path"} and "array" not in value:
        value = value.get("bytes") or value.get("path")
    try:
        if isinstance(value, float | None):
            raise DataError("its image or audio is missing")
        if isinstance(value, str | os.PathLike):
            path = printable(os.fspath(value))
            return Undecoded(Path(value).read_bytes(), mode=mode, asked_rate=asked_rate, path=path)
        if isinstance(value, bytes):
            return Undecoded(value, mode=mode, asked_rate=asked_rate)
        return Undecoded(_pixels(value)) if kind == "images" else Undecoded(*_channels(value))
    except MissingExtraError:
        raise
    except (ValueError, TypeError, OSError, RuntimeError) as error:
        return Undecoded(problem=str(error))


def _pixels(image: Any) -> Array:
    if hasattr(image, "getexif"):
        return decoded_image(image)
    pixels = np.asarray(image)
    is_bytes = pixels.dtype.kind in "iu" and pixels.size and 0 <= pixels.min() <= pixels.max() < 256
    if not is_bytes or pixels.ndim < 2 or pixels.shape[2:] not in ((), (1,), (3,), (4,)):
        raise DataError(
            f"its image is {pixels.dtype} {list(pixels.shape)}; pass a Pillow image, or whole "
            "numbers up to 255 as [height, width] or [height, width, channels]"
        )
    pixels = np.atleast_3d(pixels.astype(np.uint8, copy=False))
    if pixels.shape[2] < 4 and pixels[..., 0].size <= MAX_PIXELS:
        return pixels
    # Transparency, and the limit on size, are as for a file.
    return decoded_image(
        optional("PIL.Image", "images").fromarray(
            pixels[..., 0] if pixels.shape[2] == 1 else pixels
        )
    )


def _channels(clip: Any) -> tuple[Array, int]:
    if not isinstance(clip, Mapping) or not {"array", "sampling_rate"} <= clip.keys():
        raise DataError("its audio must be a dict with an 'array' and its 'sampling_rate'")
    wave, rate = np.asarray(clip["array"]), round(clip["sampling_rate"])
    wave = wave / 2**15 if wave.dtype == np.int16 else wave
    if wave.ndim == 2 and len(wave) < wave.shape[1]:
        wave = wave.T
    if wave.dtype.kind != "f" or wave.ndim not in (1, 2) or wave[:1].size > MOST_CHANNELS:
        raise DataError(
            f"its audio is {wave.dtype} {list(wave.shape)}; pass floats or int16, in at most "
            f"{MOST_CHANNELS} channels"
        )
    channels = np.ascontiguousarray(wave if wave.ndim == 2 else wave[:, None], np.float32)
    check_sound(channels, rate)
    return channels, int(rate)
