"""Turn arrays in memory into columns that the gather can serve."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from episodic.columns import IGNORED, LABELS, MASK, Array, Axis, Column, Ragged
from episodic.errors import DataError, listed
from episodic.rng import Ints
from episodic.sequences.time_axis import INPUTS
from episodic.store.in_memory import MemoryColumns

STEPS = Axis(name="steps", mask=MASK)

# Under each key, the values of all samples: stacked, or end to end if they differ in length.
ValuesByKey = Mapping[str, Array | Ragged]


def memory_columns(values: ValuesByKey, aligned: Collection[str]) -> MemoryColumns:
    """Declare a column for each of `values`. The `aligned` keys share the input's axis."""
    columns = {}
    for name, rows in values.items():
        array, axis = rows, None
        if isinstance(array, Ragged):
            array, axis = array.values, STEPS if name in aligned else Axis(name=name)
        is_float = array.dtype.kind == "f" or name in ("input_values", "input_features")
        needs_sign = axis and name == LABELS and array.dtype.kind in "ub"  # Padding is -100.
        column = Column(
            name=name,
            dtype=(np.promote_types(array.dtype, np.int8) if needs_sign else array.dtype).name,
            shape=array.shape[1:],
            axis=axis,
            fill=IGNORED if name == LABELS else 0,
            served_as="float32" if is_float else "int64",
            is_extra=name not in INPUTS,
        )
        columns[column] = rows
    return MemoryColumns(columns)


def by_key(samples: Any) -> ValuesByKey:
    if isinstance(samples, Mapping):
        if all(isinstance(rows, Ragged) or hasattr(rows, "shape") for rows in samples.values()):
            return {
                name: rows if isinstance(rows, Ragged) else _numbers(name, rows)
                for name, rows in samples.items()
            }
        return {name: _joined(name, rows) for name, rows in samples.items()}
    samples = list(samples)
    if not samples or not all(isinstance(sample, Mapping) for sample in samples):
        raise DataError("Arrays needs at least one sample, and each as a dict of arrays.")
    for number, sample in enumerate(samples):
        if sample.keys() != samples[0].keys():
            raise DataError(f"Sample {number} has the keys {listed(sample)}, unlike the first.")
    return {name: _joined(name, [sample[name] for sample in samples]) for name in samples[0]}


def without_padding(values: ValuesByKey) -> ValuesByKey:
    """Return rows that came padded, with an attention mask, at their own lengths."""
    if (mask := values.get(MASK)) is None:
        return values
    if not isinstance(mask, Ragged) and mask.ndim != 2:
        raise DataError("An attention_mask has one flag for each step of each sample.")
    flags, sizes = mask if isinstance(mask, Ragged) else (mask.ravel(), lengths_of(mask))
    lengths = np.bincount(np.arange(len(sizes)).repeat(sizes), flags != 0).astype(np.int64)
    cut = {name: rows for name, rows in values.items() if name != MASK}
    for name, rows in cut.items():
        if np.array_equal(lengths_of(rows), sizes):
            flat = rows.values if isinstance(rows, Ragged) else rows.reshape(-1, *rows.shape[2:])
            cut[name] = Ragged(flat[flags != 0], lengths)
    return cut


def _numbers(name: str, values: Any) -> Array:
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise DataError(f"{name!r} must be an array of numbers: {error}") from None
    has_float_tokens = name == "input_ids" and array.dtype.kind == "f" and array.size > 0
    if array.dtype.kind not in "fiub" or has_float_tokens:
        raise DataError(
            f"{name!r} cannot hold {array.dtype}: use numbers, and integers for tokens."
        )
    return array


def _joined(name: str, rows: Any) -> Array | Ragged:
    arrays = [_numbers(name, row) for row in rows]
    for number, array in enumerate(arrays):
        if (array.ndim, array.shape[1:]) != (arrays[0].ndim, arrays[0].shape[1:]):
            raise DataError(
                f"{name!r} has the shape {array.shape} in sample {number}, and {arrays[0].shape} "
                "in the first. Only the length may differ."
            )
    if len({array.shape for array in arrays}) < 2:
        return np.array(arrays)
    return Ragged(np.concatenate([*filter(len, arrays)]), np.array([*map(len, arrays)]))


def lengths_of(values: Array | Ragged) -> Ints:
    """Return the steps of each sample. A single number has none."""
    if isinstance(values, Ragged):
        return values.lengths
    return np.full(np.shape(values)[:1] or 0, values.shape[1] if values.ndim > 1 else 0)
