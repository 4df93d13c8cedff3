"""Refuse the tables that name the samples' files, but cannot be read as manifests unasked."""

from collections.abc import Container
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import orjson

from episodic.errors import DataError
from episodic.readers.contract import ReadOptions
from episodic.readers.discovery.layout_advice import class_layout
from episodic.readers.discovery.manifests import ENDINGS, kind_named_in, manifests_in
from episodic.readers.discovery.name_lists import cells_in
from episodic.readers.discovery.patterns import compiled
from episodic.readers.discovery.side_files import MOST_SIDE_FILES, SideFile, read_side_file
from episodic.readers.discovery.walk import Folder
from episodic.readers.formats import kind_of
from episodic.schema.fields import MEDIA
from episodic.schema.names import SPLITS

PROBES = 20


def refuse_unread_manifests(path: Path, everything: list[Folder], options: ReadOptions) -> None:
    """Refuse a table that is in an archive, or whose column of files has an unusual name."""
    if any(folder.archive for folder in everything):
        _refuse_in_archive(path, everything, options)
    elif path.is_dir():
        if not options.layout:
            _ask_in_folder(path, everything, options)
    elif path.name.lower().endswith(ENDINGS) and kind_named_in(path, options.encoding):
        _ask_of_table(path, everything, options)


def _refuse_in_archive(path: Path, everything: list[Folder], options: ReadOptions) -> None:
    tables = _tables_of_samples(everything, options.encoding)
    if not tables:
        return
    layout = class_layout(_with_media(everything))
    if options.layout:
        names_classes = "label" in compiled(options.layout)[1]
        is_by_folder = "{label}/" in options.layout
        wants_none = options.schema.columns.get("label", "") is None
        if wants_none or (names_classes and (layout or not is_by_folder)):
            return
    instead = f' To take classes from the folders instead, pass layout="{layout}".'
    raise DataError(
        f"{tables[0][0].path!r} lists files, but is not read inside an archive. Unpack "
        f"{str(path)!r} and load the folder.{instead if layout else ''}"
    )


def _ask_in_folder(path: Path, everything: list[Folder], options: ReadOptions) -> None:
    for table, column in _tables_of_samples(everything, options.encoding):
        if _is_read_with(column, path, everything, options):
            layout = class_layout(_with_media(everything))
            instead = f' Only if the folders are the classes, pass layout="{layout}" instead.'
            raise DataError(_asking_for(column, table, path) + (instead if layout else ""))


def _ask_of_table(path: Path, everything: list[Folder], options: ReadOptions) -> None:
    table = read_side_file(everything[0], path.name, options.encoding)
    columns = _first_rows(table)
    if "text" in options.schema.columns or any(
        options.schema.recognises(column, "text") for column in columns
    ):
        return
    for column, cells in columns.items():
        are_files = all(kind_of(cell) in MEDIA for cell in cells)
        if are_files and _is_read_with(column, path, everything, options):
            raise DataError(_asking_for(column, table, path))


def _asking_for(column: str, table: SideFile, path: Path) -> str:
    return (
        f"{table.path!r} lists files, but is not read. To use it, call "
        f"load({str(path)!r}, columns={{'file': {column!r}}})."
    )


def _is_read_with(column: str, path: Path, everything: list[Folder], options: ReadOptions) -> bool:
    """Return whether naming the column of files would make a manifest of some table."""
    # Whether start and end fit is a later question.
    columns = {**options.schema.columns, "file": column, "start": None, "end": None}
    named = replace(options, schema=replace(options.schema, columns=columns))
    with suppress(DataError):
        return bool(manifests_in(path, everything, named))
    return False


def _with_media(everything: list[Folder]) -> list[Folder]:
    return [f for f in everything if any(kind_of(name) in MEDIA for name in f.files)]


def _tables_of_samples(everything: list[Folder], encoding: str) -> list[tuple[SideFile, str]]:
    """Return the tables that say more of the samples than their splits, each with its column."""
    tables = [(f, name) for f in everything for name in f.ending_in(ENDINGS)]
    names = {n for f in everything if tables for n in f.files if kind_of(n) in MEDIA}
    # A number may be an index or a class, though some file is named alike.
    stems = {stem for name in names if not (stem := name.rpartition(".")[0]).isdecimal()}
    found = []
    for folder, name in tables[:MOST_SIDE_FILES] if names else ():
        table = read_side_file(folder, name, encoding)
        columns = _first_rows(table)
        of_files = [c for c, cells in columns.items() if _are_among(cells, names)] or [
            c
            for c, cells in columns.items()
            if _are_among(cells, stems) and len(set(cells)) == len(cells)
        ]
        others = (cell for c, cells in columns.items() if c not in of_files for cell in cells)
        if of_files and any(cell.lower() not in SPLITS for cell in others):
            found.append((table, of_files[0]))
    return found


def _are_among(cells: list[str], names: Container[str]) -> bool:
    hits = sum(cell.replace("\\", "/").rpartition("/")[2] in names for cell in cells)
    return 2 * hits > len(cells)


def _first_rows(table: SideFile) -> dict[str, list[str]]:
    """Return the first cells of each column, roughly: enough to tell what the column holds."""
    lines = table.entries[:PROBES]
    rows: list[dict[str, object]] = []
    if table.name.lower().endswith((".jsonl", ".ndjson")):
        for line in lines:
            with suppress(orjson.JSONDecodeError):
                rows += [row] if isinstance(row := orjson.loads(line), dict) else []
    else:
        rows += (dict(zip(cells_in(lines[0]), cells_in(own), strict=False)) for own in lines[1:])
    columns: dict[str, list[str]] = {}
    for row in rows:
        for column, cell in row.items():
            columns.setdefault(column, []).append(str(cell))
    return columns
