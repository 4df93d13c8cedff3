"""Read the files that hold many small images: IDX, binary CIFAR and SVHN."""

import gzip
import zlib
from collections.abc import Iterator
from io import BytesIO
from math import prod
from pathlib import Path

import numpy as np

from episodic.columns import Array
from episodic.errors import DataError
from episodic.readers.contract import File, Reader, ReadOptions, Row
from episodic.readers.discovery.layout import PathFields
from episodic.readers.discovery.walk import Folder
from episodic.readers.expansion import check_expansion
from episodic.schema.media import Media, Notes
from episodic.schema.names import split_in

_IDX = ("idx3-ubyte", "idx3-ubyte.gz")
_CIFAR_10 = (*(f"data_batch_{number}.bin" for number in range(1, 6)), "test_batch.bin")
_CIFAR_100 = ("train.bin", "test.bin")
_SPLIT_OF_PREFIX = {"t10k": "test", "data_batch": "train", "extra": "extra"}


def with_idx_labels(folder: Folder) -> Folder:
    """Note the file of labels beside each IDX file, and drop the gzipped twin of a plain one."""
    notes: dict[str, list[Notes]] = {}
    files = dict(folder.files)
    for name in folder.files:
        if not name.lower().endswith(_IDX):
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
    return _rows(file, images[..., None], labels)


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


def read_cifar(file: File, options: ReadOptions) -> Iterator[Row]:
    label_bytes, classes = (1, 10) if file.name.lower().endswith(_CIFAR_10) else (2, 100)
    content, size = np.frombuffer(file.read_media(), np.uint8), label_bytes + 3 * 32 * 32
    if not len(content) or len(content) % size or content[label_bytes - 1 :: size].max() >= classes:
        raise DataError(
            f"it is not whole CIFAR-{classes} records of {size:,} bytes; copy the binary edition "
            "again"
        )
    records = content.reshape(-1, size)
    images = records[:, label_bytes:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    return _rows(file, images, records[:, label_bytes - 1])


def read_svhn(file: File, options: ReadOptions) -> Iterator[Row]:
    from scipy.io import loadmat, whosmat

    content = BytesIO(file.read_media())
    try:
        shapes = {name: (shape, kind) for name, shape, kind in whosmat(content)}
        if shapes["X"][0][:3] != (32, 32, 3) or shapes["X"][1] != "uint8":
            raise ValueError(f"X is {shapes['X']}")
        check_expansion(prod(shapes["X"][0]) + prod(shapes["y"][0]), file.size)
        arrays = loadmat(content, variable_names=("X", "y"))
        images = np.moveaxis(arrays["X"].reshape(32, 32, 3, -1), 3, 0)
        labels = arrays["y"].ravel().astype(np.int64) % 10  # 10 stands for the digit 0.
    except Exception as error:  # SciPy's parser raises errors of many types.
        raise DataError(f"it is not SVHN's cropped digits ({error!r}); copy it again") from None
    return _rows(file, images, labels)


def _rows(file: File, images: Array, labels: Array) -> Iterator[Row]:
    if len(images) != len(labels):
        raise DataError(f"it has {len(images):,} images but {len(labels):,} labels")
    name = file.name.lower()
    prefixed = (split for prefix, split in _SPLIT_OF_PREFIX.items() if name.startswith(prefix))
    split = next(prefixed, split_in(name))
    # A split that the user gave outranks the name, so that a test file can serve for training.
    fields = PathFields(
        implied=(("split", split),) if split and not file.layout.split else (),
        given_split=file.layout.split,
    )
    notes = {label: {"label": label} for label in np.unique(labels).tolist()}
    for number, (image, label) in enumerate(zip(images, labels.tolist(), strict=True), 1):
        yield number, Media(image, notes[label], file.shown_as), fields


READERS: dict[str, Reader] = {
    **dict.fromkeys(_IDX, read_idx),
    **dict.fromkeys(_CIFAR_10 + _CIFAR_100, read_cifar),
    "_32x32.mat": read_svhn,
}
