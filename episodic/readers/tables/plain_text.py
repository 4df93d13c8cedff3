"""Read plain text files, each of which is one sample."""

from collections.abc import Iterator

from episodic.errors import DataError
from episodic.readers.contract import File, Format, ReadOptions, Row, with_gzip
from episodic.readers.tables.text_streams import text_of
from episodic.schema.fields import declared
from episodic.schema.records import MAX_SAMPLE_BYTES, TOO_LARGE


def read_text(file: File, options: ReadOptions) -> Iterator[Row]:
    context = file.sample_context()
    if not options.layout and "label" not in dict(context.fixed):
        raise DataError(
            "a .txt file is one sample, and this one is in no class folder; if it is a table, name "
            'it .csv or .tsv, and if it is an unlabelled sample, pass layout="*.txt"'
        )
    # Line ends belong to the system that saved the file, and so does the last one.
    text = text_of(file, MAX_SAMPLE_BYTES, TOO_LARGE).replace("\r\n", "\n").removesuffix("\n")
    yield 0, {declared("text"): text}, context


FORMATS = [Format(kind="text", endings=with_gzip(".txt"), read=read_text)]
