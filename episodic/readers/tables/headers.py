"""What delimited files and spreadsheets share: finding the header, and naming each row's cells."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from episodic.errors import DataError, counted, listed
from episodic.readers.contract import Row
from episodic.readers.tables.positions import advice_on_positions, positions_in, unexpected_header
from episodic.schema.context import Context
from episodic.schema.fields import FIELDS, WORD_LISTS, folded
from episodic.schema.matching import Match, Schema
from episodic.schema.names import name_of
from episodic.schema.values import words_in

# A row's line number and its cells.
Cells = tuple[int, list[str]]

# How far down a header is looked for, below any title and notes.
HEADER_ROWS = 30

_NUMBER = re.compile(r"\s*(-?(0|[1-9][0-9]*)([.,][0-9]+)?([eE][-+][0-9]{1,2})?)?\s*")
# Not three zeros, which could be a thousand.
_MAYBE_WHOLE = re.compile(r"\s*-?[0-9]+([.,]00?|([.,][0-9]+)?[eE][-+][0-9]{1,2})\s*")
_TOTALS = ("total", "totals", "grand total", "sum")

# Stands in a cell whose value a spreadsheet has yet to compute.
UNCOMPUTED = "\0formula"


class Unreadable(list[str]):
    """In place of a row's cells: why it has none."""


class Header(NamedTuple):
    """A table's column names and their line.

    Attributes:
        known: How many of the names are ones that we look for.
        is_even: With none known, whether nearly all of the first rows split into as many cells.
    """

    known: int
    line: int
    names: list[str]
    is_even: bool = False


def find_header(rows: Iterable[Cells], schema: Schema) -> Header:
    """Return the first row that names the samples and the most fields, else the first widest."""
    top = [row for row in islice(rows, HEADER_ROWS) if not isinstance(row[1], Unreadable)]
    widest = max(top, key=lambda row: _filled(row[1]), default=(0, []))
    if not _filled(widest[1]):
        return Header(0, 0, [])
    widths = Counter(len(cells) for _, cells in top if _filled(cells))
    usual = max(sorted(widths), key=widths.__getitem__)
    is_even = usual > 1 and widths[usual] >= 0.9 * widths.total()
    if positions := positions_in(schema):
        # Not the widest row, whose text may hold a separator.
        wide_enough = sorted(width for width in widths if width > max(positions.values()))
        width = max(wide_enough, key=widths.__getitem__, default=usual)
        return Header(0, 0, [str(position) for position in range(width)], is_even)
    best = Header(0, *widest, is_even)
    above: list[int] = []
    for line, cells in top:
        fields = {f for f in FIELDS if any(schema.recognises(cell[:200], f) for cell in cells)}
        # Right below rows as wide as itself, it is a sample that happens to say "text".
        is_data = sum(width >= _filled(cells) for width in above) > 1
        if fields.intersection(schema.sample_fields) and len(fields) > best.known and not is_data:
            best = Header(len(fields), line, cells)
        above = [*above, _filled(cells)] if _filled(cells) else []
    return best


def named_rows(
    read: Callable[[], Iterator[Cells]], header: Header, schema: Schema, context: Context
) -> Iterator[Row]:
    """Yield the rows below the header. `read` starts from the top each time it is called."""
    if not header.names:
        return
    if not any(map(schema.holds_samples, header.names)):
        "".join(header.names).encode()  # The likelier cause is the encoding, if this fails.
    elif schema.kind != "text" and (column := schema.sample_column(header.names)):
        context = context._replace(media_column=column)
    match = _matched(read, header, schema, context)
    unused = [(key, header.names.index(key)) for key in match.unused if key.strip()]
    used = [(key, header.names.index(key)) for key in match.used]
    if twice := [key for key, _ in used if header.names.count(key) > 1]:
        raise DataError(f"it has two columns named {listed(twice)}; rename one")
    needed = max(at for _, at in used) + 1
    width = max(at for at, name in enumerate(header.names) if name.strip()) + 1
    numbered = [
        (key, at) for key, at in used if key in map(match.columns.get, ("label", "group", "id"))
    ]
    after_text = dict(used).get(match.columns.get("text", ""), width) + 1
    words = match.columns["text"] if folded(match.columns.get("text", "")) in WORD_LISTS else None

    def body() -> Iterator[Cells]:
        # Files that were joined end to end repeat their header.
        return (row for row in read() if row[0] > header.line and row[1] != header.names)

    @cache
    def is_numeric(at: int) -> bool:
        return all(_NUMBER.fullmatch(cells[at]) for _, cells in body() if at < len(cells))

    @cache
    def last_line() -> int:
        return max(line for line, cells in body() if _filled(cells))

    @cache
    def fewest_cells() -> int:
        return min(len(cells) for _, cells in body() if len(cells) >= needed and _filled(cells))

    def has_split_text(cells: list[str]) -> bool:
        """Return whether a separator in the text seems to have pushed the other cells along."""
        is_long = len(cells) > len(header.names)
        reads_on = after_text < len(cells) and cells[after_text][:1] == " "
        return (is_long and reads_on) or ((is_long or reads_on) and len(cells) > fewest_cells())

    if words and "text" not in schema.columns and is_numeric(after_text - 1):
        raise DataError(
            f"its column {words!r} holds no words; name the text with columns={{'text': ...}}"
        )
    stray = unexpected_header(_readable(body()), schema) if positions_in(schema) else None
    for line, cells in body():
        if isinstance(cells, Unreadable):
            yield line, DataError(cells[0]), context
            continue
        if stray and cells == stray[0]:
            yield line, DataError(stray[1]), context
            continue
        if (first := next(filter(str.strip, cells), None)) is None:
            continue
        if first[:20].strip(" :").lower() in _TOTALS and _is_total(cells) and line == last_line():
            yield (
                line,
                DataError("it looks like a row of totals; delete it, or move it up"),
                context,
            )
            continue
        if len(cells) < needed or (len(cells) > width and _filled(cells[width:])):
            cause = f"it has {counted(len(cells), 'cell')} where the table has {width}"
            yield line, DataError(f"{cause}; put texts that hold a separator in quotes"), context
            continue
        if len(cells) > needed and has_split_text(cells):
            cause = f"it has {len(cells)} cells, more than the header or other rows"
            remedy = "put texts that hold a separator in quotes, and give all rows as many cells"
            yield line, DataError(f"{cause}; {remedy}"), context
            continue
        row: dict[str, Any] = {key: cells[at] for key, at in used}
        if UNCOMPUTED in row.values():
            cause = "it has a formula that was never computed; open and save it in a spreadsheet"
            yield line, DataError(cause), context
            continue
        for key, at in numbered:
            # One blank cell makes pandas write a column of integers as 1.0, 2.0...
            if _MAYBE_WHOLE.fullmatch(row[key]) and is_numeric(at):
                row[key] = name_of(float(row[key].replace(",", "."))) or ""
        for key, at in unused:
            row[key] = cells[at] if at < len(cells) else ""
        if words:
            row[words] = words_in(row[words])
        yield line, row, context


def _matched(
    read: Callable[[], Iterator[Cells]], header: Header, schema: Schema, context: Context
) -> Match:
    """Return the fields of a table's columns. If it names no text, it may have no header."""
    try:
        return schema.match(list(dict.fromkeys(header.names)), context)
    except DataError as error:
        if header.known or schema.kind != "text" or schema.columns.get("text") is not None:
            raise
        is_sample, columns = advice_on_positions(_readable(read()), len(header.names))
        if is_sample:
            raise DataError(f"it seems to have no header; give positions: {columns}") from None
        raise DataError(f"{error}, or if it has no header, give positions: {columns}") from None


def _readable(rows: Iterable[Cells]) -> Iterator[list[str]]:
    return (cells for _, cells in rows if not isinstance(cells, Unreadable))


def _is_total(cells: list[str]) -> bool:
    _, *numbers = filter(str.strip, cells)
    return all(map(_NUMBER.fullmatch, numbers))


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)
