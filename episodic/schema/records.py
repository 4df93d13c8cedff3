"""Turn rows, from whatever format, into checked records. Every reader ends here."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import Any, NamedTuple

import orjson
from xxhash import xxh3_64_intdigest

from episodic.errors import DataError
from episodic.schema import reading
from episodic.schema.context import Context
from episodic.schema.fields import CELL_FIELDS, FIELDS, INPUT_OF_KIND, NATIVE_TEXT
from episodic.schema.matching import Match, Schema
from episodic.schema.media import Media, segment
from episodic.schema.names import UNSPLIT, is_training_split, named_for_training, split_name
from episodic.schema.survey import EXAMPLES, UnusedColumn
from episodic.schema.values import NO_VECTOR, Form, described

MAX_SAMPLE_BYTES = 8 * 2**20
TOO_LARGE = f"it is over the limit of {MAX_SAMPLE_BYTES >> 20} MiB for one sample; split it up"

# The fields that a sample has, by name, except those of its cell. Beside them are its `identity`,
# its decoded `media`, any `kept` columns, and the numbers of its `cell`, `reading`, `file`, `line`.
Record = dict[str, Any]

# A sample's task field, teacher and language.
TaskParts = tuple[str | None, str | None, str | None]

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
    task: str | None
    teacher: str | None
    language: str | None
    label: str | None
    form: Form

    @property
    def task_parts(self) -> TaskParts:
        return self.task, self.teacher, self.language


class _RowShape(NamedTuple):
    """What is known of all the rows that have certain columns.

    Attributes:
        constant: What all those records have in common.
        own: The name, column and parser of each field that is not part of the cell.
        cell_columns: The columns that the cell depends on.
        cell_numbers: The cell that each set of values in those came to.
        watched: The unused columns whose values are still of interest.
    """

    match: Match
    constant: Record
    own: list[tuple[str, str, Callable[[Any], Any]]]
    cell_columns: list[str]
    cell_numbers: dict[object, int]
    watched: list[UnusedColumn]


@dataclass
class Records:
    """A chunk of records in the making.

    Attributes:
        readings: By its number, how each set of columns was read.
        unused: What was seen in each column that no field uses.
        beside_half: Those of them that stand beside what may be half of a pair.
    """

    schema: Schema
    items: list[Record] = field(default_factory=list)
    cells: list[Cell] = field(default_factory=list)
    readings: dict[int, dict[str, Any]] = field(default_factory=dict)
    unused: dict[str, UnusedColumn] = field(default_factory=dict)
    beside_half: set[str] = field(default_factory=set)
    rejected: list[tuple[int, Rejected]] = field(default_factory=list)
    media_bytes: int = 0
    # Rows repeat the same columns and the same few names, so each is worked out once.
    _known: dict[object, _RowShape] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.items)

    def values(self, name: str) -> list[Any]:
        """Return a field, such as `"text"`, or the decoded `"media"`, of every record."""
        if name in CELL_FIELDS:
            return [getattr(self.cells[record["cell"]], name) for record in self.items]
        absent = FIELDS[name].absent if name in FIELDS else None
        return list(map(dict.get, self.items, repeat(name), repeat(absent)))

    def training(self) -> "Records":
        """Return the records of the splits that are named for training."""
        is_wanted = [named_for_training(cell.split) for cell in self.cells]
        return replace(self, items=[record for record in self.items if is_wanted[record["cell"]]])

    def add(self, row: object, context: Context, file: int, line: int) -> None:
        """Add a row, or raise `DataError` with what is wrong with it."""
        if not isinstance(row, dict):
            raise DataError(f"a sample must be an object with a text, not {described(row)}")
        if (known := self._known.get(signature := (context, *row))) is None:
            known = self._known[signature] = self._learn(row, context)
        record = {**known.constant, "file": file, "line": line}
        for name, column, parse in known.own:
            try:
                record[name] = parse(row[column])
            except DataError as error:
                raise DataError(f"its {name} {error}") from None
        is_copy = record.get("augmented")
        if is_copy and not self.schema.augmented:
            return
        _, form = record.get("teacher_encoding", NO_VECTOR)
        record["cell"] = self._cell(known, row, context, form)
        if is_copy and not is_training_split(self.cells[record["cell"]].split):
            return
        if self.schema.keep:
            record["kept"] = self._kept(known.match, row)
        if self.schema.kind == "text":
            _settle_text(record, known.match.columns["text"] == NATIVE_TEXT)
        else:
            _settle_media(record, row[context.media_column], self.schema.kind)
            self.media_bytes += record["media"].values.nbytes
        self.items.append(record)
        if known.watched:
            split = self.cells[record["cell"]].split
            for watched in known.watched:
                watched.see(row.get(watched.name), split)
            if len(self.items) % EXAMPLES == 0:
                known.watched[:] = [own for own in known.watched if not own.is_settled]

    def _learn(self, row: dict[str, Any], context: Context) -> _RowShape:
        match = self.schema.match(row, context)
        entry = reading.entry(match, context)
        if "augmented" in match.columns and not self.schema.augmented:
            entry["fields"]["augmented"] += "; copies are left out, unless you pass augmented=True"
        self.readings[number := xxh3_64_intdigest(orjson.dumps(entry)) >> 33] = entry
        constant = {
            name: _parsed(name, value)
            for name, value in match.from_path.items()
            if name in FIELDS and name not in CELL_FIELDS
        }
        media = INPUT_OF_KIND[self.schema.kind] if self.schema.kind != "text" else None
        own = [
            (name, column, FIELDS[name].parse)
            for name, column in match.columns.items()
            if name not in (*CELL_FIELDS, media)
        ]
        cell_columns = [match.columns[name] for name in CELL_FIELDS if name in match.columns]
        return _RowShape(
            match,
            {**constant, "reading": number},
            own,
            cell_columns,
            {},
            self._watched(match, context),
        )

    def _watched(self, match: Match, context: Context) -> list[UnusedColumn]:
        watched = [self.unused.setdefault(name, UnusedColumn(name)) for name in match.unused]
        if "split" in match.columns or "split" in self.schema.columns:
            for column in watched:
                column.splits = None
        for name in context.unread:
            self.unused[name].see(object(), UNSPLIT)  # Readers pass on all the simple values.
        self.beside_half.update(match.partners)
        return watched

    def _cell(self, known: _RowShape, row: dict[str, Any], context: Context, form: Form) -> int:
        key: tuple[object, ...] = (form,)
        for column in known.cell_columns:
            key += row[column], type(row[column])  # The type is there because True == 1.
        try:
            return known.cell_numbers[key]
        except (KeyError, TypeError):  # A list is no key, and is refused below.
            columns, from_path = known.match.columns, known.match.from_path
        split, *names = (
            _parsed(name, row[columns[name]] if name in columns else from_path.get(name))
            for name in CELL_FIELDS
        )
        split = _agreed_split(
            split or _parsed("split", from_path.get("split")), context.given_split
        )
        task, teacher, language, label = names
        if label in (self.schema.unlabelled or ()):
            label = None
        self.cells.append(Cell(split, task, teacher, language, label, form))
        return known.cell_numbers.setdefault(key, len(self.cells) - 1)

    def _kept(self, match: Match, row: dict[str, Any]) -> list[bytes]:
        """Return the value of each kept column as JSON, or nothing where there is none."""
        values = (
            row[match.kept[name]] if name in match.kept else match.from_path.get(name)
            for name in self.schema.keep
        )
        return [b"" if value is None else _as_json(value) for value in values]


def _as_json(value: object) -> bytes:
    try:
        # A subclass of dict stands for an object that is no plain value.
        stored = orjson.dumps(value, option=orjson.OPT_PASSTHROUGH_SUBCLASS)
    except orjson.JSONEncodeError:
        stored = b"null"
    if stored == b"null":
        raise DataError(
            "a column in keep= cannot be stored; make it a text, a finite number or a list"
        )
    return stored


def _parsed(name: str, value: object) -> Any:
    try:
        return FIELDS[name].parse(value)
    except DataError as error:
        raise DataError(f"its {name} {error}") from None


def _agreed_split(found: str | None, given: str | None) -> str:
    if found and given and split_name(found) not in (given, UNSPLIT):
        raise DataError(
            f"it is in split {found!r} but was passed as {given!r}; load the data without naming "
            "a split, or ignore a split column with columns={'split': None}"
        )
    return given or split_name(found)


def _settle_text(record: Record, is_native: bool) -> None:
    """Check a record's text, find its pair, and give it its identity."""
    text, pair = record["text"], record.get("text_pair")
    if not text or text.isspace():
        raise DataError("its text is missing" if text is None else "its text is empty")
    if pair is not None and not pair.strip():
        pair = record["text_pair"] = None
    if pair is None and is_native and "[SEP]" in text:
        halves = [half.strip() for half in text.split("[SEP]")]
        if len(halves) != 2 or not all(halves):
            raise DataError("[SEP] must stand once, between two texts")
        text, pair = record["text"], record["text_pair"] = halves
    # The byte 0xFF is never part of UTF-8, so no single text can pass for a pair.
    content = text.encode() if pair is None else text.encode() + b"\xff" + pair.encode()
    if len(content) > MAX_SAMPLE_BYTES:
        raise DataError(TOO_LARGE)
    record["identity"] = xxh3_64_intdigest(content)


def _settle_media(record: Record, media: Media, kind: str) -> None:
    """Give a record its part of the decoded file, and its identity."""
    if kind == "audio":
        media = segment(media, record)
    elif kind == "features" and record.get("length") not in (None, len(media.values)):
        raise DataError(
            f"it is {list(media.values.shape)}, and its manifest gives {record['length']:g} "
            "frames; save it as [frames, width]"
        )
    record["text"] = (record.get("text") or "").strip()
    record["text"].encode()  # Raises if it was read in the wrong encoding.
    record["media"], record["identity"], record["path"] = media, media.identity(), media.path
