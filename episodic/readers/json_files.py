"""Read JSON sample files and JSON Lines."""

from collections.abc import Iterator
from functools import partial

import orjson

from episodic.errors import DataError
from episodic.readers.files import File, ReadOptions, Row
from episodic.readers.records import MAX_SAMPLE_BYTES, TOO_LARGE

BYTE_ORDER_MARK = "\ufeff"


def read_json(file: File, options: ReadOptions) -> Iterator[Row]:
    if file.size > MAX_SAMPLE_BYTES:
        raise DataError(TOO_LARGE)
    text = file.read_bytes().decode(file.encoding).removeprefix(BYTE_ORDER_MARK)
    try:
        yield 0, orjson.loads(text), file.sample_fields()
    except orjson.JSONDecodeError as error:
        yield error.lineno, _invalid(error), file.sample_fields()


def read_json_lines(file: File, options: ReadOptions) -> Iterator[Row]:
    fields = file.table_fields()
    with open(file.path, encoding=file.encoding) as stream:
        for number, line in enumerate(iter(partial(stream.readline, MAX_SAMPLE_BYTES), ""), 1):
            if len(line) == MAX_SAMPLE_BYTES:
                raise DataError(f"at line {number}, {TOO_LARGE}")
            if line := line.removeprefix(BYTE_ORDER_MARK).strip():
                try:
                    yield number, orjson.loads(line), fields
                except orjson.JSONDecodeError as error:
                    yield number, _invalid(error), fields
        file.check_unchanged(stream.fileno())


def _invalid(error: orjson.JSONDecodeError) -> DataError:
    if not error.doc.strip():
        return DataError("it is empty")
    if error.doc.startswith(("NaN", "Infinity", "-Infinity", "nfinity"), error.pos):
        return DataError(f"it holds NaN or infinity at column {error.colno}, which JSON cannot")
    return DataError(f"it is not valid JSON ({error.msg}, at column {error.colno})")
