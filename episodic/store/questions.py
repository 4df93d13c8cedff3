"""Ask the user where something that would be left unused could change the experiment."""

import re
from collections.abc import Collection, Iterable, Mapping

from episodic.errors import DataError, listed
from episodic.readers.formats import kind_of
from episodic.schema.fields import INPUT_OF_KIND, MEDIA, folded
from episodic.schema.matching import Schema
from episodic.schema.names import as_integer, natural_order
from episodic.schema.records import Cell
from episodic.schema.survey import EXAMPLES, UnusedColumn

# Words in the name of a column that is plainly a note on its sample.
_NOTE = re.compile(
    "(?<![a-z])(source|origin|date|time|translat|english|note|comment|remark|url|link|author"
    "|annotat|parse|explanation|rationale|label|class|categor|intent|name|licen[cs]e|credit|cit)"
    r"|(^|[\s_-])[a-z]{2}$"  # A language's code.
)
_PLACE = re.compile("source|origin|url|link")
_NO_CLASS = re.compile("unsup|unlabell?ed", re.IGNORECASE)
_FRACTION = re.compile(r"-?[0-9]*[.,][0-9]+")
_MEDIA_NAMES = {"image": "image", "img": "image", "audio": "audio"}


class Questions:
    """Looks over the unused columns of a build, part by part."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._columns: dict[str, UnusedColumn] = {}
        self._beside_half: set[str] = set()

    def add(self, unused: Mapping[str, UnusedColumn], beside_half: Collection[str]) -> None:
        """Take in a part's survey, and ask at once what is clear already."""
        self._beside_half.update(beside_half)
        for name, column in unused.items():
            self._columns.setdefault(name, UnusedColumn(name)).join(column)
            if len(self._columns[name].examples) == EXAMPLES:
                self._ask_about_inputs(self._columns[name])

    def finish(self) -> None:
        for column in self._columns.values():
            self._ask_about_inputs(column)
            self._ask_about_splits(column)

    @property
    def may_name_splits(self) -> bool:
        """Whether more files could show that a column names splits."""
        return any(column.splits for column in self._columns.values())

    def _ask_about_inputs(self, column: UnusedColumn) -> None:
        if self._schema.kind != "text" or not column.examples:
            return
        name, chosen = column.name, self._schema.columns
        if (field := _media_field(column)) and not chosen.keys() & {field, "file"}:
            raise DataError(
                f"The column {name!r} holds each sample's {field}, and only the texts would be "
                f"read. To use the {field}, pass no tokenizer, and check that any files it names "
                f"exist. To use the texts alone, pass columns={{{field!r}: None}}."
            )
        is_text = 2 * sum(map(_is_prose, column.examples)) > len(column.examples)
        if name in self._beside_half and is_text and not _NOTE.search(name.lower()):
            raise DataError(
                f"The column {name!r} holds texts too, which may be the other half of a pair. To "
                f"read pairs, pass columns={{'text_pair': {name!r}}}. To leave it out, pass "
                "columns={'text_pair': None}."
            )

    def _ask_about_splits(self, column: UnusedColumn) -> None:
        pairs = column.splits or set()
        if len(pairs) == len({split for split, _ in pairs}):
            return  # It divides none of the splits.
        values = sorted({value for _, value in pairs}, key=natural_order)
        raise DataError(
            f"The column {column.name!r} seems to name splits ({listed(values)}), which would be "
            f"merged. To use them, pass columns={{'split': {column.name!r}}}. To merge them, pass "
            "columns={'split': None}."
        )


def _media_field(column: UnusedColumn) -> str | None:
    """Return `"image"`, `"audio"` or `"features"` if a column holds such samples or their files."""
    first = column.examples[0]
    if first is None:
        return _MEDIA_NAMES.get(folded(column.name))
    kinds = {kind_of(value.strip()) if value else None for value in column.examples}
    if "://" in first or _PLACE.search(column.name.lower()) or not kinds <= {*MEDIA}:
        return None
    return INPUT_OF_KIND[str(kind_of(first.strip()))]


def _is_prose(value: str | None) -> bool:
    if value is None:
        return False
    # Some scripts have no spaces between words.
    return len(value.split()) > 2 or sum(c.isalpha() and not c.isascii() for c in value) > 5


def placeholders(cells: Iterable[Cell], schema: Schema, column: str) -> list[Cell]:
    """Return the cells whose -1 means no label, and ask about unclear labels in `column`."""
    by_task: dict[object, list[Cell]] = {}
    for cell in cells:
        by_task.setdefault(cell.task_parts, []).append(cell)
    found = []
    for own in by_task.values():
        labels = {cell.label for cell in own if cell.label}
        if schema.unlabelled is None:
            splits = {cell.split for cell in own if cell.label == "-1"}
            beside = [cell for cell in own if cell.split in splits and cell.label]
            # A test set whose labels are kept secret.
            if len(splits) == 1 and all(cell.label == "-1" for cell in beside):
                found += beside
                labels.remove("-1")
            _ask_about_placeholders(labels)
        if "label" not in schema.columns:
            _ask_about_fractions(labels, column)
    return found


def ask_about_unlabelled_classes(cells: Iterable[Cell], schema: Schema) -> None:
    """Ask about a class whose name says that it is none, such as IMDB's folder `unsup`."""
    labels = {cell.label for cell in cells if cell.label} if schema.unlabelled is None else set()
    if marks := sorted(filter(_NO_CLASS.fullmatch, labels)):
        raise _unclear(marks[0], labels)


def _unclear(mark: str, labels: set[str]) -> DataError:
    others = sorted(labels - {mark}, key=natural_order)
    return DataError(
        f"The label {mark!r} stands beside {listed(others) or 'no other'}, and may mean that a "
        f"sample has none. If so, pass unlabelled=[{mark!r}]. To keep it as a class, pass "
        "unlabelled=[]."
    )


def _ask_about_placeholders(labels: set[str]) -> None:
    is_scale = labels <= {"-1", "0", "1"} or "-2" in labels
    for mark, is_class in (("-", "+" in labels), ("-1", is_scale)):
        if mark in labels and not is_class:
            raise _unclear(mark, labels)


def _ask_about_fractions(labels: set[str], column: str) -> None:
    others = {label for label in labels if as_integer(label) is None}
    if others and all(map(_FRACTION.fullmatch, others)):
        raise DataError(
            f"The labels, such as {min(others)!r}, look like scores rather than classes. To make "
            f"each value a class, pass columns={{'label': {column!r}}}. To leave them out, "
            "pass columns={'label': None}."
        )
