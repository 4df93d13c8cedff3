"""Read CSV and TSV, whichever separator they really have."""

import importlib.util
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from episodic.errors import DataError
from episodic.readers.files import File, ReadOptions, Row
from episodic.readers.records import MAX_SAMPLE_BYTES
from episodic.readers.streams import lines_of
from episodic.readers.tables import Cells, Header, find_header, named_rows


def _private_csv() -> Any:
    """Return our own instance of the csv module, whose limit on a cell is everyone's otherwise."""
    spec: Any = importlib.util.find_spec("_csv")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    module.field_size_limit(MAX_SAMPLE_BYTES)
    return module


csv = _private_csv()


def read_delimited(file: File, options: ReadOptions) -> Iterator[Row]:
    is_csv = file.name.lower().removesuffix(".gz").endswith(".csv")
    headers: dict[str, Header] = {}
    for separator in ",;\t|" if is_csv else "\t,;|":
        with suppress(DataError):
            headers[separator] = find_header(_cells(file, delimiter=separator), options.columns)
    if not headers:
        list(_cells(file))  # To raise what stopped them all.
    # With no name to go by, the separator that the ending promises stands if it divides anything.
    separator = max(headers, key=lambda s: (headers[s].known, len(headers[s].names) > 1))
    header = headers[separator]

    is_spaced = len(header.names) > 1 and all(name[:1] == " " for name in header.names[1:])
    dialect = {"delimiter": separator, "skipinitialspace": is_spaced, "strict": True}
    if is_spaced:
        header = find_header(_cells(file, **dialect), options.columns)
    if separator == "\t" and _has_bare_quotes(file, dialect):
        dialect["quoting"] = csv.QUOTE_NONE
    read = partial(_cells, file, **dialect)
    return named_rows(read, header, options.columns, file.table_fields())


def _cells(file: File, **dialect: Any) -> Iterator[Cells]:
    reader, line = csv.reader(lines_of(file), **dialect), 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise DataError(
            f"it cannot be read from line {line} on ({error}); a quoted text must end with a "
            'quote, and any quote within it must be doubled ("")'
        ) from None


def _has_bare_quotes(file: File, dialect: dict[str, Any]) -> bool:
    """Return whether a TSV file's quotes are just text, as they are in many published sets."""
    has_quotes = False
    for line in lines_of(file):
        if '""' in line:
            return False
        has_quotes = has_quotes or '"' in line
    try:
        # Read as quoting, a stray quote either fails or swallows whole rows.
        cells = (cell for _, row in _cells(file, **dialect) for cell in row)
        return has_quotes and any("\t" in cell and "\n" in cell for cell in cells)
    except DataError:
        return True
