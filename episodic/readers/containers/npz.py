"""Read `.npz` files: arrays of images, beside arrays with a value for each image."""

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import prod
from tokenize import TokenError
from typing import IO, Any, NamedTuple
from zipfile import BadZipFile, ZipFile, ZipInfo

import numpy as np

from episodic.columns import Array
from episodic.errors import DataError, listed
from episodic.readers.contract import File, Format, ReadOptions, Row
from episodic.readers.expansion import check_expansion
from episodic.readers.memory.media_values import undecoded
from episodic.schema.context import Context
from episodic.schema.fields import declared, folded
from episodic.schema.matching import Schema
from episodic.schema.names import SPLITS, named_for_training

ENDINGS = (".npz",)

_IMAGES = ("x", "images", "image", "imgs", "img", "data")
_LABELS = ("y", "labels", "label", "targets", "target")
_JOINED_NAME = re.compile(rf"(?i)([xy])({'|'.join(SPLITS)})|({'|'.join(SPLITS)})([xy])")
_DAMAGE = (
    *(BadZipFile, zlib.error, EOFError, OSError, RuntimeError, OverflowError),
    *(ValueError, TypeError, SyntaxError, TokenError),  # NumPy's, for a damaged header.
)


class _Stored(NamedTuple):
    """An array of which only the header has been read. Its values begin at byte `start`."""

    name: str
    member: ZipInfo
    start: int
    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype[Any]

    def __str__(self) -> str:
        return f"its array {self.name!r} is {self.dtype} {list(self.shape)}"

    @contextmanager
    def opened(self, archive: ZipFile) -> Iterator[IO[bytes]]:
        if self.dtype.kind not in "biufSU":
            raise DataError(
                f"{self}, and Python objects are never unpickled; save it as numbers or texts, as "
                "with astype(str)"
            )
        size = prod(self.shape) * self.dtype.itemsize
        if min(size, *self.shape) <= 0 or size != self.member.file_size - self.start:
            raise DataError(f"{self}, but is empty or cut short; save it again")
        with archive.open(self.member) as stream:
            stream.read(self.start)
            yield stream

    def whole(self, archive: ZipFile) -> Array:
        with self.opened(archive) as stream:
            values = np.frombuffer(stream.read(self.member.file_size), self.dtype)
        return values.reshape(self.shape, order="F" if self.is_fortran else "C")

    def one_by_one(self, archive: ZipFile) -> Iterator[Array]:
        if self.is_fortran:
            yield from self.whole(archive)
            return
        size = prod(self.shape[1:]) * self.dtype.itemsize
        with self.opened(archive) as stream:
            for _ in range(self.shape[0]):
                yield np.frombuffer(stream.read(size), self.dtype).reshape(self.shape[1:])


def read_npz(file: File, options: ReadOptions) -> Iterator[Row]:
    with open(file.path, "rb") as stream:
        try:
            with ZipFile(stream) as archive:
                for number, (row, context) in enumerate(_samples(archive, file, options.schema), 1):
                    yield number, row, context
        except DataError:
            raise
        except _DAMAGE as error:
            raise DataError(f"it is not a whole .npz file ({error}); save it again") from None
        finally:
            file.check_unchanged(stream.fileno())


def has_images(path: str) -> bool:
    with suppress(*_DAMAGE), ZipFile(path) as archive:
        return any(len(one.shape) > 2 and one.dtype == np.uint8 for one in _arrays_in(archive))
    return False


def _samples(
    archive: ZipFile, file: File, schema: Schema
) -> Iterator[tuple[dict[str, object], Context]]:
    arrays = _arrays_in(archive)
    splits = _by_split(arrays)
    images = _image_columns(splits, schema)
    is_used, tables = set(), []
    for split, column in images.items():
        context = file.table_context()._replace(media_column=column, published="the .npz file")
        context = context.in_split(split) if split else context
        columns = _columns_beside(splits[split][column], splits[split], schema)
        used = {
            name: columns[name] for name in schema.match(columns, context).used if name != column
        }
        is_used |= {one.name for one in (splits[split][column], *used.values())}
        tables.append((splits[split][column], used, context))
    check_expansion(sum(one.member.file_size for one in arrays if one.name in is_used), file.size)
    unread = tuple(one.name for one in arrays if one.name not in is_used)
    for pixels, used, context in tables:
        context = context._replace(unread=unread)
        channels_first = _has_channels_first(pixels)
        values = {name: _values(one.whole(archive), one.name) for name, one in used.items()}
        for at, image in enumerate(pixels.one_by_one(archive)):
            row = {name: own[at].tolist() for name, own in values.items()}
            upright = image.transpose(1, 2, 0) if channels_first else image
            yield {**row, context.media_column: undecoded(upright, "images")}, context


def _arrays_in(archive: ZipFile) -> list[_Stored]:
    arrays = []
    for member in archive.infolist():
        with archive.open(member) as stream:
            version = min(np.lib.format.read_magic(stream)[0], 2)
            read = (np.lib.format.read_array_header_1_0, np.lib.format.read_array_header_2_0)
            header = read[version - 1](_Header(stream))  # type: ignore[arg-type]
            name = member.filename.removesuffix(".npy")
            arrays.append(_Stored(name, member, stream.tell(), *header))
    return arrays


class _Header(NamedTuple):
    """A stream that refuses a header of absurd length, which NumPy would first read whole."""

    stream: IO[bytes]

    def read(self, size: int) -> bytes:
        if size > 2**16:
            raise ValueError("an array's header is too long")
        return self.stream.read(size)


def _by_split(arrays: list[_Stored]) -> dict[str, dict[str, _Stored]]:
    """Return the arrays of each split, under their names without it: x_train is x of train."""
    words = {}
    for one in arrays:
        joined = _JOINED_NAME.fullmatch(one.name)
        words[one.name] = (
            list(filter(None, joined.groups())) if joined else re.split("[-_ ]", one.name)
        )

    def beside(roles: tuple[str, ...]) -> set[str]:
        pairs = (own for own in words.values() if len(own) == 2)
        return {
            other for a, b in pairs for role, other in ((a, b), (b, a)) if role.lower() in roles
        }

    paired = beside(_IMAGES) & beside(_LABELS)  # As x_extra and y_extra are.
    splits: dict[str, dict[str, _Stored]] = {}
    for one in arrays:
        own = words[one.name]
        named = [word for word in own if word in paired or named_for_training(word) is not None]
        split = "_".join(named)
        column = "_".join(word for word in own if word not in named) if named else one.name
        columns = splits.setdefault(split, {})
        columns[one.name if not column or column in columns else column] = one
    return splits


def _image_columns(splits: dict[str, dict[str, _Stored]], schema: Schema) -> dict[str, str]:
    """Return the column of images of each split that has one."""
    everything = [(split, name, one) for split, own in splits.items() for name, one in own.items()]
    if (chosen := schema.columns.get("image")) is not None:
        found = [item for item in everything if chosen in (item[1], item[2].name)]
    else:
        shaped = [item for item in everything if len(item[2].shape) > 2]
        usual = [item for item in everything if item[1].lower() in _IMAGES]
        flat = [item for item in everything if len(item[2].shape) == 2]
        found = [item for item in shaped if item in usual] or shaped or usual or flat[:1]
    if not found:
        names = listed([one.name for _, _, one in everything]) or "none"
        raise DataError(
            f"it has no {'images' if chosen is None else repr(chosen)} among its arrays ({names}); "
            "save them as [images, height, width], and name them with columns={'image': ...}"
        )
    columns: dict[str, str] = {}
    for split, name, one in found:
        if columns.setdefault(split, name) != name:
            raise DataError(
                f"its images could be any of the arrays {listed([columns[split], name])}; "
                f"choose one, as in columns={{'image': {columns[split]!r}}}"
            )
        _has_channels_first(one)
    return columns


def _has_channels_first(images: _Stored) -> bool:
    """Return how an array of images is laid out, or refuse it if it is no such array."""
    shape = images.shape
    if images.dtype.kind == "f":
        raise DataError(
            f"{images}, and vectors such as embeddings are not read; if these are images from 0 "
            "to 1, save (array * 255).round().astype('uint8') as [images, height, width]"
        )
    if images.dtype.kind in "iu":
        if len(shape) == 3 or (len(shape) == 4 and shape[3] in (1, 3)):
            return False
        if len(shape) == 4 and (shape[1] in (1, 3) or shape[3] == 4):
            return shape[1] in (1, 3)
    raise DataError(
        f"{images}; save images as uint8 [images, height, width], with any 1, 3 or 4 channels last"
    )


def _columns_beside(
    images: _Stored, arrays: dict[str, _Stored], schema: Schema
) -> dict[str, _Stored]:
    """Return the arrays that have a value for each image, under the names that the schema needs."""
    columns, chosen = {}, schema.columns.values()
    for name, one in arrays.items():
        is_label = folded(name) in _LABELS and "label" not in schema.columns
        if one.shape[:1] == images.shape[:1] and len(one.shape) <= 2:
            columns[one.name if one.name in chosen else name] = one
        elif is_label:
            raise DataError(
                f"{one}, and there are {images.shape[0]:,} images; save one label for each"
            )
    if not columns and images.shape[2:] == (3,):
        raise DataError(f"{images}, which is one image; save it as PNG, or many in one array")
    labels = [name for name in columns if folded(name) in _LABELS]
    if "label" not in schema.columns and labels:
        if len(labels) > 1:
            raise DataError(
                f"its label could be any of the arrays {listed(labels)}; choose one, as in "
                f"columns={{'label': {labels[0]!r}}}"
            )
        columns[declared("label")] = columns.pop(labels[0])
    return columns


def _values(array: Array, name: str) -> Array:
    """Return an array's values as a table would hold them."""
    if array.dtype.kind == "S":
        array = np.char.decode(array)
    elif array.dtype.kind == "U" and array.ravel().view(f"{array.dtype.str[0]}u4").max() > 0x10FFFF:
        raise ValueError(f"{name!r} does not hold text")
    if array.ndim == 1:
        return array
    if array.shape[1] == 1:
        return array[:, 0]
    is_label = any(word in _LABELS for word in re.split("[-_ ]", name.lower()))
    if is_label and not {"teacher", "soft"} & set(re.split("[-_ ]", name.lower())):
        is_one_hot = ((array == 1).sum(1) == 1).all() and ((array == 0) | (array == 1)).all()
        return array.argmax(1) if is_one_hot else array
    return array


CONTAINERS = [Format(kind="images", endings=ENDINGS, read=read_npz, many_samples=True)]
