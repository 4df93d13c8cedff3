"""Read a manifest: a table with a row for each image, clip or file of features."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from episodic.errors import DataError, listed
from episodic.readers.delimited import table_in
from episodic.readers.fields import folded
from episodic.readers.files import File
from episodic.readers.formats import kind_of
from episodic.readers.layout import Layout
from episodic.readers.listing import STATUS, status_at
from episodic.readers.manifests import Entry
from episodic.readers.tables import Unreadable

ENDINGS = (".csv", ".tsv")
PATH_COLUMNS = ("file_path", "file_name")
# From a column's folded name to our field.
FIELDS = {
    **dict.fromkeys(map(folded, PATH_COLUMNS), "path"),
    **dict.fromkeys(("label", "class", "category"), "label"),
    **dict.fromkeys(("group", "speaker", "speakerid", "recording"), "group"),
    **dict.fromkeys(("text", "transcript", "transcription", "sentence"), "text"),
    **{name: name for name in ("split", "language", "length", "score")},
}
_NUMBERS = re.compile(r"[0-9]{1,9}(_[0-9]{1,9})*")


def manifest_entries(path: Path, encoding: str = "utf-8") -> list[Entry] | None:
    """Return the files that a table lists, or None if it is not such a table."""
    status, layout = status_at(path), Layout.of([], "text", None, None, alone=True)
    file = File(0, str(path), (), path.name, STATUS.unpack(status)[0], status, layout, encoding, "")
    for column in PATH_COLUMNS:
        with suppress(DataError, OSError, UnicodeError):  # Its own reader will say what is wrong.
            header, read = table_in(file, {"text": column})
            if folded(column) in map(folded, header.names):
                break
    else:
        return None
    fields = [FIELDS.get(folded(name)) for name in header.names]
    rows = (
        (line, cells)
        for line, cells in read()
        if line > header.line and cells != header.names and any(map(str.strip, cells))
    )
    entries = _entries(path, fields, rows)
    if (first := next(entries, None)) is None or kind_of(first[0].name) in (None, "text"):
        return None
    if twice := [n for n, f in zip(header.names, fields, strict=True) if f and fields.count(f) > 1]:
        raise DataError(f"{str(path)!r} has the columns {listed(twice)} for one field. Keep one.")
    return _settled([first, *entries])


def _entries(
    path: Path, fields: list[str | None], rows: Iterator[tuple[int, list[str]]]
) -> Iterator[Entry]:
    needed = max(at for at, field in enumerate(fields) if field) + 1
    for line, cells in rows:
        try:
            if isinstance(cells, Unreadable):
                raise ValueError(cells[0])
            if len(cells) < needed or any(map(str.strip, cells[len(fields) :])):
                raise ValueError(f"it has {len(cells)} cells where the table has {len(fields)}")
            "".join(cells).encode()  # Raises if it was read in the wrong encoding.
            said = {f: cell.strip() for f, cell in zip(fields, cells, strict=False) if f}
            yield path.parent / said.pop("path").replace("\\", "/"), _typed(said)
        except ValueError as error:
            raise DataError(f"{path}, line {line}: {error}. Mend it.") from None


def _typed(said: dict[str, Any]) -> dict[str, Any]:
    notes = {field: value for field, value in said.items() if value}
    for field in {"length", "score"} & notes.keys():
        notes[field] = float(notes[field].replace(",", "."))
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
