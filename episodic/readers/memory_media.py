"""Read images and sound that are Python objects rather than files.

They are written to a zip file first, as texts are to JSON Lines, and then decoded like any others.
"""

import os
from collections.abc import Iterable, Mapping
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZipFile, ZipInfo

import numpy as np
import xxhash

from episodic.errors import EpisodicError
from episodic.extras import optional
from episodic.readers.archives import list_archive
from episodic.readers.fields import Chosen, folded
from episodic.readers.file_tables import FIELDS, fields_of_columns
from episodic.readers.listing import Folder
from episodic.readers.media import Notes
from episodic.readers.memory import IN_MEMORY, plain

KINDS = {"image": "images", "img": "images", "audio": "audio"}
# The decoders go by content, so any ending of the kind serves.
_ENDINGS = {"images": "png", "audio": "wav"}
_NOTED = ("label", "group", "text", "split", "language")


def media_column(row: object) -> str | None:
    """Return the column of a row that holds an image or a clip, rather than just its name."""
    for name, value in row.items() if isinstance(row, Mapping) else ():
        if folded(str(name)) in KINDS and not isinstance(value, str | int | float | None):
            return name
    return None


def spool_media(rows: Iterable[Any], column: str, chosen: Chosen, path: Path) -> tuple[str, Folder]:
    """Write the `column` of `rows` to `path`. Return their digest, and them as a folder."""
    kind, digest = KINDS[folded(column)], xxhash.xxh3_128()
    notes: dict[str, list[Notes]] = {}
    fields: dict[tuple[str, ...], list[str | None]] = {}
    with ZipFile(path, "w") as archive:
        for number, row in enumerate(rows, 1):
            try:
                said, content = _noted(row, column, chosen, fields), _content(row.get(column), kind)
            except EpisodicError:
                raise
            except (ValueError, TypeError, OSError, RuntimeError) as error:
                said, content = {"problem": str(error)}, b""
            archive.writestr(ZipInfo(name := f"{number:010}.{_ENDINGS[kind]}"), content)
            notes[name] = [said]
            digest.update(b"%a %d %b" % (said, len(content), content))
    return digest.hexdigest(), list_archive(path)[0]._replace(notes=notes)


def _noted(
    row: object, column: str, chosen: Chosen, fields: dict[tuple[str, ...], list[str | None]]
) -> Notes:
    """Return what a row's other columns say. `fields` remembers the meaning of each set of them."""
    if not isinstance(row, Mapping):
        raise ValueError(f"it is a {type(row).__name__}, not a dict")
    names = tuple(n for n in row if n != column and FIELDS.get(folded(str(n))) != "path")
    if names not in fields:
        fields[names] = fields_of_columns(IN_MEMORY, [*map(str, names)], chosen)
    said = ((f, plain(row[n])) for n, f in zip(names, fields[names], strict=True) if f in _NOTED)
    # Pandas marks what is missing with NaN.
    return {
        f: str(value) if f == "text" else value
        for f, value in said
        if value is not None and value == value
    }


def _content(value: Any, kind: str) -> bytes:
    """Return a sample as a file would hold it."""
    if isinstance(value, Mapping) and "array" not in value:  # As `datasets` stores them.
        value = value.get("bytes") or (value.get("path") and Path(value["path"]))
    if isinstance(value, str | float | None):
        raise ValueError(f"it has {value!r:.40} in place of a sample; for a file, pass a Path")
    if isinstance(value, os.PathLike):
        return Path(value).read_bytes()
    if isinstance(value, bytes):
        return value
    (_write_image if kind == "images" else _write_sound)(value, content := BytesIO())
    return content.getvalue()


def _write_image(image: Any, content: BytesIO) -> None:
    if not hasattr(image, "getexif"):
        pixels = np.asarray(image)
        if (
            pixels.dtype != np.uint8
            or pixels.ndim < 2
            or pixels.shape[2:] not in ((), (1,), (3,), (4,))
        ):
            raise ValueError(
                f"its image is {pixels.dtype} {list(pixels.shape)}; pass a Pillow image, or uint8 "
                "[height, width] or [height, width, channels]"
            )
        grey = pixels.shape[2:] == (1,)
        image = optional("PIL.Image", "images").fromarray(pixels[..., 0] if grey else pixels)
    upright = optional("PIL.ImageOps", "images").exif_transpose(image)
    upright.save(
        content, "TIFF" if image.mode in ("CMYK", "YCbCr", "F") else "PNG", compress_level=0
    )


def _write_sound(clip: Any, content: BytesIO) -> None:
    if not isinstance(clip, Mapping) or not {"array", "sampling_rate"} <= clip.keys():
        raise ValueError("its audio must be a dict with an 'array' and its 'sampling_rate'")
    wave = np.asarray(clip["array"])
    if wave.ndim != 1 or wave.dtype.kind != "f":
        raise ValueError(
            f"its audio is {wave.dtype} {list(wave.shape)}, not one channel of real numbers"
        )
    # Not WAV, whose header would hold the time of writing.
    optional("soundfile", "audio").write(content, wave, clip["sampling_rate"], "FLOAT", format="AU")
