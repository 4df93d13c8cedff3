"""Read CSV and TSV, whichever separator they really have."""

import importlib.util
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from episodic.errors import DataError
from episodic.readers.contract import File, Format, ReadOptions, Row, with_gzip
from episodic.readers.tables.headers import Cells, Header, Unreadable, find_header, named_rows
from episodic.readers.tables.text_streams import lines_of
from episodic.schema.matching import Schema
from episodic.schema.records import MAX_SAMPLE_BYTES


def _private_csv() -> Any:
    """Return our own instance of the csv module, whose limit on a cell is everyone's otherwise."""
    spec: Any = importlib.util.find_spec("_csv")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    module.field_size_limit(MAX_SAMPLE_BYTES)
    return module


csv = _private_csv()


def read_delimited(file: File, options: ReadOptions) -> Iterator[Row]:
    header, read = table_in(file, options.schema)
    return named_rows(read, header, options.schema, file.table_context())


def table_in(file: File, schema: Schema) -> tuple[Header, Callable[[], Iterator[Cells]]]:
    """Return a table's header, and a function that reads its rows from the top."""
    is_csv = file.name.lower().removesuffix(".gz").endswith(".csv")
    headers = {
        separator: find_header(_cells(file, delimiter=separator), schema)
        for separator in (",;\t|" if is_csv else "\t,;|")
    }
    # With no name to go by, the separator that the ending promises stands if it divides anything.
    separator = max(headers, key=lambda s: (headers[s].known, len(headers[s].names) > 1))
    header = headers[separator]

    is_spaced = len(header.names) > 1 and all(name[:1] == " " for name in header.names[1:])
    dialect = {"delimiter": separator, "skipinitialspace": is_spaced, "strict": True}
    if is_spaced:
        header = find_header(_cells(file, **dialect), schema)
    if separator == "\t" and _has_bare_quotes(file, dialect, header):
        dialect["quoting"] = csv.QUOTE_NONE
    return header, partial(_cells, file, **dialect)


def _cells(file: File, **dialect: Any) -> Iterator[Cells]:
    reader, line = csv.reader(lines_of(file), **dialect), 1
    while True:
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
            return
        except csv.Error:
            lines = "it" if reader.line_num == line else f"everything up to line {reader.line_num}"
            remedy = 'a quoted text must end with a quote, and any within it be doubled ("")'
            yield line, Unreadable([f"{lines} cannot be read; {remedy}"])
            line = reader.line_num + 1


def _has_bare_quotes(file: File, dialect: dict[str, Any], header: Header) -> bool:
    """Return whether a TSV file's quotes are just text, as they are in many published sets."""
    if not any('"' in line for line in lines_of(file)):
        return False

    def rows_if_all_fit(**quoting: Any) -> int | None:
        rows = (cells for line, cells in _cells(file, **dialect, **quoting) if line > header.line)
        fits = Counter(
            type(cells) is list and len(cells) == len(header.names) for cells in rows if cells
        )
        return None if fits[False] else fits[True]

    quoted, bare = rows_if_all_fit(), rows_if_all_fit(quoting=csv.QUOTE_NONE)
    if quoted and bare and quoted != bare and len(header.names) > 1:
        raise DataError(
            f"it has {quoted:,} rows if its quotes enclose texts and {bare:,} if they are part "
            "of them; save it as CSV or JSON Lines, where that is clear"
        )
    # A doubled quote shows quoting, in which some row is then broken.
    return quoted is None and bare is not None and not any('""' in line for line in lines_of(file))


FORMATS = [Format(kind="text", endings=with_gzip(".csv", ".tsv"), read=read_delimited)]
