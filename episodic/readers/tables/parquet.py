"""Read Arrow data: Parquet files, and the tables behind `datasets` objects."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import orjson

from episodic.errors import DataError
from episodic.readers.contract import File, Format, ReadOptions, Row

BATCH_ROWS = 1000
BATCH_BYTES = 2**24

ClassNames = Mapping[str, Sequence[str]]


def read_parquet(file: File, options: ReadOptions) -> Iterator[Row]:
    import pyarrow
    import pyarrow.parquet

    context, number = file.table_context(), 0
    with open(file.path, "rb") as stream:
        try:
            table = pyarrow.parquet.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
            schema, about = table.schema_arrow, table.metadata
            used = options.schema.match(schema.names, context).used
            # The schema looks at the other columns too, if they are cheap to read.
            used += [c.name for c in schema if c.name not in used and _is_simple(c.type)]
            context = context._replace(unread=tuple(c for c in schema.names if c not in used))
            size = sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups))
            rows = min(max(BATCH_BYTES * about.num_rows // max(size, 1), 1), BATCH_ROWS)
            names = _class_names(schema)
            for batch in table.iter_batches(rows, columns=used, use_threads=False):
                for row in batch.to_pylist():
                    yield (number := number + 1), with_class_names(row, names), context
        except DataError:
            raise
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            raise DataError(f"it is not sound Parquet ({error}); copy or save it again") from None
        finally:
            file.check_unchanged(stream.fileno())


def _is_simple(kind: Any) -> bool:
    from pyarrow import types

    tests = types.is_string, types.is_large_string, types.is_integer, types.is_boolean
    return any(test(kind) for test in (*tests, types.is_dictionary))


def with_class_names(row: dict[str, Any], names: ClassNames) -> dict[str, Any]:
    """Replace the numbers of `ClassLabel` columns by names, and -1 by no label."""
    for column, classes in names.items():
        if isinstance(number := row.get(column), int) and number < len(classes):
            row[column] = classes[number] if number >= 0 else None
    return row


def class_names_in(path: str) -> ClassNames:
    """Return the `ClassLabel` names of a Parquet file, or none if it cannot be read."""
    import pyarrow.parquet

    with suppress(pyarrow.ArrowException, OSError, ValueError), open(path, "rb") as stream:
        return _class_names(pyarrow.parquet.read_schema(stream))
    return {}


def _class_names(schema: Any) -> ClassNames:
    """Return the `ClassLabel` names that `datasets` leaves in a file's metadata."""
    with suppress(LookupError, TypeError, AttributeError, orjson.JSONDecodeError):
        features = orjson.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {
            column: list(feature["names"])
            for column, feature in features.items()
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
        }
    return {}


FORMATS = [Format(kind="text", endings=(".parquet",), read=read_parquet, many_samples=True)]
