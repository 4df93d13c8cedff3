"""Read manifests: tables with a row for each image, clip or file of features."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from episodic.errors import DataError
from episodic.readers.contract import SUBSET, File, ReadOptions, Row
from episodic.readers.discovery.listed_files import Entry
from episodic.readers.discovery.walk import Folder
from episodic.readers.formats import endings_of, kind_of, reader_for
from episodic.readers.tables.delimited import table_in
from episodic.schema.context import Context
from episodic.schema.fields import MEDIA, declared
from episodic.schema.matching import Schema
from episodic.schema.names import split_in
from episodic.schema.records import place

ENDINGS = (".csv", ".tsv", ".jsonl", ".ndjson")
PEEK_BYTES = 2**14

_NUMBERS = re.compile(r"[0-9]{1,9}(_[0-9]{1,9})*")


class Manifest(NamedTuple):
    """The files that a table lists in one of its columns, each with its row."""

    path: Path
    file_column: str
    entries: list[Entry]


def manifests_in(path: Path, everything: list[Folder], options: ReadOptions) -> list[Manifest]:
    """Return the manifests that `path` is or holds. Most data has none."""
    if options.layout and path.is_dir():
        return []
    # A table that lists files lies at the top, or in the folder of a split.
    near = (f for f in everything if not f.parts or (len(f.parts) == 1 and split_in(f.parts[0])))
    found = []
    for folder in near:
        for name in (name for name in folder.files if name.lower().endswith(ENDINGS)):
            if manifest := read_manifest(Path(folder.path, name), options):
                found.append((manifest, folder.parts[0] if folder.parts else manifest.path.stem))
    if not (path.is_dir() and any(split_in(name) for _, name in found)):
        return [manifest for manifest, _ in found]
    return [
        manifest._replace(entries=[(file, {**row, SUBSET: name}) for file, row in manifest.entries])
        for manifest, name in found
    ]


def refuse_unread_lists(everything: list[Folder], encoding: str) -> None:
    """Refuse a table that names the samples but is no manifest. Its labels would be lost."""
    for folder in everything:
        for name in folder.files:
            is_table = name.lower().endswith(ENDINGS)
            if is_table and kind_named_in(path := Path(folder.path, name), encoding):
                raise DataError(
                    f"{str(path)!r} lists files, but is not read. To use it, put it "
                    "at the top, with their paths from there in a column file_path. To take "
                    'classes from the folders instead, pass layout="{label}/*".'
                )


def kind_named_in(path: Path, encoding: str) -> str | None:
    """Return the kind of the first image, clip or file of features that a file's start names."""
    with suppress(OSError, UnicodeError), path.open(encoding=encoding, errors="replace") as stream:
        if found := _media_name().search(stream.read(PEEK_BYTES)):
            return kind_of(found[1])
    return None


def read_manifest(path: Path, options: ReadOptions) -> Manifest | None:
    """Return the files that a table lists, or None if it is not such a table."""
    if not (kind := kind_named_in(path, options.encoding)):
        return None
    file, options = File.at(path, options.encoding), options.for_kind(kind)
    try:
        present = _columns_of(file, options)
    except (DataError, OSError, UnicodeError):  # Its own reader will say what is wrong.
        return None
    if not (column := options.schema.sample_column(present, str(path))):
        return None
    entries = []
    for line, row, context in _rows(file, options):
        try:
            entries.append(_entry(path, row, column, context))
        except DataError as error:
            raise DataError(f"{place(str(path), line)}: {error}. Mend it.") from None
    if not entries or kind_of(entries[0][0].name) == "text":
        return None
    return Manifest(path, column, _with_token_numbers(entries, options.schema))


def _columns_of(file: File, options: ReadOptions) -> list[str]:
    if file.name.lower().endswith((".csv", ".tsv")):
        return table_in(file, options.schema)[0].names
    rows = (row for _, row, _ in reader_for(file)(file, options) if isinstance(row, dict))
    return list(next(rows, {}))


def _rows(file: File, options: ReadOptions) -> Iterator[Row]:
    try:
        yield from reader_for(file)(file, options)
    except (DataError, UnicodeError) as error:
        raise DataError(f"{file.path}: {error}.") from None


def _entry(table: Path, row: Any, column: str, context: Context) -> Entry:
    if isinstance(row, Exception):
        raise row
    if not isinstance(row, dict) or not isinstance(row.get(column), str):
        raise DataError(f"it names no file under {column!r}")
    name = row.pop(column).strip().replace("\\", "/")
    if kind_of(name) is None or "\0" in name:
        raise DataError(f"{name!r} is not the name of an image, a clip or features")
    # Columns that were not read are passed on empty, so that the schema lists them as unused.
    return table.parent / name, dict.fromkeys(context.unread) | row


def _with_token_numbers(entries: list[Entry], schema: Schema) -> list[Entry]:
    """Mockingjay's tables have lengths, and in place of a class the numbers of a transcript."""
    column, length = (schema.column_of(name, list(entries[0][1])) for name in ("label", "length"))
    if not (column and length):
        return entries
    labels = [str(row.get(column, "")).strip() for _, row in entries]
    are_transcripts = any("_" in label and _NUMBERS.fullmatch(label) for label in labels)

    def changes(label: str) -> dict[str, str]:
        if are_transcripts and _NUMBERS.fullmatch(label):
            return {column: "", declared("token_numbers"): label}
        return {column: ""} if label == "None" else {}

    return [
        (file, {**row, **changes(own)}) for (file, row), own in zip(entries, labels, strict=True)
    ]


@cache
def _media_name() -> re.Pattern[str]:
    endings = "|".join(re.escape(ending) for kind in MEDIA for ending in endings_of(kind))
    return re.compile(rf"\w({endings})\s*([\"',;|\t]|$)", re.IGNORECASE | re.MULTILINE)
