"""Iterate over the collections that users hold samples in, as rows of built-in values."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import is_dataclass
from enum import Enum
from pathlib import PurePath
from typing import Any, NamedTuple
from uuid import UUID

from episodic.errors import DataError, EpisodicError, listed
from episodic.readers.tables.parquet import BATCH_ROWS, ClassNames, with_class_names

KIND_OF_FEATURE = {"Image": "images", "Audio": "audio"}


class _OtherObject(dict[str, None]):
    """Stands for a value that is not passed on."""


class Cast(NamedTuple):
    """An undecoded value of an `Image` or `Audio` column, and what `datasets` would make of it."""

    stored: Any
    kind: str
    mode: str | None
    rate: int | None


class Collection:
    """What the user passed, whichever library it is of.

    Attributes:
        class_names: The names of each `ClassLabel` column.
        repeats: Whether going through it again gives the same rows.
    """

    def __init__(self, samples: Any) -> None:
        self._samples = samples
        self._is_dataset = hasattr(samples, "features") and hasattr(samples, "iter")
        self._features = (samples.features or {}) if self._is_dataset else {}
        self.class_names: ClassNames = {
            column: kind.names
            for column, kind in self._features.items()
            if hasattr(kind, "int2str")
        }
        self._is_frame = hasattr(samples, "itertuples")
        if self._is_dataset:
            # with_transform runs the user's function, which may be random.
            self._is_arrow = getattr(samples, "format", {}).get("type") != "custom"
            self.repeats = self._is_arrow and hasattr(samples, "__len__")
            return
        has_stream = hasattr(samples, "__arrow_c_stream__") and getattr(samples, "ndim", 2) == 2
        self._is_arrow = has_stream and not self._is_frame  # Arrow refuses pandas's mixed columns.
        if self._is_arrow:
            self.repeats = hasattr(samples, "__len__")
        elif isinstance(samples, Iterable) and not isinstance(samples, Mapping | bytes):
            self.repeats = self._is_frame or isinstance(samples, list | tuple)
        else:
            raise EpisodicError(
                f"Cannot load a {type(samples).__name__}. Pass a path, an iterable of dicts, "
                "a data frame, or a mapping from splits to either."
            )

    def arrow_batches(self) -> Iterator[Any] | None:
        """Return the samples in small batches, if Arrow holds them."""
        if not self._is_arrow:
            return None
        if self._is_dataset:
            tables = self._samples.with_format("arrow").iter(BATCH_ROWS)
            return (batch for table in tables for batch in table.to_batches())
        from pyarrow import RecordBatchReader

        batches = RecordBatchReader.from_stream(self._samples)
        return (b.slice(at, BATCH_ROWS) for b in batches for at in range(0, len(b), BATCH_ROWS))

    def __iter__(self) -> Iterator[Any]:
        if self._is_frame:
            return _frame_rows(self._samples)
        if (batches := self.arrow_batches()) is None:
            rows: Iterator[Any] = map(_as_row, self._samples)
        else:
            rows = (row for batch in batches for row in self._with_casts(batch.to_pylist()))
        return (
            (with_class_names(row, self.class_names) for row in rows) if self.class_names else rows
        )

    def _with_casts(self, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        for column, feature in self._features.items():
            if kind := KIND_OF_FEATURE.get(type(feature).__name__):
                asked = vars(feature).get("mode"), vars(feature).get("sampling_rate")
                for row in rows:
                    row[column] = Cast(row[column], kind, *asked)
        return rows


def plain(value: Any) -> Any:
    """Return a value of NumPy, torch, pandas or the like as a built-in one. NaN is None."""
    if value is None or type(value) in (str, int, bool, list):
        return value
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, Enum):
        return plain(value.value)
    if isinstance(value, float):
        return float(value) if value == value else None
    if isinstance(value, Mapping):
        return {str(plain(key)): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple) and not isinstance(value, Cast):
        return list(value)
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if isinstance(value, str | int | UUID | PurePath):
        return str(value)
    # A column that no field needs may hold anything. In one that a field does, this is refused.
    return _OtherObject({type(value).__name__: None})


def _as_row(sample: Any) -> Any:
    if type(sample) is dict:
        return sample
    if isinstance(sample, list | tuple) and len(sample) == 2 and isinstance(sample[0], str):
        return {"text": sample[0], "label": sample[1]}
    if is_dataclass(sample) and not isinstance(sample, type):
        return {name: getattr(sample, name) for name in sample.__dataclass_fields__}
    return dict(sample) if isinstance(sample, Mapping) else sample


def _frame_rows(frame: Any) -> Iterator[dict[str, Any]]:
    if named := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(named)
    columns = list(map(str, frame.columns))
    if twice := [column for column in set(columns) if columns.count(column) > 1]:
        raise DataError(f"The data frame has two columns named {listed(twice)}. Rename one.")
    return (dict(zip(columns, row, strict=True)) for row in frame.itertuples(False, None))
