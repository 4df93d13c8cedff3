"""Read a manifest: a table with a row for each image, clip or file of features."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from episodic.errors import DataError, counted, listed
from episodic.readers.contract import File
from episodic.readers.discovery.layout import Layout
from episodic.readers.discovery.listed_files import Entry
from episodic.readers.discovery.walk import STATUS, status_at
from episodic.readers.formats import READERS, kind_of
from episodic.readers.tables.delimited import table_in
from episodic.readers.tables.headers import Unreadable
from episodic.schema.fields import Chosen, folded
from episodic.schema.media import SPEAKER

ENDINGS = (".csv", ".tsv")
PATH_COLUMNS = ("file_path", "file_name", "path", "file")
# From a column's folded name to our field.
FIELDS = {
    **dict.fromkeys(map(folded, PATH_COLUMNS), "path"),
    **dict.fromkeys(("label", "labels", "class", "category"), "label"),
    **dict.fromkeys(("group", "speaker", "speakerid", "recording"), "group"),
    **dict.fromkeys(("text", "transcript", "transcription", "sentence"), "text"),
    **{name: name for name in ("split", "language", "length", "score", "start", "end")},
}
PEEK_BYTES = 2**14

_NUMBERS = re.compile(r"[0-9]{1,9}(_[0-9]{1,9})*")
_MEDIA = "|".join(re.escape(e) for kind, own in READERS.items() if kind != "text" for e in own)
_MEDIA_NAME = re.compile(rf"\w({_MEDIA})\s*([\"',;|\t]|$)", re.IGNORECASE | re.MULTILINE)


def names_media(path: Path, encoding: str) -> bool:
    """Return whether the start of a file has names of images, clips or features."""
    with suppress(OSError, UnicodeError), path.open(encoding=encoding, errors="replace") as stream:
        return bool(_MEDIA_NAME.search(stream.read(PEEK_BYTES)))
    return False


def manifest_entries(
    path: Path, encoding: str = "utf-8", columns: Chosen | None = None
) -> list[Entry] | None:
    """Return the files that a table lists, or None if it is not such a table."""
    if not names_media(path, encoding):
        return None
    status, layout = status_at(path), Layout.of([], "text", None, None, alone=True)
    file = File(0, str(path), (), path.name, STATUS.unpack(status)[0], status, layout, encoding, "")
    for column in PATH_COLUMNS:
        with suppress(DataError, OSError, UnicodeError):  # Its own reader will say what is wrong.
            header, read = table_in(file, {"text": column})
            if folded(column) in map(folded, header.names):
                break
    else:
        return None
    rows = (
        (line, cells)
        for line, cells in read()
        if line > header.line and cells != header.names and any(map(str.strip, cells))
    )
    entries = list(
        _entries(path, fields_of_columns(repr(str(path)), header.names, columns or {}), rows)
    )
    return _settled(entries) if entries and kind_of(entries[0][0].name) != "text" else None


def fields_of_columns(table: str, names: list[str], columns: Chosen) -> list[str | None]:
    """Return the field of each column. `table` says where they are, for messages."""
    meanings = {name: field for name, field in FIELDS.items() if field not in columns}
    for field, column in columns.items():
        if column is not None and folded(str(column)) not in map(folded, names):
            raise DataError(f"There is no column {column!r} in {table}, only {listed(names)}.")
        meanings |= {} if column is None else {folded(str(column)): field}
    if columns.get("label") is not None:  # A column that is the class cannot also be the group.
        meanings[folded(str(columns["label"]))] = "label"
    fields = [meanings.get(folded(name)) for name in names]
    if twice := [n for n, f in zip(names, fields, strict=True) if f and fields.count(f) > 1]:
        field = meanings[folded(twice[0])]
        remedy = "Keep one." if field == "path" else f"Choose with columns={{{field!r}: ...}}."
        raise DataError(f"The columns {listed(twice)} of {table} are for one field. {remedy}")
    others = [n for n, f in zip(names, fields, strict=True) if not f and n.strip()]
    if others and not {"label", "text", "score"} & {*fields, *columns}:
        raise DataError(
            f"There is no label among the columns {listed(names)} of {table}. Name the right one "
            "with columns={'label': ...}, or pass columns={'label': None} for unlabelled data."
        )
    if "group" in columns:
        return fields
    pairs = zip(names, fields, strict=True)
    return [SPEAKER if f == "group" and folded(n).startswith(SPEAKER) else f for n, f in pairs]


def _entries(
    path: Path, fields: list[str | None], rows: Iterator[tuple[int, list[str]]]
) -> Iterator[Entry]:
    needed = max(at for at, field in enumerate(fields) if field) + 1
    for line, cells in rows:
        try:
            if isinstance(cells, Unreadable):
                raise ValueError(cells[0])
            if len(cells) < needed or any(map(str.strip, cells[len(fields) :])):
                raise ValueError(f"it has {counted(len(cells), 'cell')}, not {len(fields)}")
            "".join(cells).encode()  # Raises if it was read in the wrong encoding.
            said = {f: cell.strip() for f, cell in zip(fields, cells, strict=False) if f}
            if kind_of(name := said.pop("path", "").replace("\\", "/")) is None or "\0" in name:
                raise ValueError(f"{name!r} is not the name of an image, a clip or features")
            yield path.parent / name, _typed(said)
        except ValueError as error:
            raise DataError(f"{path}, line {line}: {error}. Mend it.") from None


def _typed(said: dict[str, Any]) -> dict[str, Any]:
    notes = {field: value for field, value in said.items() if value}
    for field in {"length", "score", "start", "end"} & notes.keys():
        notes[field] = float(notes[field].replace(",", "."))
    if {"start", "end"} & notes.keys():
        notes = {"start": 0, "end": float("inf"), **notes}
        if not 0 <= notes["start"] < notes["end"]:
            raise ValueError("its start and end must be rising seconds")
    # Mockingjay's tables have lengths, and in place of a class the numbers of a transcript.
    if "length" in notes and notes.get("label") == "None":
        del notes["label"]
    elif "length" in notes and _NUMBERS.fullmatch(notes.get("label", "")):
        notes["numbers"] = notes.pop("label")
    return notes


def _settled(entries: list[Entry]) -> list[Entry]:
    """Return `entries` with their numbers as transcripts, or as classes if each is only one."""
    field = "target" if any("_" in notes.get("numbers", "") for _, notes in entries) else "label"
    return [
        (path, {field if name == "numbers" else name: value for name, value in notes.items()})
        for path, notes in entries
    ]
