"""A `.npy` file that grows as a store is built, so that its values are written only once."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib.format import write_array_header_1_0

from episodic._util.atomic.disk_errors import naming_in_errors
from episodic.columns import Array
from episodic.rng import Ints
from episodic.store.mapped import file_entry

COPY_BYTES = 2**22
# The disk gets each stretch of this size while the workers encode, instead of all at the end.
SYNC_BYTES = 2**24


@contextmanager
def _writing(path: Path, mode: str) -> Iterator[IO[bytes]]:
    with naming_in_errors(path), path.open(mode) as stream:
        yield stream


def sealed(path: Path) -> dict[str, object]:
    """Make sure that a file is on the disk, and return what an index says of it."""
    with _writing(path, "r+b") as stream:
        os.fsync(stream.fileno())
    return file_entry(path)


class ColumnWriter:
    """Rows of one type and shape."""

    def __init__(self, path: Path, dtype: str, shape: tuple[int, ...] = ()) -> None:
        self.path, self._dtype, self._shape, self._rows = path, np.dtype(dtype), shape, 0
        with _writing(path, "wb") as stream:
            self._write_header(stream)
            self._start = self._synced = stream.tell()

    def append(self, values: Array) -> None:
        if len(values):
            with _writing(self.path, "ab") as stream:
                stream.write(np.ascontiguousarray(values, self._dtype).data)
                if stream.tell() > self._synced + SYNC_BYTES:
                    os.fsync(stream.fileno())
                    self._synced = stream.tell()
            self._rows += len(values)

    def read(self) -> Array:
        return np.fromfile(self.path, self._dtype, offset=self._start)

    def keep(
        self, starts: Ints, stops: Ints, before: int = 0, after: int = 0, fill: float = 0
    ) -> None:
        """Keep only some stretches of rows, with so many rows of `fill` before and after them."""
        if before or (stops - starts).sum() < self._rows:
            size = self._dtype.itemsize * prod(self._shape)
            former = self.path.rename(self.path.with_suffix(".former"))
            self._rows = int((stops - starts).sum())
            with former.open("rb") as source, _writing(self.path, "wb") as target:
                self._write_header(target)
                target.write(np.full((before, *self._shape), fill, self._dtype).tobytes())
                for start, stop in zip(starts * size, stops * size, strict=True):
                    source.seek(self._start + start)
                    for position in range(start, stop, COPY_BYTES):
                        target.write(source.read(min(COPY_BYTES, stop - position)))
            former.unlink()
            self._rows += before
        self.append(np.full((after, *self._shape), fill, self._dtype))

    def finish(self) -> dict[str, object]:
        with _writing(self.path, "r+b") as stream:
            self._write_header(stream)
        return sealed(self.path)

    def _write_header(self, stream: IO[bytes]) -> None:
        # NumPy leaves room in it for any number of rows, so its size never changes.
        shape = (self._rows, *self._shape)
        write_array_header_1_0(
            stream, {"descr": self._dtype.str, "fortran_order": False, "shape": shape}
        )
