"""Open a store: `index.json` beside memory-mapped `.npy` columns. See docs/store.md."""

import hashlib
import json
import os
import sys
import weakref
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import xxhash

from episodic.columns import Array, Axis, Column, Ragged
from episodic.errors import DataError
from episodic.readers.records import Cell, Rejected
from episodic.rng import Ints, digest
from episodic.store.order import ClassRows
from episodic.store.parts import Part
from episodic.store.tasks import Task

FORMAT_VERSION = 1
INDEX = "index.json"
PIECE_BYTES = 2**24


def offsets_name(axis: Axis) -> str:
    return f"{axis.name}.offsets"


def is_store(path: Path) -> bool:
    return os.path.isfile(path / INDEX) and os.path.isfile(path / "order.npy")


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


def runs(rows: Ints) -> tuple[Ints, Ints]:
    """Return the starts and stops of the stretches of consecutive numbers in `rows`."""
    breaks = np.flatnonzero(np.diff(rows) != 1)
    return np.r_[rows[:1], rows[breaks + 1]], np.r_[rows[breaks], rows[-1:]] + 1


class Store:
    """A built corpus on disk. Opening reads the index and maps the columns, nothing more.

    Classes are numbered across tasks, in order of task and then of name. A cell is one class of
    one split; the unlabelled samples of a task have a cell whose class is -1.
    """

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
        self.splits: list[str] = index["splits"]
        self.tasks = [Task(**task) for task in index["tasks"]]
        self.cells: dict[str, Ints] = {
            name: np.array(values, np.int64) for name, values in index["cells"].items()
        }
        self.columns = [
            Column(**{**c, "shape": tuple(c["shape"]), "axis": c["axis"] and Axis(**c["axis"])})
            for c in index["columns"]
        ]
        self.longest: dict[str, int] = index["longest"]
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
        altered = []
        for name, expected in self.index["files"].items():
            with (self.path / Path(name).name).open("rb") as stream:
                found = hashlib.file_digest(stream, xxhash.xxh3_128).hexdigest()
            altered += [name] * (found != expected["xxh3_128"])
        return altered

    @cached_property
    def checksum(self) -> str:
        return digest(self.index["files"], self.index["tasks"], self.index["splits"])

    @property
    def has_teacher(self) -> bool:
        return self.longest["teacher_encoding"] > 0

    @cached_property
    def class_names(self) -> list[str]:
        return [name for task in self.tasks for name in task.classes]

    @cached_property
    def task_of_class(self) -> Ints:
        return np.arange(len(self.tasks)).repeat([len(task.classes) for task in self.tasks])

    @cached_property
    def class_numbers(self) -> Ints:
        """Each class's number within its task."""
        return np.array([number for task in self.tasks for number in task.numbers], np.int64)

    @cached_property
    def source_files(self) -> list[str]:
        return json.loads((self.path / "sources.json").read_bytes())

    @cached_property
    def rejected(self) -> list[Rejected]:
        return [Rejected(*item) for item in json.loads((self.path / "rejected.json").read_bytes())]

    def class_rows(self, split: int) -> ClassRows:
        """Return the drawing order of a split, as it was worked out when the store was built."""
        sizes = self.cells["drawable"]
        cells = np.flatnonzero((self.cells["split"] == split) & (sizes > 0))
        start = sizes[self.cells["split"] < split].sum()
        rows = self.arrays["order"][start : start + sizes[cells].sum()]
        return ClassRows(
            rows, self.cells["class"][cells], sizes[cells], self.cells["originals"][cells]
        )

    def strings(self, column: str, rows: Ints) -> list[str]:
        values, offsets = self.arrays[column].data, self.arrays[f"{column}.offsets"]
        bounds = zip(offsets[rows].tolist(), offsets[rows + 1].tolist(), strict=True)
        return [str(values[start:stop], "utf-8") for start, stop in bounds]

    def texts(self, rows: Ints) -> list[str | tuple[str, str]]:
        both = zip(self.strings("text", rows), self.strings("text_pair", rows), strict=True)
        return [(text, pair) if pair else text for text, pair in both]

    def lengths(self, axis: str, rows: Ints) -> Ints:
        offsets = self.arrays[f"{axis}.offsets"]
        return offsets[rows + 1] - offsets[rows]

    def cell(self, number: int) -> Cell:
        split, task_number, label, taught = (
            self.cells[name][number] for name in ("split", "task", "class", "taught")
        )
        task = self.tasks[task_number]
        name = self.class_names[label] if label >= 0 else None
        return Cell(
            self.splits[split], task.teacher, task.language, name, task.form if taught else 0
        )

    def in_pieces(self, rows: Ints) -> list[Ints]:
        """Cut `rows` into pieces that are small enough to hold in memory."""
        stored = sum(file["bytes"] for file in self.index["files"].values())
        step = max(PIECE_BYTES * self.size // stored, 1)
        return [rows[start : start + step] for start in range(0, len(rows), step)]

    def part(self, rows: Ints) -> Part:
        """Return `rows` as they would enter another store."""
        starts, stops = runs(rows)
        columns: dict[str, Array | Ragged] = {}
        for column in self.columns:
            values = self.arrays[column.name]
            if column.axis is None:
                columns[column.name] = values[rows]
                continue
            offsets = self.arrays[offsets_name(column.axis)]
            pieces = [values[a:b] for a, b in zip(offsets[starts], offsets[stops], strict=True)]
            columns[column.name] = Ragged(np.concatenate(pieces), offsets[rows + 1] - offsets[rows])
        cells, columns["cell"] = np.unique(self.arrays["cell"][rows], return_inverse=True)
        return Part([self.cell(number) for number in cells], columns)

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (str(self.path), self.checksum)


def _reopen(path: str, checksum: str) -> Store:
    with suppress(DataError):
        if (store := Store(Path(path))).checksum == checksum:
            return store
    raise DataError(
        f"The store {path!r} was removed or replaced after this corpus was pickled. "
        "Load the data again, or keep a lasting copy with corpus.save."
    )
