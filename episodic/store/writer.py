"""Write a store from a stream of parts, holding only a few numbers per sample in memory."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np

from episodic.columns import Array, Axis, Column, Ragged
from episodic.errors import EpisodicError
from episodic.rng import Ints
from episodic.schema.names import split_order, task_name
from episodic.schema.records import Cell, Rejected
from episodic.store.column_writer import ColumnWriter, sealed
from episodic.store.columnar import offsets_name
from episodic.store.format import runs
from episodic.store.mapped import INDEX, index_bytes
from episodic.store.order import arrange
from episodic.store.parts import OPTIONAL_NAMES, Part
from episodic.store.tasks import Task


class Writer:
    """Appends parts to the columns in an empty `folder`, then completes it as a store.

    Attributes:
        size: How many samples have been appended.
        readings: How they were read, by the numbers in their `reading` column.
    """

    def __init__(self, folder: Path, columns: Sequence[Column]) -> None:
        names = [column.name for column in columns]
        if len(set(names)) < len(names):
            raise EpisodicError(f"The encoder's columns need names of their own among {names}.")
        self._folder = folder
        self._declared = {column.name: column for column in columns}
        self._cells: dict[Cell, int] = {}
        self._unlabelled: set[Cell] = set()
        self._varied: set[str] = set()
        self._files: dict[str, dict[str, Any]] = {}
        # An optional column is begun only when a sample has something for it.
        self._writers: dict[str, ColumnWriter] = {}
        self._lengths: dict[Axis, ColumnWriter] = {}
        self.size = 0
        self.readings: dict[int, dict[str, Any]] = {}

    @property
    def cells(self) -> list[Cell]:
        return [c._replace(label=None) if c in self._unlabelled else c for c in self._cells]

    def remove_labels(self, cells: Iterable[Cell]) -> None:
        self._unlabelled.update(cells)

    def append(self, part: Part) -> None:
        if not part.cells:
            return
        self.readings |= part.readings
        numbers = np.array([self._cells.setdefault(cell, len(self._cells)) for cell in part.cells])
        cells = numbers[part.columns["cell"]]
        lengths: dict[Axis, Array] = {}
        for name, column in self._declared.items():
            values = cells if name == "cell" else part.columns.get(name)
            if name in OPTIONAL_NAMES and (values is None or not _has_content(column, values)):
                if name not in self._writers:
                    continue
                values = _blank(column, len(cells))
            count = len(cells)
            if column.axis and isinstance(values, Ragged):
                count = lengths.setdefault(column.axis, values.lengths).sum()
                values = values.values if len(values.lengths) == len(cells) else values.values[:0]
            if not isinstance(values, np.ndarray) or values.shape != (count, *column.shape):
                raise EpisodicError(f"The encoder's values for {name!r} do not fit {column}.")
            if name not in self._writers:
                self._begin(column)
            if name not in self._varied and (
                name in OPTIONAL_NAMES or (values != column.fill).any()
            ):
                self._varied.add(name)
            self._writers[name].append(values)
        for axis, axis_lengths in lengths.items():
            self._lengths[axis].append(axis_lengths)
        self.size += len(cells)

    def _begin(self, column: Column) -> None:
        """Start a column's file, in which the samples so far are blank."""
        writer = ColumnWriter(self._folder / f"{column.name}.npy", column.dtype, column.shape)
        self._writers[column.name] = writer
        if column.axis is None:
            writer.append(np.full((self.size, *column.shape), column.fill, column.dtype))
        elif column.axis not in self._lengths:
            lengths = ColumnWriter(self._folder / f"{offsets_name(column.axis)}.npy", "int64")
            lengths.append(np.zeros(self.size, np.int64))
            self._lengths[column.axis] = lengths

    def appended(self, name: str) -> Array:
        """Return what was appended to a column that has one value per sample."""
        if name in self._writers:
            return self._writers[name].read()
        return np.full(self.size, self._declared[name].fill, self._declared[name].dtype)

    def discard(self, name: str) -> None:
        """Leave out one of the optional columns after all."""
        self._writers.pop(name).path.unlink()
        if axis := self._declared[name].axis:
            self._lengths.pop(axis).path.unlink()

    def finish(
        self,
        *,
        kept: Ints,
        tasks: list[Task],
        metadata: Mapping[str, object],
        sources: list[str],
        stamps: Array,
        rejected: Iterable[Rejected],
    ) -> None:
        """Write the store, with the rows `kept` of those appended."""
        splits, cells = self._write_cells(kept, tasks)
        in_order = dict.fromkeys(self.appended("reading")[kept].tolist())
        columns = [column for name, column in self._declared.items() if name in self._writers]
        starts, stops = runs(kept)
        longest = {}
        for axis in sorted(self._lengths, key=offsets_name):
            lengths = self._lengths[axis].read()
            bounds = np.r_[0, lengths.cumsum()]
            # Filler on the padded side lets the gather read a full-width window at any sample.
            longest[axis.name] = slack = int(lengths[kept].max())
            before, after = (slack, 0) if axis.pad_left else (0, slack)
            self._write_array(offsets_name(axis), np.r_[before, lengths[kept]].cumsum())
            for column in columns:
                if column.axis == axis:
                    own = self._writers[column.name]
                    own.keep(bounds[starts], bounds[stops], before, after, column.fill)
        for column in columns:
            if column.name != "cell":
                if column.axis is None:
                    self._writers[column.name].keep(starts, stops)
                self._files[f"{column.name}.npy"] = self._writers[column.name].finish()
        self._write_array("source_stamps", stamps)
        # The standard library's JSON can hold file names that are not valid Unicode.
        self._write("sources.json", json.dumps(sources).encode())
        self._write("rejected.json", json.dumps([astuple(item) for item in rejected]).encode())
        index = {
            **metadata,
            "samples": len(kept),
            "splits": splits,
            "tasks": tasks,
            "cells": cells,
            "columns": columns,
            "constant": [column.name for column in columns if column.name not in self._varied],
            "longest": longest,
            "readings": {str(n): self.readings[n] for n in in_order if n in self.readings},
            "files": self._files,
        }
        self._write(INDEX, index_bytes(index))

    def _write_cells(self, kept: Ints, tasks: list[Task]) -> tuple[list[str], dict[str, Array]]:
        """Number the cells in order of split, task and class, and write the drawing order."""
        of_row = self.appended("cell")[kept]
        counts = np.bincount(of_row, minlength=len(self._cells))
        used = [cell for cell, count in zip(self.cells, counts.tolist(), strict=True) if count]
        splits = sorted({cell.split for cell in used}, key=split_order)
        split_numbers = {name: number for number, name in enumerate(splits)}
        task_numbers = {task.name: number for number, task in enumerate(tasks)}
        named = [(number, name) for number, task in enumerate(tasks) for name in task.classes]
        class_numbers: dict[object, int] = {pair: number for number, pair in enumerate(named)}

        places = []
        for cell in used:
            task = task_numbers[task_name(*cell.task_parts)]
            places.append(
                (split_numbers[cell.split], task, class_numbers.get((task, cell.label), -1))
            )
        table, renumbered = np.unique(places, axis=0, return_inverse=True)
        renumbered = renumbered.ravel()
        of_row = renumbered.astype(np.int32)[(counts > 0).cumsum() - 1][of_row]
        self._write_array("cell", of_row)

        cells = dict(zip(("split", "task", "class"), table.T.copy(), strict=True))
        cells["count"] = np.bincount(of_row)
        has_vector = self.appended("teacher_kind")[kept] > 0
        cells["taught"] = np.bincount(of_row[has_vector], minlength=len(table))
        cells["drawable"], cells["originals"] = np.zeros((2, len(table)), np.int64)

        columns = {"cell": of_row}
        for name in ("identity", "augmented", "group", "teacher_hash"):
            columns[name] = self.appended(name)[kept]
        task_of_class = np.array([task for task, _ in named], np.int64)
        orders = []
        for split in range(len(splits)):
            here = cells["split"] == split
            order = arrange(columns, np.flatnonzero(here[of_row]), cells["class"], task_of_class)
            drawable = here & np.isin(cells["class"], order.classes)
            cells["drawable"][drawable], cells["originals"][drawable] = order.sizes, order.originals
            orders.append(order.rows)
        self._write_array("order", np.concatenate(orders))
        return splits, cells

    def _write_array(self, name: str, values: Array) -> None:
        column = ColumnWriter(self._folder / f"{name}.npy", values.dtype.name, values.shape[1:])
        column.append(values)
        self._files[column.path.name] = column.finish()

    def _write(self, name: str, content: bytes) -> None:
        (self._folder / name).write_bytes(content)
        self._files[name] = sealed(self._folder / name)


def _has_content(column: Column, values: Array | Ragged) -> bool:
    # By length, since a teacher's vector of zeros is still a vector.
    if isinstance(values, Ragged):
        return len(values.values) > 0
    return bool((values != column.fill).any())


def _blank(column: Column, count: int) -> Array | Ragged:
    if column.axis:
        return Ragged(np.zeros(0, column.dtype), np.zeros(count, np.int64))
    return np.full(count, column.fill, column.dtype)
