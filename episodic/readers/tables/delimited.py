"""Read CSV and TSV, whichever separator they really have."""

import importlib.util
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from episodic.readers.contract import File, Format, ReadOptions, Row, with_gzip
from episodic.readers.tables.headers import Cells, Header, Unreadable, find_header, named_rows
from episodic.readers.tables.labelled_lines import has_labelled_lines, read_labelled_lines
from episodic.readers.tables.positions import positions_in, refuse_narrower_table
from episodic.readers.tables.quoting import Quotes, meaning_of_quotes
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

_HOW_TO_QUOTE = 'a quoted text must end with a quote, and any within it be doubled ("")'


def read_delimited(file: File, options: ReadOptions) -> Iterator[Row]:
    if file.layout.alone and not positions_in(options.schema) and has_labelled_lines(file):
        return read_labelled_lines(file, options)
    header, read = table_in(file, options.schema)
    if header.names and not file.layout.alone:
        refuse_narrower_table(len(header.names), options.schema)
    return named_rows(read, header, options.schema, file.table_context())


def table_in(file: File, schema: Schema) -> tuple[Header, Callable[[], Iterator[Cells]]]:
    """Return a table's header, and a function that reads its rows from the top."""
    is_csv = file.name.lower().removesuffix(".gz").endswith(".csv")
    headers = {
        separator: _header_with(separator, file, schema)
        for separator in (",;\t|" if is_csv else "\t,;|")
    }
    # With no name to go by, the separator that the ending promises stands if it divides as well.
    separator = max(
        headers, key=lambda s: (headers[s].known, headers[s].is_even, len(headers[s].names) > 1)
    )
    header = headers[separator]

    is_spaced = len(header.names) > 1 and all(name[:1] == " " for name in header.names[1:])
    dialect = {"delimiter": separator, "skipinitialspace": is_spaced, "strict": True}
    if is_spaced:
        header = find_header(_cells(file, **dialect), schema)
    quoted = partial(_cells, file, **dialect)
    if separator != "\t" or not any('"' in line for line in lines_of(file)):
        return header, quoted
    bare = partial(quoted, quoting=csv.QUOTE_NONE)
    return header, {
        Quotes.ENCLOSE: quoted,
        Quotes.ENCLOSE_WITHIN_A_LINE: partial(_cells_by_line, file, **dialect),
        Quotes.ARE_TEXT: bare,
    }[meaning_of_quotes(quoted(), bare(), header)]


def _header_with(separator: str, file: File, schema: Schema) -> Header:
    header = find_header(_cells(file, delimiter=separator), schema)
    if separator == "\t" and not header.known and not header.is_even:
        # With no names above it, a bare quote may have run the first rows together.
        bare = find_header(_cells(file, delimiter=separator, quoting=csv.QUOTE_NONE), schema)
        return bare if bare.is_even else header
    return header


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
            yield line, Unreadable([f"{lines} cannot be read; {_HOW_TO_QUOTE}"])
            line = reader.line_num + 1


def _cells_by_line(file: File, **dialect: Any) -> Iterator[Cells]:
    for number, line in enumerate(lines_of(file), 1):
        try:
            yield number, next(csv.reader([line], **dialect))
        except csv.Error:
            yield number, Unreadable([f"it cannot be read; {_HOW_TO_QUOTE}"])


FORMATS = [Format(kind="text", endings=with_gzip(".csv", ".tsv"), read=read_delimited)]
