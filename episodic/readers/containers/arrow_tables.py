"""Read Parquet and Arrow files of texts, images or sound, as `datasets` writes them."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import orjson

from episodic.errors import DataError
from episodic.readers.contract import SUBSET, File, Format, ReadOptions, Row
from episodic.readers.expansion import check_expansion
from episodic.readers.memory.collections import KIND_OF_FEATURE, Cast
from episodic.readers.memory.media_values import Undecoded, media_column, undecoded
from episodic.readers.tables.parquet import BATCH_ROWS, ClassNames, with_class_names
from episodic.schema.context import Context
from episodic.schema.matching import Schema

ENDINGS = (".parquet", ".arrow")
BATCH_BYTES = 2**24

_SHARD_OF_SPLIT = re.compile(r"(\w+)-[0-9]{5}-of-[0-9]{5}\b")


class _Table(NamedTuple):
    """An open file: its Arrow schema, and a call that yields some columns in small batches."""

    schema: Any
    batches: Callable[[list[str]], Iterator[Any]]

    def features(self) -> dict[str, dict[str, Any]]:
        """Return what `datasets` has noted of each column."""
        with suppress(LookupError, TypeError, AttributeError, orjson.JSONDecodeError):
            noted = orjson.loads(self.schema.metadata[b"huggingface"])["info"]["features"]
            return {column: own for column, own in noted.items() if isinstance(own, dict)}
        return {}

    def class_names(self) -> ClassNames:
        return {
            column: feature["names"]
            for column, feature in self.features().items()
            if feature.get("_type") == "ClassLabel" and isinstance(feature.get("names"), list)
        }

    def media_column(self, schema: Schema) -> tuple[str, str] | None:
        """Return the column of images or clips, if there is one, and which it holds."""
        features, stand_ins = self.features(), dict[str, object]()
        for column in self.schema:
            if kind := KIND_OF_FEATURE.get(str(features.get(column.name, {}).get("_type"))):
                stand_ins[column.name] = Cast(None, kind, None, None)
            else:  # Its name decides, if it can hold a file or an array at all.
                stand_ins[column.name] = b"" if _may_be_media(column.type) else None
        return media_column(stand_ins, schema)


def read_table(file: File, options: ReadOptions) -> Iterator[Row]:
    context, number, kind = _context_of(file), 0, file.layout.kind
    with open(file.path, "rb") as stream:
        try:
            with _opened(stream) as table:
                media = None
                if kind != "text":
                    if not (found := table.media_column(options.schema)) or found[1] != kind:
                        raise DataError(f"it holds no {kind}, as other files do; load it apart")
                    media = found[0]
                    context = context._replace(media_column=media)
                present, names = table.schema.names, table.class_names()
                used = options.schema.match(present, context).used
                # The schema looks at the other columns too, if they are cheap to read.
                used += [c.name for c in table.schema if c.name not in used and _is_simple(c.type)]
                context = context._replace(unread=tuple(c for c in present if c not in used))
                feature = table.features().get(media or "", {})
                for batch in table.batches(used):
                    for row in batch.to_pylist():
                        if media is not None:
                            row[media] = _sample(row[media], feature, file)
                        yield (number := number + 1), with_class_names(row, names), context
        finally:
            file.check_unchanged(stream.fileno())


def media_in_table(path: str, schema: Schema) -> tuple[str, list[Path]] | None:
    """Return the kind of a file's samples, and the files that it names in place of holding them.

    A file that cannot be read gives None, and is left for its reader to explain.
    """
    is_choosing = False
    try:
        with open(path, "rb") as stream, _opened(stream) as table:
            is_choosing = True
            found = table.media_column(schema)
            is_choosing = False
            return (found[1], _named_files(table, found[0], path)) if found else ("text", [])
    except (DataError, OSError) as error:
        if is_choosing:
            raise DataError(f"{path}: {error}") from None
        return None


def class_names_in(path: str) -> ClassNames:
    """Return the `ClassLabel` names of a file, or none if it cannot be read."""
    with suppress(DataError, OSError), open(path, "rb") as stream, _opened(stream) as table:
        return table.class_names()
    return {}


def _context_of(file: File) -> Context:
    """Return what the path says. `datasets` names files and folders after splits of any name."""
    if file.notes and (split := file.notes[0].get(SUBSET)):
        parts = file.folder.parts if file.layout.pattern else file.folder.parts[:-1]
        return file.layout.of_table(parts, file.name).in_split(split)
    context, shard = file.table_context(), _SHARD_OF_SPLIT.match(file.name)
    return context.in_split(shard[1]) if shard and "split" in dict(context.ambiguities) else context


def _is_simple(column_type: Any) -> bool:
    from pyarrow import types

    tests = types.is_string, types.is_large_string, types.is_integer, types.is_boolean
    return any(test(column_type) for test in (*tests, types.is_dictionary))


def _may_be_media(column_type: Any) -> bool:
    from pyarrow import types

    if types.is_struct(column_type):
        return any(part.name in ("bytes", "array") for part in column_type)
    if types.is_binary(column_type) or types.is_large_binary(column_type):
        return True
    stored = getattr(column_type, "storage_type", column_type)
    return hasattr(getattr(stored, "value_type", None), "value_type")  # A list of lists.


def _file_named(value: object, table: str) -> Path | None:
    if isinstance(value, Mapping) and not value.get("bytes") and "array" not in value:
        value = value.get("path")
    return Path(table).parent / value if isinstance(value, str) else None


def _named_files(table: _Table, column: str, path: str) -> list[Path]:
    """Return the files that a column names, unless its first value shows that it holds them."""
    named: list[Path] = []
    for batch in table.batches([column]):
        for cell in batch.column(0):
            if file := _file_named(value := cell.as_py(), path):
                named.append(file)
            elif value is not None and not named:
                return []
    return named


def _sample(value: object, feature: Mapping[str, Any], file: File) -> Undecoded:
    named = _file_named(value, file.path)
    if named and not os.path.isfile(named):
        return Undecoded(problem=f"it names the file {str(named)!r}, which is missing; copy it")
    mode, rate = feature.get("mode"), feature.get("sampling_rate")
    cast = Cast(named or value, file.layout.kind, mode, rate if isinstance(rate, int) else None)
    return undecoded(cast, file.layout.kind)


@contextmanager
def _opened(stream: IO[bytes]) -> Iterator[_Table]:
    import pyarrow

    is_parquet = stream.name.lower().endswith(".parquet")
    try:
        yield _parquet_table(stream) if is_parquet else _arrow_table(stream)
    except DataError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError, MemoryError) as error:
        name = "Parquet" if is_parquet else "Arrow"
        raise DataError(f"it is not sound {name} ({error}); copy or save it again") from None


def _parquet_table(stream: IO[bytes]) -> _Table:
    import pyarrow.parquet

    table = pyarrow.parquet.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
    about = table.metadata
    size = sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups))
    rows = min(max(BATCH_BYTES * about.num_rows // max(size, 1), 1), BATCH_ROWS)
    return _Table(
        table.schema_arrow, lambda used: table.iter_batches(rows, columns=used, use_threads=False)
    )


def _arrow_table(stream: IO[bytes]) -> _Table:
    import pyarrow.ipc

    has_index = stream.read(6) == b"ARROW1"
    stream.seek(0)
    reader = pyarrow.ipc.open_file(stream) if has_index else pyarrow.ipc.open_stream(stream)

    def batches(used: list[str]) -> Iterator[Any]:
        size, packed = 0, os.fstat(stream.fileno()).st_size
        stored = map(reader.get_batch, range(reader.num_record_batches)) if has_index else reader
        for whole in stored:
            batch = whole.select(used)
            batch.validate(full=True)  # Arrow would follow a damaged offset out of its buffer.
            check_expansion(size := size + batch.nbytes, packed)
            yield from (batch.slice(at, BATCH_ROWS) for at in range(0, len(batch), BATCH_ROWS))
        # A stream that was cut between two batches would otherwise pass for a whole one.
        stream.seek(max(packed - 4, 0))
        if not has_index and stream.read(4) != bytes(4):
            raise DataError("it is cut short; copy or save it again")

    return _Table(reader.schema, batches)


FORMATS = [Format(kind="text", endings=ENDINGS, read=read_table, many_samples=True)]
CONTAINERS = FORMATS
