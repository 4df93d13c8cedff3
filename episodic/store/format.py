"""A store: mapped columns that make up a corpus. See docs/store.md."""

import json
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from xxhash import xxh3_64_intdigest

from episodic.columns import LABELS, Array, Ragged
from episodic.rng import Ints, Words, digest, words
from episodic.schema.reading import Reading
from episodic.schema.records import Cell, Records, Rejected, place
from episodic.store.added_columns import AddedColumns
from episodic.store.cells import CellTable, Tally
from episodic.store.columnar import ALL, Rows, offsets_name
from episodic.store.copies import ids_with_originals
from episodic.store.mapped import INDEX, Mapped
from episodic.store.order import ClassRows, arrange
from episodic.store.parts import OPTIONAL, OPTIONAL_NAMES, Part, kept_column
from episodic.store.tasks import Task

PIECE_BYTES = 2**24


def is_store(path: Path) -> bool:
    return os.path.isfile(path / INDEX) and os.path.isfile(path / "order.npy")


def runs(rows: Ints) -> tuple[Ints, Ints]:
    """Return the starts and stops of the stretches of consecutive numbers in `rows`."""
    breaks = np.flatnonzero(np.diff(rows) != 1)
    return np.r_[rows[:1], rows[breaks + 1]], np.r_[rows[breaks], rows[-1:]] + 1


class Store(Mapped):
    """A built corpus on disk. Other packages read it only through its public members.

    Attributes:
        splits: The splits that it was built with.
        tasks: Its tasks, in order of name. Classes are numbered across them, in that order.
        kind: What its samples are: `"text"`, `"images"`, `"audio"` or `"features"`.
        kept: The names of the user's own columns that it holds.
        unused_files: The first files that were not read, and how many there are.
        settings: What it was built with.
        notes: What the encoder recorded, such as the `sample_rate` of sound.
        training: Whether a split is for training, where its name does not say.
        one_hot_is_gold: Whether one-hot vectors among logits are labels, in every split.
        reread: Reads its data again with some columns kept. `load` sets it if any are unused.
    """

    reread: Callable[[Sequence[str]], Iterator[Records]] | None = None

    def _read(self, index: dict[str, Any]) -> None:
        super()._read(index)
        self.splits: list[str] = index["splits"]
        self.tasks = [Task(**task) for task in index["tasks"]]
        self._cells = CellTable.from_index(index["cells"])
        self._longest = dict(index["longest"])
        self._constant = index["constant"]
        self._add_blank_columns()
        self._readings = {int(number): own for number, own in index.get("readings", {}).items()}
        self.kept: list[str] = index.get("kept", [])
        self.unused_files: dict[str, Any] = index.get("unused_files", {"names": [], "count": 0})
        self.settings: dict[str, Any] = index["settings"]
        self.kind: str = index["kind"]
        self.notes: dict[str, Any] = index["notes"]
        self.training: dict[str, bool | None] = index.get("training", {})
        self.one_hot_is_gold = bool(index.get("one_hot_is_gold"))
        self._joined: tuple[Store, AddedColumns] | None = None

    def _add_blank_columns(self) -> None:
        """Stand in for the optional columns that are not on disk. This takes no memory."""
        stored = [column for column in self.columns if column.name not in OPTIONAL_NAMES]
        self.columns = [*OPTIONAL, *stored]
        for column in OPTIONAL:
            if column.name in self._arrays:
                continue
            self._constant = [*self._constant, column.name]
            count = 0 if column.axis else self.size
            self._arrays[column.name] = np.broadcast_to(np.array(column.fill, column.dtype), count)
            if column.axis:
                self._longest[column.axis.name] = 0
                self._arrays[offsets_name(column.axis)] = np.broadcast_to(0, self.size + 1)

    def with_columns(self, added: AddedColumns) -> "Store":
        """Return this store with further columns, which replace any of the same name."""
        both = object.__new__(Store)
        vars(both).update(vars(self))
        both._joined = self, added  # Holding the parts also holds their locks.
        # What made them joins the settings, which `corpus.save` keeps and `Mix` compares.
        makers = {column.name: added.made_by for column in added.columns}
        both.settings = {**self.settings, "encoder": digest(self.encoder, added.encoder), **makers}
        both._arrays = self._arrays | {c.name: added.values(c.name) for c in added.columns}
        both.columns = [c for c in self.columns if not added.has_column(c.name)] + added.columns
        return both

    def __reduce__(self) -> tuple[Any, ...]:
        return (Store.with_columns, self._joined) if self._joined else super().__reduce__()

    @property
    def encoder(self) -> str:
        """The fingerprint of the encoder, and of whatever added columns since."""
        return self.settings["encoder"]

    def made_by(self, column: str) -> dict[str, Any] | None:
        """Return what made a column that `with_columns` added, if that was recorded."""
        return self.settings.get(column)

    @property
    def has_texts(self) -> bool:
        return self._longest["text"] > 0

    @property
    def has_teacher(self) -> bool:
        return self._longest["teacher_encoding"] > 0

    @property
    def has_groups(self) -> bool:
        return not self.is_blank("group")

    @property
    def has_copies(self) -> bool:
        return not self.is_blank("augmented")

    @property
    def has_ids(self) -> bool:
        return not self.is_blank("given_id")

    def identities(self, rows: Rows = ALL) -> Words:
        """Return the hash of each sample's content, which equal samples share."""
        return self._arrays["identity"][rows]

    def groups(self, rows: Rows = ALL) -> Words:
        """Return the hash of each sample's group, or 0 if it has none."""
        return self._arrays["group"][rows]

    def given_ids(self, rows: Rows = ALL) -> Words:
        """Return the hash of each sample's `id` field, or 0 if it has none."""
        return self._arrays["given_id"][rows]

    def is_copy(self, rows: Rows = ALL) -> Array:
        """Return whether each sample is an augmented copy."""
        return self._arrays["augmented"][rows]

    def classes_of(self, rows: Rows = ALL) -> Ints:
        """Return each sample's place in `class_names`, or -1 if it has no label."""
        return self._cells.classes[self._arrays["cell"][rows]]

    def tasks_of(self, rows: Rows = ALL) -> Ints:
        """Return each sample's place in `tasks`."""
        return self._cells.tasks[self._arrays["cell"][rows]]

    def splits_of(self, rows: Rows = ALL) -> Array:
        """Return each sample's place in `splits`."""
        return self._cells.splits.astype(np.int32)[self._arrays["cell"][rows]]

    def teacher_kinds(self, rows: Rows = ALL) -> Array:
        """Return the `Kind` of each sample's `teacher_encoding`."""
        return self._arrays["teacher_kind"][rows]

    def teacher_choices(self, rows: Rows = ALL) -> Array:
        """Return the teacher's best column for each sample, or -1 if it has no vector."""
        return self._arrays["teacher_choice"][rows]

    def teacher_hashes(self, rows: Rows = ALL) -> Words:
        """Return the hash of each sample's `teacher_encoding`, or 0 if it has none."""
        return self._arrays["teacher_hash"][rows]

    def partly_taught_tasks(self) -> Ints:
        """Return the tasks in which some sample has no `teacher_encoding`."""
        return np.unique(self._cells.tasks[self._cells.taught < self._cells.counts])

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
        return json.loads(self._other_files["sources.json"].tobytes())

    @cached_property
    def linking_ids(self) -> Array:
        """The hash of each sample's id, or 0. An augmented copy has that of its original."""
        if not self.has_copies:
            return self.given_ids()
        return ids_with_originals(self._arrays, self.source_files)

    @cached_property
    def rejected(self) -> list[Rejected]:
        return [
            Rejected(*item) for item in json.loads(self._other_files["rejected.json"].tobytes())
        ]

    def tally(self, rows: Ints) -> Tally:
        counts = np.bincount(self._arrays["cell"][rows], minlength=len(self._cells.counts))
        return self._cells.tally(counts)

    def stored_tally(self, split: int | None) -> Tally:
        """Return the tally of a split, or of all, without reading a column."""
        cells = self._cells
        if split is None:
            return cells.tally(cells.counts)
        return cells.tally(np.where(cells.splits == split, cells.counts, 0))

    def class_rows(self, rows: Ints) -> ClassRows:
        """Return the labelled `rows` in drawing order."""
        return arrange(self._arrays, rows, self._cells.classes, self.task_of_class)

    def stored_class_rows(self, split: int) -> ClassRows:
        """Return the drawing order of a split, as it was worked out when the store was built."""
        return self._cells.class_rows(split, self._arrays["order"])

    def strings(self, column: str, rows: Ints) -> list[str]:
        values, offsets = self._arrays[column].data, self.offsets(column)
        bounds = zip(offsets[rows].tolist(), offsets[rows + 1].tolist(), strict=True)
        return [str(values[start:stop], "utf-8") for start, stop in bounds]

    def texts(self, rows: Ints) -> list[str | tuple[str, str]]:
        both = zip(self.strings("text", rows), self.strings("text_pair", rows), strict=True)
        return [(text, pair) if pair else text for text, pair in both]

    def ids(self, rows: Ints) -> list[str | None]:
        """Return each sample's `id` field. Format 1 has only its hash, which then stands in."""
        both = zip(self.strings("id_name", rows), self.given_ids(rows).tolist(), strict=True)
        return [name or (f"{hashed:016x}" if hashed else None) for name, hashed in both]

    def files(self, rows: Ints) -> list[str]:
        """Return the file that each sample came from."""
        both = zip(self.strings("path", rows), self._arrays["file"][rows].tolist(), strict=True)
        return [path or self.source_files[number] for path, number in both]

    def kept_values(self, name: str, rows: Ints) -> list[Any]:
        strings = self.strings(kept_column(self.kept.index(name)).name, rows)
        return [orjson.loads(string) if string else None for string in strings]

    @property
    def reading(self) -> Reading:
        unused = self.unused_files
        return Reading.joined(self._readings.values(), unused["names"], unused["count"])

    def captions(self, rows: Ints) -> list[str]:
        """Return what shows each sample to a reader: its text, or its file and any transcript."""
        texts = [own if isinstance(own, str) else " [SEP] ".join(own) for own in self.texts(rows)]
        if self.kind == "text":
            return texts
        pairs = zip(map(self.source_of, rows.tolist()), texts, strict=True)
        return [f"{source}: {text}" if text else source for source, text in pairs]

    def source_of(self, row: int) -> str:
        return place(self.source_files[self._arrays["file"][row]], int(self._arrays["line"][row]))

    def hashes(self, names: Collection[str], rows: Ints) -> Words:
        """Return a hash of each row's values in the named columns. Absent ones are passed over."""
        mixed = np.zeros(len(rows), np.uint64)
        for column in self.columns:
            if column.name not in names:
                continue
            values, starts, stops = self._arrays[column.name], rows, rows + 1
            if column.axis:
                offsets = self.offsets(column.axis.name)
                starts, stops = offsets[starts], offsets[stops]
            bounds = zip(starts.tolist(), stops.tolist(), strict=True)
            own = (xxh3_64_intdigest(values[start:stop].tobytes()) for start, stop in bounds)
            mixed = words(np.fromiter(own, np.uint64, len(rows)), mixed)
        return mixed

    def target_hashes(self, rows: Ints) -> Words:
        """Return a hash of each row's targets other than its class, such as its transcript."""
        return self.hashes([LABELS], rows)

    def in_pieces(self, rows: Ints) -> list[Ints]:
        """Cut `rows` into pieces that are small enough to hold in memory."""
        stored = sum(array.nbytes for array in self._arrays.values())
        step = max(PIECE_BYTES * self.size // stored, 1)
        return [rows[start : start + step] for start in range(0, len(rows), step)]

    def read(self, name: str, rows: Ints) -> Array | Ragged:
        """Return a copy of what `rows` have in a column, without filler."""
        values = self._arrays[name]
        axis = next(column.axis for column in self.columns if column.name == name)
        if axis is None:
            return values[rows]
        offsets = self.offsets(axis.name)
        starts, stops = runs(rows)
        pieces = [values[a:b] for a, b in zip(offsets[starts], offsets[stops], strict=True)]
        return Ragged(np.concatenate(pieces), self.lengths(axis.name, rows))

    def part(self, rows: Ints) -> Part:
        """Return `rows` as they would enter another store."""
        columns = {column.name: self.read(column.name, rows) for column in self.columns}
        cells, columns["cell"] = np.unique(self._arrays["cell"][rows], return_inverse=True)
        return Part([self._cell(number) for number in cells], columns, self._readings)

    def _cell(self, number: int) -> Cell:
        cells = self._cells
        task, label = self.tasks[int(cells.tasks[number])], cells.classes[number]
        name = self.class_names[label] if label >= 0 else None
        form = task.form if cells.taught[number] else 0
        return Cell(self.splits[cells.splits[number]], *task.parts, name, form)
