"""Read samples that are Python objects rather than files.

They are written out as JSON Lines first. That gives a digest, by which their store is found
again, without holding them all or going through a generator twice.
"""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import orjson
import xxhash

from episodic.errors import DataError, listed
from episodic.readers.tables.parquet import BATCH_ROWS, ClassNames, with_class_names
from episodic.schema.media import ASKED_MODE, ASKED_RATE, Notes

IN_MEMORY = "the samples passed in"

_OPTIONS = orjson.OPT_APPEND_NEWLINE | orjson.OPT_NON_STR_KEYS
_DECLARED = {"Image": "images", "Audio": "audio"}


class Declared(NamedTuple):
    """An undecoded value of an `Image` or `Audio` column, and what `datasets` would make of it."""

    stored: object
    kind: str
    notes: Notes


def as_rows(samples: Any) -> Any:
    """Return a `datasets` object or a data frame as dicts, and anything else as it is."""
    if hasattr(samples, "features") and hasattr(samples, "iter"):
        return _dataset_rows(samples)
    if hasattr(samples, "itertuples"):  # Pandas, whose mixed columns Arrow would refuse.
        if named := [name for name in samples.index.names if name and name not in samples.columns]:
            samples = samples.reset_index(named)
        columns = list(map(str, samples.columns))
        if twice := [column for column in set(columns) if columns.count(column) > 1]:
            raise DataError(f"The data frame has two columns named {listed(twice)}. Rename one.")
        return (dict(zip(columns, row, strict=True)) for row in samples.itertuples(False, None))
    if hasattr(samples, "__arrow_c_stream__") and getattr(samples, "ndim", 2) == 2:
        from pyarrow import RecordBatchReader

        batches = RecordBatchReader.from_stream(samples)
        pieces = (b.slice(at, BATCH_ROWS) for b in batches for at in range(0, len(b), BATCH_ROWS))
        return (row for piece in pieces for row in piece.to_pylist())
    return samples


def class_names_of(samples: Any) -> ClassNames:
    """Return the names of each `ClassLabel` column, if `samples` is a `datasets` object."""
    features = getattr(samples, "features", None)
    if not isinstance(features, Mapping):
        return {}
    return {column: kind.names for column, kind in features.items() if hasattr(kind, "int2str")}


def _dataset_rows(dataset: Any) -> Iterator[dict[str, Any]]:
    features, names = dataset.features or {}, class_names_of(dataset)
    if getattr(dataset, "format", {}).get("type") == "custom":  # with_transform
        yield from (with_class_names(row, names) for row in dataset)
        return
    media = {
        column: (
            _DECLARED[name],
            {n: v for n in (ASKED_MODE, ASKED_RATE) if (v := vars(kind).get(n))},
        )
        for column, kind in features.items()
        if (name := type(kind).__name__) in _DECLARED
    }
    for table in dataset.with_format("arrow").iter(BATCH_ROWS):
        for row in table.to_pylist():
            for column, about in media.items():
                row[column] = Declared(row[column], *about)
            yield with_class_names(row, names)


def spool(rows: Iterable[Any], path: Path) -> str:
    """Write `rows` to `path`, and return their digest."""
    digest = xxhash.xxh3_128()
    with path.open("wb") as stream:
        for number, row in enumerate(rows, 1):
            try:
                line = orjson.dumps(row, default=_for_json, option=_OPTIONS)
            except orjson.JSONEncodeError as error:
                raise DataError(
                    f"Sample {number} of those passed in cannot be read: {error}. "
                    "Pass dicts that hold only texts, numbers, lists and arrays."
                ) from error
            digest.update(line)
            stream.write(line)
    return digest.hexdigest()


def plain(value: Any) -> object:
    """Return a value of NumPy, torch or pandas as a built-in one."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    return value.tolist() if hasattr(value, "tolist") else value


def _for_json(value: Any) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    # A column that we do not use may hold anything. In one that we do, this gets an error.
    return {type(value).__name__: None} if (built_in := plain(value)) is value else built_in
