"""IDX files, as MNIST has them: one of images, beside one of their labels."""

import gzip
import zlib
from collections.abc import Iterator
from io import BytesIO
from math import prod
from pathlib import Path

import numpy as np

from episodic.columns import Array
from episodic.errors import DataError
from episodic.readers.contract import File, Format, ReadOptions, Row
from episodic.readers.discovery.walk import Folder, Notes
from episodic.readers.expansion import check_expansion
from episodic.readers.published.shared import image_rows

ENDINGS = ("idx3-ubyte", "idx3-ubyte.gz")


def describe(everything: list[Folder], samples: list[Folder]) -> list[Folder] | None:
    folders = list(map(_with_labels, samples))
    return folders if any(folder.notes for folder in folders) else None


def _with_labels(folder: Folder) -> Folder:
    """Note the file of labels beside each IDX file, and drop the gzipped twin of a plain one."""
    notes: dict[str, list[Notes]] = {}
    files = dict(folder.files)
    for name in folder.files:
        if not name.lower().endswith(ENDINGS):
            continue
        if name.endswith(".gz") and name.removesuffix(".gz") in files:
            del files[name]
            continue
        stem = name.removesuffix(".gz").replace("images", "labels").replace("idx3", "idx1")
        plain = Path(folder.path, stem)
        notes[name] = [{"labels": plain if plain.exists() else plain.with_name(f"{stem}.gz")}]
    return folder._replace(files=files, notes=notes) if notes else folder


def read_idx(file: File, options: ReadOptions) -> Iterator[Row]:
    images, path = _idx_array(file.read_media(), 3, file), file.notes[0]["labels"]
    try:
        if file.archive:
            raise DataError("it is zipped; unzip both")
        labels = _idx_array(path.read_bytes(), 1, file)
    except (DataError, OSError) as error:
        raise DataError(f"its labels, {path.name!r}, cannot be read: {error}") from None
    split = "test" if file.name.lower().startswith("t10k") else None
    return image_rows(file, images[..., None], labels, split)


def _idx_array(content: bytes, dimensions: int, file: File) -> Array:
    # Browsers unpack downloads and keep the name, so the name cannot say whether it is gzipped.
    stream = gzip.open(BytesIO(content)) if content[:2] == b"\x1f\x8b" else BytesIO(content)  # noqa: SIM115
    try:
        header = stream.read(4 + 4 * dimensions)
        if len(header) < 4 + 4 * dimensions or header[:4] != bytes([0, 0, 8, dimensions]):
            raise DataError(f"it is not an IDX file of bytes in {dimensions} dimensions")
        shape = np.frombuffer(header[4:], ">u4").tolist()
        check_expansion(size := prod(shape), file.size)
        values = stream.read(size + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise DataError("its compressed data is damaged or cut short; copy it again") from None
    if len(values) != size or not size:
        raise DataError(f"it does not hold the {shape} bytes that its header gives; copy it again")
    return np.frombuffer(values, np.uint8).reshape(shape)


FORMATS = [
    Format(
        kind="images",
        endings=ENDINGS,
        read=read_idx,
        many_samples=True,
        describe=describe,
        side_files=("idx1-ubyte", "idx1-ubyte.gz"),
    )
]
