"""Read manifests: tables with a row for each image, clip or file of features."""

import os
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from episodic.errors import DataError
from episodic.readers.contract import SUBSET, File, ReadOptions, Row, with_gzip
from episodic.readers.discovery.listed_files import Entry
from episodic.readers.discovery.manifest_checks import refuse_times_of_other_recordings
from episodic.readers.discovery.manifest_files import located
from episodic.readers.discovery.walk import Folder, Notes
from episodic.readers.formats import endings_of, kind_of, reader_for
from episodic.readers.tables.delimited import table_in
from episodic.readers.tables.text_streams import lines_of
from episodic.schema.fields import MEDIA, declared
from episodic.schema.matching import Schema
from episodic.schema.names import SPLITS, split_in
from episodic.schema.records import place

ENDINGS = with_gzip(".csv", ".tsv", ".jsonl", ".ndjson")
PEEKED_LINES, PEEKED_CHARACTERS = 100, 2**14

_TABLE_NAME = re.compile(r"\.(?:csv|tsv|jsonl|ndjson)(?:\.gz)?\0")
_NUMBERS = re.compile(r"[0-9]{1,9}(_[0-9]{1,9})*")


class Manifest(NamedTuple):
    """The files that a table lists in one of its columns, each with its row."""

    path: Path
    file_column: str
    entries: list[Entry]


def manifests_in(path: Path, everything: list[Folder], options: ReadOptions) -> list[Manifest]:
    """Return the manifests that `path` is or holds. Most data has none."""
    if options.layout and path.is_dir() and not (options.files or _named_kind(options.schema)):
        return []
    # A table that lists files lies at the top, or in the folder of a split.
    near = [f for f in everything if not f.parts or (len(f.parts) == 1 and split_in(f.parts[0]))]
    found = _manifests_of(path, near, options) or _manifests_apart(path, everything, options)
    for manifest, _ in found:
        if kind_of(manifest.entries[0][0].name) == "audio":
            schema = options.for_kind("audio").schema
            refuse_times_of_other_recordings(manifest.path, manifest.entries, schema)
    if path.is_dir() and any(split_in(name) for _, name in found):
        return [_in_splits(manifest, [name] * len(manifest.entries)) for manifest, name in found]
    return [
        manifest if split_in(name) else _in_splits(manifest, _splits_in_paths(manifest.entries))
        for manifest, name in found
    ]


def _manifests_of(
    root: Path, folders: list[Folder], options: ReadOptions
) -> list[tuple[Manifest, str]]:
    """Return the manifests in `folders`, each with the name that may give its split."""
    found = []
    for folder in folders:
        in_split = folder.parts and split_in(folder.parts[-1])
        for name in (name for name in folder.files if name.lower().endswith(ENDINGS)):
            if manifest := read_manifest(Path(folder.path, name), options, root):
                stem = Path(name.removesuffix(".gz")).stem
                found.append((manifest, folder.parts[-1] if in_split else stem))
    return found


def _manifests_apart(
    root: Path, everything: list[Folder], options: ReadOptions
) -> list[tuple[Manifest, str]]:
    """Return the manifests in a folder of their own, such as `meta/`, if they list most files."""
    homes = [
        folder
        for folder in everything
        if folder.parts and _TABLE_NAME.search("\0".join((*folder.files, "")).lower())
    ]
    media = sum(kind_of(name) in MEDIA for f in everything if homes for name in f.files)
    if not (media or options.files):
        return []
    homes = [
        folder for folder in homes if not any(kind_of(n) in MEDIA for n in folder.files)
    ] or homes
    try:
        found = _manifests_of(root, homes, options)
    except DataError:  # It may be a mere note. If not, it is refused as a side file.
        return []
    files = [file for manifest, _ in found for file, _ in manifest.entries]
    is_one_set = len({manifest.path.parent for manifest, _ in found}) == 1
    return found if 2 * len(files) > media and (is_one_set or len(set(files)) == len(files)) else []


def _in_splits(manifest: Manifest, splits: list[str] | list[str | None]) -> Manifest:
    if not any(splits):
        return manifest
    entries = zip(manifest.entries, splits, strict=True)
    return manifest._replace(entries=[(file, {**row, SUBSET: own}) for (file, row), own in entries])


def _splits_in_paths(entries: list[Entry]) -> list[str | None]:
    """Return the split of each file, if they lie in folders such as `train/` and `test/`."""
    parents = [os.path.dirname(file) for file, _ in entries]
    parts = {parent: parent.split(os.sep) for parent in set(parents)}
    common = len(os.path.commonprefix(list(parts.values())))  # noqa: RUF071
    named = {p: next(filter(None, map(split_in, own[common:])), None) for p, own in parts.items()}
    if not all(named.values()):  # Among other folders, only a plain name is a split's.
        named = {p: SPLITS.get("".join(own[common:][:1]).lower()) for p, own in parts.items()}
    return [named[parent] for parent in parents] if len(set(named.values()) - {None}) > 1 else []


def kind_named_in(path: Path, encoding: str) -> str | None:
    """Return the kind of the first image, clip or file of features that a file's start names."""
    with suppress(DataError, OSError, EOFError, UnicodeError, zlib.error):
        start = "".join(islice(lines_of(File.at(path, encoding)), PEEKED_LINES))
        if found := _media_name().search(start[:PEEKED_CHARACTERS]):
            return kind_of(found[1])
    return None


def _named_kind(schema: Schema) -> str | None:
    """Return a kind of sample to read a table as, if `columns=` says that it lists files."""
    # Clips can have the most fields, so they stand in until the files are found.
    kinds = {"image": "images", "audio": "audio", "features": "features", "file": "audio"}
    return next(
        (kind for name, kind in kinds.items() if schema.columns.get(name) is not None), None
    )


def read_manifest(path: Path, options: ReadOptions, root: Path | None = None) -> Manifest | None:
    """Return the files that a table at or below `root` lists, or None if it is no such table."""
    kind = kind_named_in(path, options.encoding) or _named_kind(options.schema)
    if not (kind := kind or (options.files and "audio")):
        return None
    if not (table := _listed_in(path, options.for_kind(kind))):
        return None
    column, names, rows = table
    files = located(path, names, root or path, options.files)
    found = next(filter(None, (kind_of(file.name) for file in files)), kind)
    if found != kind and (table := _listed_in(path, options.for_kind(found))):
        column, names, rows = table
    for file, name in zip(files, names, strict=True):
        if not file.name.lower().endswith(endings_of(found)):
            raise DataError(
                f"{str(path)!r} lists {name!r}, which is not the name of a file of {found} in "
                f"{str(file.parent)!r}. Mend or delete that row."
            )
    entries = list(zip(files, rows, strict=True))
    return Manifest(path, column, _with_token_numbers(entries, options.for_kind(found).schema))


def _listed_in(path: Path, options: ReadOptions) -> tuple[str, list[str], list[Notes]] | None:
    """Return a table's column of files, the names in it, and the rest of each row."""
    file = File.at(path, options.encoding)
    try:
        present = _columns_of(file, options)
    except (DataError, OSError, UnicodeError):  # Its own reader will say what is wrong.
        return None
    if not (column := options.schema.sample_column(present, str(path))):
        return None
    names, rows = [], []
    for line, row, _ in _rows(file, options):
        try:
            name, rest = _name_and_rest(row, column)
        except DataError as error:
            raise DataError(f"{place(str(path), line)}: {error}. Mend it.") from None
        names.append(name)
        rows.append(rest)
    return (column, names, rows) if names and kind_of(names[0]) != "text" else None


def _columns_of(file: File, options: ReadOptions) -> list[str]:
    if file.name.lower().endswith(with_gzip(".csv", ".tsv")):
        return table_in(file, options.schema)[0].names
    rows = (row for _, row, _ in reader_for(file)(file, options) if isinstance(row, dict))
    return list(next(rows, {}))


def _rows(file: File, options: ReadOptions) -> Iterator[Row]:
    try:
        yield from reader_for(file)(file, options)
    except (DataError, UnicodeError) as error:
        raise DataError(f"{file.path}: {error}.") from None


def _name_and_rest(row: Any, column: str) -> tuple[str, Notes]:
    if isinstance(row, UnicodeError):
        raise DataError("it is not in the expected encoding; name the right one with encoding=")
    if isinstance(row, Exception):
        raise row
    value = row.pop(column, None) if isinstance(row, dict) else None
    if type(value) not in (str, int) or not (name := str(value).strip().replace("\\", "/")):
        raise DataError(f"it names no file under {column!r}")
    if "\0" in name:
        raise DataError(f"{name!r} is not the name of an image, a clip or features")
    return name, row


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
    return re.compile(rf"[\w)\]]({endings})\s*([\"',;|\t]|$)", re.IGNORECASE | re.MULTILINE)
