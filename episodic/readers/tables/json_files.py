"""Read JSON, which holds one sample or many, and JSON Lines."""

from collections.abc import Iterator
from typing import Any

import orjson

from episodic.errors import DataError, listed
from episodic.readers.contract import File, Format, ReadOptions, Row, with_gzip
from episodic.readers.tables.keyed_classes import samples_by_class
from episodic.readers.tables.text_streams import first_line_of, lines_of, text_of
from episodic.schema.fields import NATIVE_TEXT
from episodic.schema.names import SPLIT_WORD, SPLITS

# JSON is parsed whole, and takes several times its size in memory.
MAX_JSON_BYTES = 256 * 2**20
_TOO_LARGE = f"it is over the limit of {MAX_JSON_BYTES >> 20} MiB for JSON; save it as JSON Lines"


def read_json(file: File, options: ReadOptions) -> Iterator[Row]:
    if file.size > MAX_JSON_BYTES and _is_by_line(file):
        return _read_lines(file)
    try:
        document = orjson.loads(text_of(file, MAX_JSON_BYTES, _TOO_LARGE))
    except orjson.JSONDecodeError as error:
        if _is_by_line(file):  # As datasets and pandas write it.
            return _read_lines(file)
        raise _invalid(error, f"line {error.lineno}, ") from None
    if type(document) is list:
        return _read_lists(file, {"": document})
    if type(document) is dict and NATIVE_TEXT not in document:
        if by_class := samples_by_class(document, options.schema, file.layout.alone):
            return _read_lists(file, by_class, are_splits="" not in by_class)
        lists = {key: value for key, value in document.items() if _holds_samples(value)}
        if lists and not any(map(options.schema.holds_samples, document)):
            return _read_lists(file, lists)
    return iter([(0, document, file.sample_context())])


def read_json_lines(file: File, options: ReadOptions) -> Iterator[Row]:
    is_a_list = first_line_of(file).startswith("[")
    return read_json(file, options) if is_a_list and not _is_by_line(file) else _read_lines(file)


def _read_lines(file: File) -> Iterator[Row]:
    context = file.table_context()
    for number, line in enumerate(lines_of(file), 1):
        if line := line.strip():
            try:
                yield number, _as_record(orjson.loads(line)), context
            except orjson.JSONDecodeError as error:
                yield number, _invalid(error, ""), context


def _read_lists(file: File, lists: dict[str, list[Any]], are_splits: bool = False) -> Iterator[Row]:
    """Yield the samples of each list. Keys are splits, except a lone one such as "data"."""
    if (
        len(lists) > 1
        and not are_splits
        and not any(SPLIT_WORD.search(key.lower()) for key in lists)
    ):
        raise DataError(
            f"its keys {listed(lists)} could be splits, classes or languages; "
            "write one list, with that as a field of each sample"
        )
    whole, number = file.table_context(), 0
    for key, items in lists.items():
        is_split = are_splits or len(lists) > 1 or key.strip().lower() in SPLITS
        context = whole.in_split(key) if is_split else whole
        for item in items:
            yield (number := number + 1), _as_record(item), context


def _holds_samples(value: object) -> bool:
    return type(value) is list and bool(value) and type(value[0]) in (dict, list)


def _as_record(item: Any) -> object:
    if type(item) is list and len(item) == 2:
        return {"text": item[0], "label": item[1]}
    return item


def _is_by_line(file: File) -> bool:
    """Return whether the first line is a whole sample, which more lines may follow."""
    try:
        first = orjson.loads(first_line_of(file))
    except (orjson.JSONDecodeError, DataError):
        return False
    return not _holds_samples(first)


def _invalid(error: orjson.JSONDecodeError, line: str) -> Exception:
    if "UTF-8" in error.msg:
        return UnicodeError()
    where = f"at {line}column {error.colno}"
    if not error.doc.strip():
        return DataError("it is empty")
    if error.doc.startswith(("NaN", "Infinity", "-Infinity", "nfinity"), error.pos):
        return DataError(f"it holds NaN or infinity {where}, which JSON cannot")
    return DataError(f"it is not valid JSON ({error.msg}, {where})")


FORMATS = [
    Format(kind="text", endings=with_gzip(".json"), read=read_json),
    Format(kind="text", endings=with_gzip(".jsonl", ".ndjson"), read=read_json_lines),
]
