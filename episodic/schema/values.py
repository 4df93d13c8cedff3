"""Turn the value in a cell into the value of a field, or say what is wrong with it.

Each function's `DataError` completes the sentence "Its label ...", whatever the field.
"""

import math
from array import array
from functools import lru_cache
from pathlib import Path
from typing import Any

import orjson

from episodic.errors import DataError
from episodic.schema.names import name_of, natural_order

# The form of a teacher's vector: its width (0 if there is none), or its class names.
Form = int | tuple[str, ...]


# A teacher's numbers as float32, in natural order of class if they have names.
Vector = tuple[bytes, Form]
NO_VECTOR: Vector = (b"", 0)


def described(value: object) -> str:
    kinds = {list: "a list", dict: "an object", str: "a text", bool: "true or false"}
    return "null" if value is None else kinds.get(type(value), "a number")


def as_text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list | dict):
        raise DataError(
            f'is {described(value)}; write one object per sample, as orient="records" does'
        )
    raise DataError(f"is {described(value)}; put it in quotes")


def as_name(value: object) -> str | None:
    if isinstance(value, list | dict):
        raise DataError(f"must be one text or number, not {described(value)}")
    if name := name_of(value):
        name.encode()  # Raises if it was read in the wrong encoding.
    return name


def as_id(value: object) -> str | None:
    """Return a name. An id may also have parts, as some published ones do."""
    return str(value) if isinstance(value, list | dict) else as_name(value)


def as_flag(value: object) -> bool:
    return str(value).strip().lower() in ("true", "1", "1.0", "yes")


def as_number(value: Any) -> float | None:
    if isinstance(value, str):
        value = value.strip().replace(",", ".") or None
    try:
        number = None if value is None else float(value)
    except (ValueError, TypeError, OverflowError):
        number = math.nan
    if number is not None and math.isnan(number):
        raise DataError(f"must be a number, not {value!r:.40}")
    return number


def as_path(value: object) -> Path:
    """Return a file that a recipe has named. Text in the data cannot name one this way."""
    if not isinstance(value, Path):
        raise DataError("cannot be given in a table")
    return value


def as_vector(value: Any) -> Vector:
    names = None
    try:
        if isinstance(value, str):
            value = orjson.loads(value) if value.strip() else None
        if value is None:
            return NO_VECTOR
        if isinstance(value, dict):
            keys, names = _class_order(tuple(value))
            value = [value[key] for key in keys]
        numbers = array("f", value)
    except (TypeError, OverflowError, orjson.JSONDecodeError):
        raise DataError(
            "must be a list of numbers, or an object of class names and numbers, with no NaN or "
            'null; in a cell write JSON: [0.5, -1] or {"a": 0.5, "b": -1}'
        ) from None
    if not math.isfinite(sum(numbers)):
        raise DataError("holds NaN or infinity; compute it again")
    return numbers.tobytes(), names or len(numbers)


@lru_cache(maxsize=64)
def _class_order(keys: tuple[str, ...]) -> tuple[list[str], tuple[str, ...]]:
    key_of_name = {name_of(key) or "": key for key in keys}
    if len(key_of_name) < len(keys):
        raise DataError("names a class twice")
    names = tuple(sorted(key_of_name, key=natural_order))
    return [key_of_name[name] for name in names], names
