"""Turn the value in a cell into the value of a field, or say what is wrong with it.

Each function's `DataError` completes the sentence "Its label ...", whatever the field.
"""

import ast
import math
import re
from array import array
from contextlib import suppress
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

_YES = ("true", "t", "yes", "y", "1", "1.0", "1,0")
_NO = ("false", "f", "no", "n", "0", "0.0", "0,0", "", "none", "null", "nan")

# Lists as Python and NumPy print them, which is how pandas writes them into a cell.
_QUOTED = r"""'(?:[^'\\\n]|\\[\\'"nrtxuU])*'|"(?:[^"\\\n]|\\[\\'"nrtxuU])*\""""
_WORD_LIST = re.compile(rf"\[\s*(?:(?:{_QUOTED})[\s,]*)*\]")
_LABEL_LIST = re.compile(
    r"\[[-+.0-9\s]*\]"  # [0 1], [3] or []
    r"|\[(?=.*,)[^\[\]]*\]"  # [0, 1] or [joy, anger]
    r"|\((?=.*,)[-0-9\s,]*\)|\{[-0-9\s,]+\}"  # (0, 1) or {0, 1}
    r"""|[\[({]\s*['"].*['"],?\s*[\])}]""",  # ['joy' 'anger']
    re.DOTALL,
)
_NUMPY_SCALAR = re.compile(r"np\.(?:float|int)[0-9]+\(([^()]*)\)")


def described(value: object) -> str:
    kinds = {list: "a list", dict: "an object", str: "a text", bool: "true or false"}
    matching = (words for kind, words in kinds.items() if isinstance(value, kind))
    return "null" if value is None else next(matching, "a number")


def as_text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list) and _are_words(value):
        return " ".join(value)
    if isinstance(value, list | dict):
        raise DataError(
            f'is {described(value)}; write one object per sample, as orient="records" does'
        )
    raise DataError(f"is {described(value)}; put it in quotes")


def _are_words(items: list[object]) -> bool:
    """Return whether a list is one text's words, and not a whole column of texts."""
    texts = [item for item in items if isinstance(item, str)]
    phrases = sum(" " in text.strip() for text in texts)
    return len(texts) == len(items) and (not phrases or phrases < len(items) / 2)


def words_in(cell: str) -> list[str] | str:
    """Return the words of a cell such as `['tin', 'falls']`, and any other cell as it is."""
    if _WORD_LIST.fullmatch(cell.strip()):
        with suppress(SyntaxError, ValueError):
            return [ast.literal_eval(word) for word in re.findall(_QUOTED, cell)]
    return cell


def as_label(value: object) -> str | None:
    """Return a class's name. Brackets alone, as in `[UNK]`, do not make it a list."""
    if isinstance(value, list) or (isinstance(value, str) and _LABEL_LIST.fullmatch(value.strip())):
        raise DataError(
            f"must be one text or number, not a list ({value!s:.40}); several labels for a sample "
            "are not served yet, so give each sample one, without brackets"
        )
    return as_name(value)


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
    word = str(value).strip().lower()
    if word not in _YES and word not in _NO:
        raise DataError(
            f"is {value!r:.40}, which is neither yes nor no; write true or false, "
            "or ignore the column with columns={'augmented': None}"
        )
    return word in _YES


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
            value = _numbers_in(value.strip()) if value.strip() else None
        if value is None:
            return NO_VECTOR
        if isinstance(value, dict):
            keys, names = _class_order(tuple(value))
            value = [value[key] for key in keys]
        numbers = array("f", value)
    except DataError:
        raise
    except (TypeError, OverflowError, ValueError):
        raise DataError(
            "must be a list of numbers, or an object of class names and numbers, with no NaN or "
            'null; in a cell write JSON: [0.5, -1] or {"a": 0.5, "b": -1}'
        ) from None
    if not math.isfinite(sum(numbers)):
        raise DataError("holds NaN or infinity; compute it again")
    return numbers.tobytes(), names or len(numbers)


def _numbers_in(cell: str) -> Any:
    """Return what a cell holds as JSON, or as NumPy prints an array: `[ 2.5 -1. ]`."""
    try:
        return orjson.loads(cell)
    except orjson.JSONDecodeError:
        if cell[0] + cell[-1] != "[]":
            raise
    if "..." in cell:
        raise DataError(
            'has "..." where NumPy left numbers out; save it again, with .tolist() on each array'
        )
    numbers = _NUMPY_SCALAR.sub(r"\1", cell[1:-1])
    return [float(number) for number in numbers.split("," if "," in numbers else None)]


@lru_cache(maxsize=64)
def _class_order(keys: tuple[str, ...]) -> tuple[list[str], tuple[str, ...]]:
    key_of_name = {name_of(key) or "": key for key in keys}
    if len(key_of_name) < len(keys):
        raise DataError("names a class twice")
    names = tuple(sorted(key_of_name, key=natural_order))
    return [key_of_name[name] for name in names], names
