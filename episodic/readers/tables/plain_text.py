"""Read plain text files, each of which is one sample unless it is a table passed by name."""

from collections.abc import Iterator

from episodic.errors import DataError
from episodic.readers.contract import File, Format, ReadOptions, Row, with_gzip
from episodic.readers.tables.any_ending import HOW_TO_PASS_LINES, rows_by_content
from episodic.readers.tables.text_streams import text_of
from episodic.schema.fields import declared
from episodic.schema.records import MAX_SAMPLE_BYTES, TOO_LARGE


def read_text(file: File, options: ReadOptions) -> Iterator[Row]:
    context = file.sample_context()
    if not options.layout and "label" not in dict(context.fixed):
        if file.layout.alone and (rows := rows_by_content(file, options)):
            return rows
        raise DataError(
            "a .txt file is one sample, and this one is in no class folder; if it is an unlabelled "
            'sample, pass layout="*.txt"; if it is a table or has __label__ lines, pass it by '
            f'name, as in load({{"train": "train.txt"}}); {HOW_TO_PASS_LINES}'
        )
    # Line ends belong to the system that saved the file, and so does the last one.
    text = text_of(file, MAX_SAMPLE_BYTES, TOO_LARGE).replace("\r\n", "\n").removesuffix("\n")
    return iter([(0, {declared("text"): text}, context)])


def read_without_ending(file: File, options: ReadOptions) -> Iterator[Row]:
    for line, row, context in read_text(file, options):
        if isinstance(row, dict) and "\0" in row[declared("text")]:
            raise DataError(
                f"it has no ending, and it is not {file.encoding} text; give it the ending of its "
                'format, or name its encoding, as in encoding="utf-16"'
            )
        yield line, row, context


FORMATS = [Format(kind="text", endings=with_gzip(".txt"), read=read_text)]
