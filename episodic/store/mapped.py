"""A folder of memory-mapped columns with an `index.json`: opening it, and keeping it in place."""

import hashlib
import os
import sys
import weakref
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import xxhash

from episodic.columns import Array, Axis, Column
from episodic.errors import DataError
from episodic.rng import digest

FORMAT_VERSION = 1
INDEX = "index.json"


def index_bytes(index: Mapping[str, object]) -> bytes:
    """Return the content of an `index.json`, with its version and its checksum."""
    # As it will be read back, where dataclasses and arrays are dicts and lists.
    plain = orjson.loads(
        orjson.dumps({"format": FORMAT_VERSION, **index}, option=orjson.OPT_SERIALIZE_NUMPY)
    )
    return orjson.dumps({**plain, "checksum": digest(plain)})


def file_entry(path: Path) -> dict[str, object]:
    """Return what an index says of a file."""
    with path.open("rb") as stream:
        checksum = hashlib.file_digest(stream, xxhash.xxh3_128).hexdigest()
        return {"bytes": stream.tell(), "xxh3_128": checksum}


def hold(descriptor: int, *, alone: bool) -> bool:
    """Lock an open index, shared among readers or `alone` to delete it. Return whether it held."""
    if sys.platform == "win32":  # There, mapped files cannot be deleted in any case.
        return True
    import fcntl

    try:
        fcntl.flock(descriptor, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)  # Some file systems have no locks.
    return True


class Mapped:
    """Columns on disk. Opening reads the index and maps the files, nothing more."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            descriptor = os.open(path / INDEX, os.O_RDONLY)
        except OSError as error:
            raise DataError(
                f"{str(path)!r} is not a store: its {INDEX} cannot be read ({error.strerror}). "
                "Stores are written by corpus.save; sample files are read by episodic.load."
            ) from None
        # The lock tells a rebuild to leave this store in place for as long as it is open.
        weakref.finalize(self, os.close, descriptor)
        if not hold(descriptor, alone=False):
            raise DataError(f"The store {str(path)!r} is being deleted. Load the data again.")
        try:
            self._read(orjson.loads((path / INDEX).read_bytes()))
        except DataError:
            raise
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise self.damaged(f"{type(error).__name__}: {error}") from error

    def _read(self, index: dict[str, Any]) -> None:
        if index["format"] != FORMAT_VERSION:
            raise DataError(
                f"The store {str(self.path)!r} has format {index['format']!r}, and this version "
                f"of episodic reads format {FORMAT_VERSION}. Upgrade the package."
            )
        if index.pop("checksum") != digest(index):
            raise self.damaged(f"{INDEX} does not match its checksum")
        self.index = index
        self.size: int = index["samples"]
        self.columns = [
            Column(**{**c, "shape": tuple(c["shape"]), "axis": c["axis"] and Axis(**c["axis"])})
            for c in index["columns"]
        ]
        self.arrays: dict[str, Array] = {}
        for name, expected in index["files"].items():
            file = self.path / Path(name).name
            if (size := file.stat().st_size) != expected["bytes"]:
                raise self.damaged(f"{name} has {size:,} bytes instead of {expected['bytes']:,}")
            if file.suffix == ".npy":
                self.arrays[file.stem] = np.asarray(np.load(file, mmap_mode="r"))

    def damaged(self, cause: str) -> DataError:
        return DataError(
            f"The store {str(self.path)!r} is damaged ({cause}). Copy or build it again."
        )

    def altered_files(self) -> list[str]:
        """Return the files that no longer have their checksum. This reads the whole store."""
        files = self.index["files"]
        return [name for name in files if file_entry(self.path / Path(name).name) != files[name]]

    @cached_property
    def checksum(self) -> str:
        return digest(self.index["files"], self.index.get("tasks"), self.index.get("splits"))

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (type(self), str(self.path), self.checksum)


def _reopen(kind: type[Mapped], path: str, checksum: str) -> Mapped:
    with suppress(DataError):
        if (store := kind(Path(path))).checksum == checksum:
            return store
    raise DataError(
        f"The store {path!r} was removed or replaced after this corpus was pickled. "
        "Load the data again, or keep a lasting copy with corpus.save."
    )
