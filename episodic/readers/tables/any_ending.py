"""Read a file that was passed by name, and whose ending does not say what it holds."""

from collections.abc import Iterator

from episodic.errors import DataError
from episodic.readers.contract import File, ReadOptions, Row
from episodic.readers.tables.delimited import table_in
from episodic.readers.tables.headers import named_rows
from episodic.readers.tables.json_files import read_json_lines
from episodic.readers.tables.labelled_lines import has_labelled_lines, read_labelled_lines
from episodic.readers.tables.positions import positions_in
from episodic.readers.tables.text_streams import first_line_of

HOW_TO_PASS_LINES = (
    "if each line is a sample, put a tab between its label and its text, pass the file by name, "
    'and give their positions, as in columns={"label": 0, "text": 1}'
)


def read_any_ending(file: File, options: ReadOptions) -> Iterator[Row]:
    if "\0" in first_line_of(file):
        raise DataError(
            f"its ending is not one that is read, and it is not {file.encoding} text; save it as "
            'CSV or JSON Lines, or name its encoding, as in encoding="utf-16"'
        )
    if (rows := rows_by_content(file, options)) is None:
        raise DataError(
            f"its ending is not one that is read, and it is no table; {HOW_TO_PASS_LINES}"
        )
    return rows


def rows_by_content(file: File, options: ReadOptions) -> Iterator[Row] | None:
    """Return the rows of labelled lines, JSON or a delimited table, or None if it is none."""
    schema, line = options.schema, first_line_of(file)
    if not positions_in(schema):
        if has_labelled_lines(file):
            return read_labelled_lines(file, options)
        if line in ("{", "[") or line.startswith(('{"', "[{", '["', "[[")):
            return read_json_lines(file, options)
    header, read = table_in(file, schema)
    if header.known or header.is_even or positions_in(schema):
        return named_rows(read, header, schema, file.table_context())
    return None
