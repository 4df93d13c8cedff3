"""Turn rows, from whatever format, into checked records. Every reader ends here."""

import math
import re
from array import array
from dataclasses import dataclass, field, replace
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

import orjson
from xxhash import xxh3_64_intdigest

from episodic.errors import DataError
from episodic.readers.discovery.layout import PathFields
from episodic.schema.fields import NATIVE_TEXT, Chosen, Keys, find_keys
from episodic.schema.media import SPEAKER, Media
from episodic.schema.names import (
    UNSPLIT,
    is_training_split,
    name_of,
    named_for_training,
    natural_order,
    split_name,
)

MAX_SAMPLE_BYTES = 8 * 2**20
TOO_LARGE = f"it is over the limit of {MAX_SAMPLE_BYTES >> 20} MiB for one sample; split it up"

# The form of a teacher's vector: its width (0 if there is none), or its class names.
Form = int | tuple[str, ...]

# What a record has. `cell` numbers the cells of its chunk, and `file` the files of the corpus.
FIELDS = (
    *("text", "text_pair", "identity", "cell", "group", "id"),
    *("vector", "augmented", "file", "line", "media"),
)
_HAS_LINES = re.compile(r"\.(csv|tsv|jsonl|ndjson)(\.gz)?$", re.IGNORECASE)


@dataclass(frozen=True)
class Rejected:
    """A sample or file that could not be used.

    `line` is the row in a format without lines, and None if the whole file is meant.
    """

    file: str
    line: int | None
    reason: str

    def __str__(self) -> str:
        return f"{place(self.file, self.line)}: {self.reason}"


def place(file: str, line: int | None) -> str:
    return f"{file}, {'line' if _HAS_LINES.search(file) else 'row'} {line}" if line else file


class Cell(NamedTuple):
    """What the samples of one class of one task in one split have in common."""

    split: str
    teacher: str | None
    language: str | None
    label: str | None
    form: Form


@dataclass
class Records:
    """A chunk of records in the making.

    Attributes:
        columns: The user's `columns=`.
        keep_augmented: Whether augmented copies were asked for.
    """

    columns: Chosen
    keep_augmented: bool
    items: list[tuple[Any, ...]] = field(default_factory=list)
    cells: list[Cell] = field(default_factory=list)
    rejected: list[tuple[int, Rejected]] = field(default_factory=list)
    media_bytes: int = 0
    # Rows repeat the same columns and the same few names, so each is worked out once.
    _keys: dict[object, tuple[Keys, dict[str, Any]]] = field(default_factory=dict)
    _cell_numbers: dict[object, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.items)

    def values(self, name: str) -> list[Any]:
        """Return one of `FIELDS` for every record."""
        return list(map(itemgetter(FIELDS.index(name)), self.items))

    def add(self, row: object, path_fields: PathFields, file: int, line: int) -> None:
        """Add a row, or raise `DataError` with what is wrong with it."""
        if not isinstance(row, dict):
            if isinstance(row, Media):
                return self._add_media(row, path_fields, file, line)
            raise DataError(f"a sample must be an object with a text, not {_kind(row)}")
        known = self._keys.get(signature := (path_fields, *row))
        if known is None:
            keys = find_keys(row, self.columns, dict(path_fields.fixed), dict(path_fields.implied))
            for unclear, doubt in path_fields.doubts:
                if getattr(keys, unclear) is None and unclear not in self.columns:
                    raise DataError(doubt)
            known = self._keys[signature] = keys, dict(path_fields.implied + path_fields.fixed)
        keys, path = known
        get = row.get

        augmented = path.get("augmented") or (keys.augmented and _is_true(row[keys.augmented]))
        if augmented and not self.keep_augmented:
            return
        text, pair = _texts(row[keys.text], get(keys.text_pair), keys.text == NATIVE_TEXT)
        # The byte 0xFF is never part of UTF-8, so no single text can pass for a pair.
        content = text.encode() if pair is None else text.encode() + b"\xff" + pair.encode()
        if len(content) > MAX_SAMPLE_BYTES:
            raise DataError(TOO_LARGE)
        vector, form = _vector(row[keys.teacher_encoding]) if keys.teacher_encoding else (b"", 0)
        group = get(keys.group, path.get("group"))
        group = "" if group is None else _name("group", group) or ""

        label = get(keys.label, path.get("label"))
        # The type is there because True == 1.
        names = signature, get(keys.split), get(keys.teacher), get(keys.language), form
        try:
            cell = self._cell_numbers[names, label, type(label)]
        except (KeyError, TypeError):
            split, teacher, language, name = (
                _name(field, get(getattr(keys, field), path.get(field)))
                for field in ("split", "teacher", "language", "label")
            )
            split = _agreed_split(split, path_fields.given_split)
            cell = self._cell_numbers[names, label, type(label)] = len(self.cells)
            self.cells.append(Cell(split, teacher, language, name, form))
        if augmented and not is_training_split(self.cells[cell].split):
            return
        identity, given_id = xxh3_64_intdigest(content), get(keys.id)
        given_id = (
            str(given_id) if isinstance(given_id, list | dict) else _name("id", given_id) or ""
        )
        self.items.append(
            (text, pair, identity, cell, group, given_id, vector, bool(augmented), file, line, None)
        )

    def _add_media(self, media: Media, path_fields: PathFields, file: int, line: int) -> None:
        said = {**dict(path_fields.implied), **media.notes, **dict(path_fields.fixed)}
        if "problem" in said:
            raise DataError(said["problem"])
        # A published subset is a split of its own, unless the user puts it in one.
        subset = None if path_fields.given_split else said.get("subset")
        names = (
            said.get("split") or subset,
            said.get("teacher"),
            said.get("language"),
            said.get("label"),
        )
        if (cell := self._cell_numbers.get((path_fields, names))) is None:
            split, teacher, language, label = (_name("path", name) for name in names)
            split = _agreed_split(split, path_fields.given_split)
            cell = self._cell_numbers[path_fields, names] = len(self.cells)
            self.cells.append(Cell(split, teacher, language, label, 0))
        augmented = bool(said.get("augmented"))
        if augmented and not is_training_split(self.cells[cell].split):
            return
        group = _name("group", said.get("group", said.get(SPEAKER))) or ""
        text, identity = said.get("text", ""), media.identity()
        self.items.append(
            (text, None, identity, cell, group, "", b"", augmented, file, line, media)
        )
        self.media_bytes += media.values.nbytes

    def training(self) -> "Records":
        """Return the records of the splits that are named for training."""
        cell = FIELDS.index("cell")
        is_wanted = [named_for_training(own.split) for own in self.cells]
        items = [item for item in self.items if is_wanted[item[cell]]]
        return replace(self, items=items)


def _agreed_split(found: str | None, given: str | None) -> str:
    if found and given and split_name(found) not in (given, UNSPLIT):
        raise DataError(
            f"it is in split {found!r} but was passed as {given!r}; load the data without naming "
            "a split, or ignore a split column with columns={'split': None}"
        )
    return given or split_name(found)


def _kind(value: object) -> str:
    kinds = {list: "a list", dict: "an object", str: "a text", bool: "true or false"}
    return "null" if value is None else kinds.get(type(value), "a number")


def _name(field: str, value: object) -> str | None:
    try:
        name = name_of(value)
    except DataError:
        raise DataError(f"its {field} must be one text or number, not {_kind(value)}") from None
    (name or "").encode()  # Raises if it was read in the wrong encoding.
    return name


def _is_true(value: object) -> bool:
    return str(value).strip().lower() in ("true", "1", "1.0", "yes")


def _texts(text: object, pair: object, is_native: bool) -> tuple[str, str | None]:
    if not isinstance(text, str):
        cause = "missing" if text is None else f"{_kind(text)}; put it in quotes"
        if isinstance(text, list | dict):
            cause = f'{_kind(text)}; write one object per sample, as orient="records" does'
        raise DataError(f"its text is {cause}")
    if not text or text.isspace():
        raise DataError("its text is empty")
    if pair is not None:
        if not isinstance(pair, str):
            raise DataError(f"its second text is {_kind(pair)}; put it in quotes")
        if pair.strip():
            return text, pair
    if is_native and "[SEP]" in text:
        halves = [half.strip() for half in text.split("[SEP]")]
        if len(halves) != 2 or not all(halves):
            raise DataError("[SEP] must stand once, between two texts")
        return halves[0], halves[1]
    return text, None


def _vector(encoding: Any) -> tuple[bytes, Form]:
    """Return a teacher's numbers as float32, in natural class order if they have names."""
    names = None
    try:
        if isinstance(encoding, str):
            encoding = orjson.loads(encoding) if encoding.strip() else None
        if encoding is None:
            return b"", 0
        if isinstance(encoding, dict):
            keys, names = _class_order(tuple(encoding))
            encoding = [encoding[key] for key in keys]
        numbers = array("f", encoding)
    except (TypeError, OverflowError, orjson.JSONDecodeError):
        raise DataError(
            "its teacher_encoding must be a list of numbers, or an object of class names and "
            'numbers, with no NaN or null; in a cell write JSON: [0.5, -1] or {"a": 0.5, "b": -1}'
        ) from None
    if not math.isfinite(sum(numbers)):
        raise DataError("its teacher_encoding holds NaN or infinity; compute it again")
    return numbers.tobytes(), names or len(numbers)


@lru_cache(maxsize=64)
def _class_order(keys: tuple[str, ...]) -> tuple[list[str], tuple[str, ...]]:
    names = {name_of(key) or "": key for key in keys}
    if len(names) < len(keys):
        raise DataError("its teacher_encoding names a class twice")
    ordered = tuple(sorted(names, key=natural_order))
    return [names[name] for name in ordered], ordered
