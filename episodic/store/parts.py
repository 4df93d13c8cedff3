"""The columns that a store keeps beside its encoder's, and samples on their way into one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from episodic._util.buffers import keep_freed_memory
from episodic.columns import Array, Axis, Column, Ragged
from episodic.encoders.contract import Encoder
from episodic.schema.records import Cell, Records, Rejected
from episodic.schema.survey import UnusedColumn
from episodic.store.teacher import summarise


def _strings(name: str) -> Column:
    return Column(name=name, dtype="uint8", axis=Axis(name=name))


# The column that holds each field that is stored as UTF-8.
STRING_COLUMNS = {
    "text": "text",
    "text_pair": "text_pair",
    "group": "group_name",
    "id": "id_name",
    "path": "path",
}
ALWAYS_STORED = (
    Column(name="cell", dtype="int32"),
    Column(name="identity", dtype="uint64"),
)
# A store leaves out those of these that hold nothing but their `fill`.
OPTIONAL = (
    Column(name="file", dtype="int32"),
    Column(name="line", dtype="int64"),
    Column(name="reading", dtype="int32"),
    Column(name="augmented", dtype="bool"),
    *map(_strings, STRING_COLUMNS.values()),
    Column(name="group", dtype="uint64"),
    Column(name="given_id", dtype="uint64"),
    Column(name="teacher_encoding", dtype="float32", axis=Axis(name="teacher_encoding")),
    Column(name="teacher_hash", dtype="uint64"),
    Column(name="teacher_kind", dtype="int8"),
    Column(name="teacher_choice", dtype="int32", fill=-1),
)
OPTIONAL_NAMES = {column.name for column in OPTIONAL}
_HASH_COLUMNS = {"group": "group", "id": "given_id"}
_NUMBER_COLUMNS = {
    "cell": int,
    "identity": np.uint64,
    "file": int,
    "line": int,
    "reading": int,
    "augmented": bool,
}


def kept_column(number: int) -> Column:
    """Return the column that holds, as JSON, the user's column at this place in `keep=`."""
    return _strings(f"kept_{number}")


@dataclass
class Part:
    """Consecutive samples.

    Attributes:
        cells: What the `cell` column counts within.
        columns: The values of each column. Optional ones may be missing, and are then blank.
        readings: What the numbers in the `reading` column stand for.
        unused, beside_half: As in `Records`.
    """

    cells: list[Cell]
    columns: dict[str, Array | Ragged]
    readings: dict[int, dict[str, Any]] = field(default_factory=dict)
    rejected: list[tuple[int, Rejected]] = field(default_factory=list)
    unused: dict[str, UnusedColumn] = field(default_factory=dict)
    beside_half: set[str] = field(default_factory=set)


def hashes(items: list[bytes]) -> Array:
    """Return a hash of each item, and 0 for an empty one."""
    return np.array([xxh3_64_intdigest(item) if item else 0 for item in items], np.uint64)


def make_parts(
    read: Callable[[], Iterable[Records]], encoder: Encoder, on_error: str
) -> list[Part]:
    """Read and encode one chunk. This is the work that executors share out."""
    keep_freed_memory()
    return [_part(records, encoder, on_error) for records in read()]


def _part(records: Records, encoder: Encoder, on_error: str) -> Part:
    if not records or (records.rejected and on_error == "raise"):
        return Part([], {}, rejected=records.rejected)
    present = set[str]().union(*records.items)
    columns: dict[str, Array | Ragged] = {
        name: np.array(records.values(name), dtype)
        for name, dtype in _NUMBER_COLUMNS.items()
        if name in present
    }
    for name, column in STRING_COLUMNS.items():
        if name in present:
            strings = [value.encode() if value else b"" for value in records.values(name)]
            columns[column] = Ragged.of_bytes(strings)
            if name in _HASH_COLUMNS:
                columns[_HASH_COLUMNS[name]] = hashes(strings)
    for number in range(len(records.schema.keep)):
        strings = [kept[number] for kept in records.values("kept")]
        columns[kept_column(number).name] = Ragged.of_bytes(strings)
    if "teacher_encoding" in present:
        vectors = [numbers for numbers, _ in records.values("teacher_encoding")]
        columns["teacher_encoding"] = encodings = Ragged.of_bytes(vectors, "float32")
        columns["teacher_kind"], columns["teacher_choice"] = summarise(encodings)
        columns["teacher_hash"] = hashes(vectors)
    encoded = encoder.encode(records)
    return Part(
        records.cells,
        {**columns, **encoded},
        records.readings,
        records.rejected,
        records.unused,
        records.beside_half,
    )
