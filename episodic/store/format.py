"""A store: mapped columns that make up a corpus. See docs/store.md."""

import json
import os
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from episodic.columns import LABELS, Array, Ragged
from episodic.rng import Ints, Words, digest, words
from episodic.schema.records import Cell, Rejected, place
from episodic.store.columnar import ALL, Rows, offsets_name
from episodic.store.copies import ids_with_originals
from episodic.store.mapped import INDEX, Mapped
from episodic.store.order import ClassRows
from episodic.store.parts import Part
from episodic.store.tasks import Task

PIECE_BYTES = 2**24


def is_store(path: Path) -> bool:
    return os.path.isfile(path / INDEX) and os.path.isfile(path / "order.npy")


def runs(rows: Ints) -> tuple[Ints, Ints]:
    """Return the starts and stops of the stretches of consecutive numbers in `rows`."""
    breaks = np.flatnonzero(np.diff(rows) != 1)
    return np.r_[rows[:1], rows[breaks + 1]], np.r_[rows[breaks], rows[-1:]] + 1


class Store(Mapped):
    """A built corpus on disk.

    Classes are numbered across tasks, in order of task and then of name. A cell is one class of
    one split; the unlabelled samples of a task have a cell whose class is -1.
    """

    def _read(self, index: dict[str, Any]) -> None:
        super()._read(index)
        self.splits: list[str] = index["splits"]
        self.tasks = [Task(**task) for task in index["tasks"]]
        self.cells: dict[str, Ints] = {
            name: np.array(values, np.int64) for name, values in index["cells"].items()
        }
        self.longest = index["longest"]
        self.constant = index["constant"]
        self.encoder: str = index["settings"]["encoder"]
        self.kind: str = index["kind"]
        self.notes: dict[str, Any] = index["notes"]
        self._joined: tuple[Store, Mapped] | None = None

    def with_columns(self, added: Mapped) -> "Store":
        """Return this store with further columns, which replace any of the same name."""
        both = object.__new__(Store)
        vars(both).update(vars(self))
        both._joined = self, added  # Holding the parts also holds their locks.
        both.encoder = digest(self.encoder, added.index["settings"])
        # What made them joins the settings, which `corpus.save` keeps and `Mix` compares.
        makers = {column.name: added.index["made_by"] for column in added.columns}
        settings = {**self.index["settings"], "encoder": both.encoder, **makers}
        both.index = {**self.index, "settings": settings}
        both.arrays = {**self.arrays, **added.arrays}
        both.columns = [c for c in self.columns if c.name not in added.arrays] + added.columns
        return both

    def __reduce__(self) -> tuple[Any, ...]:
        return (Store.with_columns, self._joined) if self._joined else super().__reduce__()

    def made_by(self, column: str) -> dict[str, Any] | None:
        """Return what made a column that `with_columns` added, if that was recorded."""
        return self.index["settings"].get(column)

    @property
    def has_texts(self) -> bool:
        return self.longest["text"] > 0

    @property
    def has_teacher(self) -> bool:
        return self.longest["teacher_encoding"] > 0

    @property
    def has_groups(self) -> bool:
        return not self.is_blank("group")

    @property
    def has_copies(self) -> bool:
        return not self.is_blank("augmented")

    def identities(self, rows: Rows = ALL) -> Words:
        """Return the hash of each sample's content, which equal samples share."""
        return self.arrays["identity"][rows]

    def groups(self, rows: Rows = ALL) -> Words:
        """Return the hash of each sample's group, or 0 if it has none."""
        return self.arrays["group"][rows]

    def is_copy(self, rows: Rows = ALL) -> Array:
        """Return whether each sample is an augmented copy."""
        return self.arrays["augmented"][rows]

    def classes_of(self, rows: Rows = ALL) -> Ints:
        """Return each sample's place in `class_names`, or -1 if it has no label."""
        return self.cells["class"].take(self.arrays["cell"][rows])

    def tasks_of(self, rows: Rows = ALL) -> Ints:
        """Return each sample's place in `tasks`."""
        return self.cells["task"].take(self.arrays["cell"][rows])

    def teacher_hashes(self, rows: Rows = ALL) -> Words:
        """Return the hash of each sample's `teacher_encoding`, or 0 if it has none."""
        return self.arrays["teacher_hash"][rows]

    def partly_taught_tasks(self) -> Ints:
        """Return the tasks in which some sample has no `teacher_encoding`."""
        return np.unique(self.cells["task"][self.cells["taught"] < self.cells["count"]])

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
        return json.loads(self.other_files["sources.json"].tobytes())

    @cached_property
    def linking_ids(self) -> Array:
        """The hash of each sample's id, or 0. An augmented copy has that of its original."""
        if not self.has_copies:
            return self.arrays["given_id"]
        return ids_with_originals(self.arrays, self.source_files)

    @cached_property
    def rejected(self) -> list[Rejected]:
        return [Rejected(*item) for item in json.loads(self.other_files["rejected.json"].tobytes())]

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

    def captions(self, rows: Ints) -> list[str]:
        """Return what shows each sample to a reader: its text, or else where it came from."""
        texts = (
            text if isinstance(text, str) else " [SEP] ".join(text) for text in self.texts(rows)
        )
        return [text or self.source_of(row) for text, row in zip(texts, rows.tolist(), strict=True)]

    def source_of(self, row: int) -> str:
        return place(self.source_files[self.arrays["file"][row]], int(self.arrays["line"][row]))

    def hashes(self, names: Collection[str], rows: Ints) -> Words:
        """Return a hash of each row's values in those of the columns `names` that there are."""
        mixed = np.zeros(len(rows), np.uint64)
        for column in (column for column in self.columns if column.name in names):
            values, starts, stops = self.arrays[column.name], rows, rows + 1
            if column.axis:
                offsets = self.arrays[offsets_name(column.axis)]
                starts, stops = offsets[starts], offsets[stops]
            bounds = zip(starts.tolist(), stops.tolist(), strict=True)
            own = (xxh3_64_intdigest(values[start:stop].tobytes()) for start, stop in bounds)
            mixed = words(np.fromiter(own, np.uint64, len(rows)), mixed)
        return mixed

    def target_hashes(self, rows: Ints) -> Words:
        """Return a hash of each row's targets other than its class, such as its transcript."""
        return self.hashes([LABELS], rows)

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
        stored = sum(array.nbytes for array in self.arrays.values())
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
