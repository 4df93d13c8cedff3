"""Read plain text files, each of which is one sample."""

from collections.abc import Iterator

from episodic.errors import DataError
from episodic.readers.contract import File, ReadOptions, Row
from episodic.readers.tables.text_streams import text_of
from episodic.schema.records import MAX_SAMPLE_BYTES, TOO_LARGE


def read_text(file: File, options: ReadOptions) -> Iterator[Row]:
    fields = file.sample_fields()
    if not options.layout and "label" not in dict(fields.fixed):
        raise DataError(
            "a .txt file is one sample, and this one is in no class folder; if it is a table, name "
            'it .csv or .tsv, and if it is an unlabelled sample, pass layout="*.txt"'
        )
    # Line ends belong to the system that saved the file, and so does the last one.
    text = text_of(file, MAX_SAMPLE_BYTES, TOO_LARGE).replace("\r\n", "\n").removesuffix("\n")
    yield 0, {"text": text}, fields
