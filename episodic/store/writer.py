"""Write a store from a stream of parts, holding only a few numbers per sample in memory."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.lib.format import write_array_header_1_0

from episodic.columns import Array, Axis, Column, Ragged
from episodic.errors import EpisodicError
from episodic.names import split_order, task_name
from episodic.readers.records import Cell, Rejected
from episodic.rng import Ints
from episodic.store.format import offsets_name, runs
from episodic.store.mapped import INDEX, index_bytes
from episodic.store.order import arrange
from episodic.store.parts import Part
from episodic.store.tasks import Task

COPY_BYTES = 2**22


class Writer:
    """Appends parts to draft files in an empty `folder`, then turns those into a store."""

    def __init__(self, folder: Path, columns: Sequence[Column]) -> None:
        names = [column.name for column in columns]
        if len(set(names)) < len(names):
            raise EpisodicError(f"The encoder's columns need names of their own among {names}.")
        self._folder = folder
        self._columns = {column.name: column for column in columns}
        self._axes = {column.axis for column in columns if column.axis}
        self._cells: dict[Cell, int] = {}
        self._varied: set[str] = set()
        self._files: dict[str, dict[str, Any]] = {}
        self.size = 0

    @property
    def cells(self) -> list[Cell]:
        return list(self._cells)

    def append(self, part: Part) -> None:
        if not part.cells:
            return
        numbers = np.array([self._cells.setdefault(cell, len(self._cells)) for cell in part.cells])
        cells = numbers[part.columns["cell"]]
        lengths: dict[Axis, Array] = {}
        for name, column in self._columns.items():
            values, count = cells if name == "cell" else part.columns[name], len(cells)
            if column.axis and isinstance(values, Ragged):
                count = lengths.setdefault(column.axis, values.lengths).sum()
                values = values.values if len(values.lengths) == len(cells) else values.values[:0]
            if not isinstance(values, np.ndarray) or values.shape != (count, *column.shape):
                raise EpisodicError(f"The encoder's values for {name!r} do not fit {column}.")
            if name not in self._varied and (values != column.fill).any():
                self._varied.add(name)
            self._add_to_draft(name, np.ascontiguousarray(values, column.dtype))
        for axis, axis_lengths in lengths.items():
            self._add_to_draft(offsets_name(axis), np.ascontiguousarray(axis_lengths, np.int64))
        self.size += len(cells)

    def draft(self, name: str) -> Array:
        """Return what was appended to a column that has one value per sample."""
        return np.fromfile(self._draft_path(name), self._columns[name].dtype)

    def finish(
        self,
        *,
        kept: Ints,
        tasks: list[Task],
        about: Mapping[str, object],
        sources: list[str],
        stamps: Array,
        rejected: Iterable[Rejected],
    ) -> None:
        """Write the store, with the rows `kept` of those appended."""
        splits, cells = self._write_cells(kept, tasks)
        starts, stops = runs(kept)
        longest = {}
        for axis in sorted(self._axes, key=offsets_name):
            lengths = np.fromfile(self._draft_path(offsets_name(axis)), np.int64)
            bounds = np.r_[0, lengths.cumsum()]
            # Filler at both ends lets the gather read a full-width window at any sample.
            longest[axis.name] = slack = int(lengths[kept].max())
            self._write_array(offsets_name(axis), np.r_[slack, lengths[kept]].cumsum())
            for column in self._columns.values():
                if column.axis == axis:
                    self._copy_draft(column, bounds[starts], bounds[stops], slack)
            self._draft_path(offsets_name(axis)).unlink()
        for column in self._columns.values():
            if column.axis is None and column.name != "cell":
                self._copy_draft(column, starts, stops, 0)
        self._write_array("source_stamps", stamps)
        # The standard library's JSON can hold file names that are not valid Unicode.
        self._write("sources.json", [json.dumps(sources).encode()])
        self._write("rejected.json", [json.dumps([astuple(item) for item in rejected]).encode()])
        index = {
            **about,
            "samples": len(kept),
            "splits": splits,
            "tasks": tasks,
            "cells": cells,
            "columns": list(self._columns.values()),
            "constant": [name for name in self._columns if name not in self._varied],
            "longest": longest,
            "files": self._files,
        }
        self._write(INDEX, [index_bytes(index)])

    def _write_cells(self, kept: Ints, tasks: list[Task]) -> tuple[list[str], dict[str, Array]]:
        """Number the cells in order of split, task and class, and write the drawing order."""
        of_row = self.draft("cell")[kept]
        self._draft_path("cell").unlink()
        counts = np.bincount(of_row, minlength=len(self._cells))
        used = [cell for cell, count in zip(self._cells, counts.tolist(), strict=True) if count]
        splits = sorted({cell.split for cell in used}, key=split_order)
        split_numbers = {name: number for number, name in enumerate(splits)}
        task_numbers = {task.name: number for number, task in enumerate(tasks)}
        named = [(number, name) for number, task in enumerate(tasks) for name in task.classes]
        class_numbers: dict[object, int] = {pair: number for number, pair in enumerate(named)}

        places = []
        for cell in used:
            task = task_numbers[task_name(cell.teacher, cell.language)]
            places.append(
                (split_numbers[cell.split], task, class_numbers.get((task, cell.label), -1))
            )
        table, renumbered = np.unique(places, axis=0, return_inverse=True)
        renumbered = renumbered.ravel()
        of_row = renumbered.astype(np.int32)[(counts > 0).cumsum() - 1][of_row]
        self._write_array("cell", of_row)

        cells = dict(zip(("split", "task", "class"), table.T.copy(), strict=True))
        cells["count"] = np.bincount(of_row)
        has_vector = self.draft("teacher_kind")[kept] > 0
        cells["taught"] = np.bincount(of_row[has_vector], minlength=len(table))
        cells["drawable"], cells["originals"] = np.zeros((2, len(table)), np.int64)

        columns = {"cell": of_row}
        for name in ("identity", "augmented", "group", "teacher_hash"):
            columns[name] = self.draft(name)[kept]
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

    def _draft_path(self, name: str) -> Path:
        return self._folder / f"{name}.draft"

    def _add_to_draft(self, name: str, values: Array) -> None:
        with open(f"{self._folder}/{name}.draft", "ab") as stream:
            stream.write(values.data)

    def _copy_draft(self, column: Column, starts: Ints, stops: Ints, slack: int) -> None:
        filler = np.full((slack, *column.shape), column.fill, column.dtype)
        item = filler.itemsize * int(np.prod(column.shape))
        path = self._draft_path(column.name)

        def pieces() -> Iterator[bytes]:
            with path.open("rb") as stream:
                for start, stop in zip(starts * item, stops * item, strict=True):
                    stream.seek(start)
                    for position in range(start, stop, COPY_BYTES):
                        yield stream.read(min(COPY_BYTES, stop - position))

        shape = (int((stops - starts).sum()) + 2 * slack, *column.shape)
        head = [_header(filler.dtype, shape), filler.tobytes()]
        self._write(f"{column.name}.npy", chain(head, pieces(), [filler.tobytes()]))
        path.unlink()

    def _write_array(self, name: str, values: Array) -> None:
        self._write(f"{name}.npy", [_header(values.dtype, values.shape), values.tobytes()])

    def _write(self, name: str, pieces: Iterable[bytes]) -> None:
        checksum = xxhash.xxh3_128()
        with (self._folder / name).open("wb") as stream:
            for piece in pieces:
                checksum.update(piece)
                stream.write(piece)
            stream.flush()
            os.fsync(stream.fileno())
            self._files[name] = {"bytes": stream.tell(), "xxh3_128": checksum.hexdigest()}


def _header(dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    header = BytesIO()
    write_array_header_1_0(header, {"descr": dtype.str, "fortran_order": False, "shape": shape})
    return header.getvalue()
