"""A folder of memory-mapped columns with an `index.json`."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson
import xxhash

from episodic._util.atomic.disk_errors import SystemLimitError, raise_if_at_limit
from episodic.columns import Array, Column, stored_axis
from episodic.errors import DataError
from episodic.rng import digest
from episodic.store.columnar import Columnar
from episodic.store.in_use import mark_open
from episodic.store.memory_maps import map_array, map_bytes

FORMAT_VERSION = 2
# Format 1 differs only in what it leaves out of its index, and in storing blank columns.
READABLE_FORMATS = (1, 2)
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


class Mapped(Columnar):
    """Columns on disk. Opening reads the index and maps the files, nothing more."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not mark_open(path, self):
            raise DataError(f"The store {str(path)!r} is being deleted. Load the data again.")
        try:
            self._read(orjson.loads((path / INDEX).read_bytes()))
        except DataError:
            raise
        except OSError as error:
            raise_if_at_limit(error, f"open the store {str(path)!r}")
            raise self._unreadable(error) from error
        except (ValueError, LookupError, TypeError) as error:
            raise self.damaged(f"{type(error).__name__}: {error}") from error

    def _read(self, index: dict[str, Any]) -> None:
        if index["format"] not in READABLE_FORMATS:
            raise DataError(
                f"The store {str(self.path)!r} has format {index['format']!r}, and this version "
                f"of episodic reads up to format {FORMAT_VERSION}. Upgrade the package."
            )
        if index.pop("checksum") != digest(index):
            raise self.damaged(f"{INDEX} does not match its checksum")
        self._index = index
        self.size: int = index["samples"]
        self.columns = [
            Column(
                **{**c, "shape": tuple(c["shape"]), "axis": c["axis"] and stored_axis(c["axis"])}
            )
            for c in index["columns"]
        ]
        self._arrays = {}
        # Mapped too, so that they can still be read if the folder is replaced.
        self._other_files: dict[str, Array] = {}
        for name, expected in index["files"].items():
            file = self.path / Path(name).name
            with file.open("rb") as stream:
                if (size := os.fstat(stream.fileno()).st_size) != expected["bytes"]:
                    raise self.damaged(
                        f"{name} has {size:,} bytes instead of {expected['bytes']:,}"
                    )
                if file.suffix == ".npy":
                    self._arrays[file.stem] = map_array(stream, size)
                else:
                    self._other_files[file.name] = map_bytes(stream, size)

    def _unreadable(self, error: OSError) -> DataError:
        name = os.path.basename(error.filename or "")
        if not isinstance(error, FileNotFoundError | NotADirectoryError | IsADirectoryError):
            is_denied = isinstance(error, PermissionError)
            remedy = "Get permission to read it" if is_denied else "Copy it to another disk"
            return DataError(f"Cannot open the store {str(self.path)!r}: {error}. {remedy}.")
        if name != INDEX:
            return self.damaged(f"{name} is missing")
        return DataError(
            f"{str(self.path)!r} is not a store: its {INDEX} cannot be read ({error.strerror}). "
            "Stores are written by corpus.save; sample files are read by episodic.load."
        )

    def damaged(self, cause: str) -> DataError:
        return DataError(
            f"The store {str(self.path)!r} is damaged ({cause}). Copy or build it again."
        )

    @property
    def origins(self) -> list[str | None]:
        """The paths that this was built from. None stands for data in memory."""
        return self._index.get("origins", [])

    @property
    def file_names(self) -> set[str]:
        return {INDEX, *self._index["files"]}

    def file_entries(self, arrays: Iterable[str]) -> list[dict[str, Any] | None]:
        """Return the size and the checksum of each array's file, or None if there is none."""
        return [self._index["files"].get(f"{name}.npy") for name in arrays]

    def altered_files(self) -> list[str]:
        """Return the files that no longer have their checksum. This reads the whole store."""
        files = self._index["files"]
        return [name for name in files if file_entry(self.path / Path(name).name) != files[name]]

    @cached_property
    def checksum(self) -> str:
        return digest(self._index["files"], self._index.get("tasks"), self._index.get("splits"))

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (type(self), str(self.path), self.checksum)


def _reopen(kind: type[Mapped], path: str, checksum: str) -> Mapped:
    cause = None
    try:
        if (store := kind(Path(path))).checksum == checksum:
            return store
    except SystemLimitError:
        raise
    except DataError as error:
        cause = error
    raise DataError(
        f"The store {path!r} was removed or replaced after this corpus was pickled. "
        "Load the data again, or keep a lasting copy with corpus.save."
    ) from cause
