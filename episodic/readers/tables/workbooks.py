"""Read xlsx workbooks."""

import re
import zipfile
from collections.abc import Iterator
from functools import partial
from io import BytesIO
from posixpath import basename
from typing import Any
from xml.etree import ElementTree

from episodic.errors import DataError, listed, unknown
from episodic.readers.contract import File, Format, ReadOptions, Row
from episodic.readers.expansion import check_expansion
from episodic.readers.tables.headers import UNCOMPUTED, Cells, find_header, named_rows
from episodic.schema.names import SPLITS

# A sheet is held as a full rectangle, so two cells far apart could ask for terabytes.
MAX_CELLS = 20_000_000
_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]+)([0-9]{1,12})["'][^<>]*(?<!/)>""")
_NO_VALUE = re.compile(rb"<f[^<]*</f>(<v\s*/>|<v></v>)?</c>")


def read_workbook(file: File, options: ReadOptions) -> Iterator[Row]:
    from python_calamine import CalamineWorkbook

    content = BytesIO(file.read_bytes())
    try:
        uncomputed = _scan(content, file)
        book = CalamineWorkbook.from_filelike(BytesIO(content.getvalue()))
        if options.sheet not in (None, *book.sheet_names):
            raise DataError(unknown("sheet", options.sheet, book.sheet_names).rstrip("."))
        sheets = {
            name: _values(
                book.get_sheet_by_name(name, load_merged_cells=True), uncomputed.get(name, set())
            )
            for name in ([options.sheet] if options.sheet else book.sheet_names)
        }
    except (DataError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in the parser's Rust is not an Exception.
        raise DataError(f"it is not a sound xlsx workbook ({error}); save it again") from None

    headers = {name: find_header(_cells(rows), options.schema) for name, rows in sheets.items()}
    filled = [name for name, header in headers.items() if header.names]
    chosen = [name for name in filled if headers[name].known] or filled
    are_splits = all(name.strip().lower() in SPLITS for name in chosen) and not options.sheet
    if len(chosen) > 1 and not are_splits:
        raise DataError(
            f"its samples could be on any of the sheets {listed(chosen)}; "
            'choose one with sheet="...", or name each after its split'
        )
    for name in chosen:
        context = file.table_context()
        if are_splits:
            context = context.in_split(name)
        yield from named_rows(partial(_cells, sheets[name]), headers[name], options.schema, context)


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters.upper()[:8][::-1]))


def _scan(content: BytesIO, file: File) -> dict[str, set[tuple[int, int]]]:
    """Refuse a workbook that is too large, and return where each sheet's formulas lack values."""
    uncomputed: dict[str, set[tuple[int, int]]] = {}
    with zipfile.ZipFile(content) as archive:
        check_expansion(sum(member.file_size for member in archive.infolist()), file.size)
        for member in archive.infolist():
            columns, rows, xml = {b"A"}, 0, archive.read(member)
            for cell in _CELL.finditer(xml):
                columns.add(cell[1])
                rows = max(rows, int(cell[2]))
                if _NO_VALUE.match(xml, cell.end()) and b't="str"' not in cell[0]:
                    own = uncomputed.setdefault(basename(member.filename).lower(), set())
                    own.add((int(cell[2]) - 1, _column(cell[1]) - 1))
            width = max(map(_column, columns))
            if rows * width > MAX_CELLS:
                raise DataError(
                    f"a sheet spans {rows:,} rows and {width:,} columns, over the limit of "
                    f"{MAX_CELLS:,} cells; delete stray cells, or save it as CSV"
                )
        parts = _parts_of_sheets(archive) if uncomputed else {}
    return {name: uncomputed.get(part, set()) for name, part in parts.items()}


def _parts_of_sheets(archive: zipfile.ZipFile) -> dict[str, str]:
    """Return the name of the file within the workbook that holds each sheet."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): basename(link.get("Target", "")).lower() for link in links}
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
    return {
        sheet.attrib["name"]: targets[link]
        for sheet in sheets
        for key, link in sheet.items()
        if key.endswith("}id")
    }


def _values(sheet: Any, uncomputed: set[tuple[int, int]]) -> list[list[object]]:
    rows = sheet.to_python(skip_empty_area=False)
    for row, column in uncomputed if rows else ():
        rows += [[] for _ in range(row + 1 - len(rows))]
        rows[row] += [""] * (column + 1 - len(rows[row]))
        rows[row][column] = UNCOMPUTED if rows[row][column] == "" else rows[row][column]
    # A label merged down over several rows is stored in the first, and meant for all.
    for (top, column), (bottom, _) in sheet.merged_cell_ranges:
        for row in rows[top + 1 : bottom + 1]:
            row[column : column + 1] = rows[top][column : column + 1]
    return rows


def _cells(rows: list[list[object]]) -> Iterator[Cells]:
    for number, row in enumerate(rows, 1):
        yield number, [str(int(c) if isinstance(c, float) and c.is_integer() else c) for c in row]


FORMATS = [Format(kind="text", endings=(".xlsx",), read=read_workbook, many_samples=True)]
