"""The columns that every store has, and a stretch of samples on its way into one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
from xxhash import xxh3_64_intdigest

from episodic._util.buffers import keep_freed_memory
from episodic.columns import Array, Axis, Column, Ragged
from episodic.encoders.contract import Encoder
from episodic.schema.records import Cell, Records, Rejected
from episodic.store.teacher import summarise

BOOKKEEPING = (
    Column(name="cell", dtype="int32"),
    Column(name="identity", dtype="uint64"),
    Column(name="augmented", dtype="bool"),
    Column(name="file", dtype="int32"),
    Column(name="line", dtype="int64"),
    Column(name="text", dtype="uint8", axis=Axis(name="text")),
    Column(name="text_pair", dtype="uint8", axis=Axis(name="text_pair")),
    Column(name="group_name", dtype="uint8", axis=Axis(name="group_name")),
    Column(name="group", dtype="uint64"),
    Column(name="given_id", dtype="uint64"),
    Column(name="teacher_encoding", dtype="float32", axis=Axis(name="teacher_encoding")),
    Column(name="teacher_hash", dtype="uint64"),
    Column(name="teacher_kind", dtype="int8"),
    Column(name="teacher_choice", dtype="int32"),
)


@dataclass
class Part:
    """Consecutive samples. The `cell` column counts within `cells`."""

    cells: list[Cell]
    columns: dict[str, Array | Ragged]
    rejected: list[tuple[int, Rejected]] = field(default_factory=list)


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
        return Part([], {}, records.rejected)
    groups = [group.encode() for group in records.values("group")]
    vectors = records.values("vector")
    encodings = Ragged.of_bytes(vectors, "float32")
    kinds, choices = summarise(encodings)
    columns: dict[str, Array | Ragged] = {
        "cell": np.array(records.values("cell")),
        "identity": np.array(records.values("identity"), np.uint64),
        "augmented": np.array(records.values("augmented")),
        "file": np.array(records.values("file")),
        "line": np.array(records.values("line")),
        "text": Ragged.of_bytes([text.encode() for text in records.values("text")]),
        "text_pair": Ragged.of_bytes([(p or "").encode() for p in records.values("text_pair")]),
        "group_name": Ragged.of_bytes(groups),
        "group": hashes(groups),
        "given_id": hashes([given.encode() for given in records.values("id")]),
        "teacher_encoding": encodings,
        "teacher_hash": hashes(vectors),
        "teacher_kind": kinds,
        "teacher_choice": choices,
    }
    return Part(records.cells, {**columns, **encoder.encode(records)}, records.rejected)
