"""What delimited files and spreadsheets share: finding the header, and naming each row's cells."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain, islice, pairwise
from typing import NamedTuple

from episodic.errors import DataError, counted, listed
from episodic.names import name_of
from episodic.readers.fields import USUAL_NAMES, Chosen, find_keys, recognised
from episodic.readers.files import Row
from episodic.readers.layout import PathFields

# A row's line number and its cells.
Cells = tuple[int, list[str]]

# How far down a header is looked for, below any title and notes.
HEADER_ROWS = 30

_NUMBER = re.compile(r"\s*(-?(0|[1-9][0-9]*)([.,][0-9]+)?([eE][-+][0-9]{1,2})?)?\s*")
# Not three zeros, which could be a thousand.
_MAYBE_WHOLE = re.compile(r"\s*-?[0-9]+([.,]00?|([.,][0-9]+)?[eE][-+][0-9]{1,2})\s*")
_TOTALS = ("total", "totals", "grand total", "sum")


class Header(NamedTuple):
    """A table's column names and their line. `known` of them are ones that we look for."""

    known: int
    line: int
    names: list[str]


def find_header(rows: Iterable[Cells], chosen: Chosen) -> Header:
    """Return the first row that names a text and the most other fields, else the first widest."""
    top = [(line, cells) for line, cells in islice(rows, HEADER_ROWS) if _filled(cells)]
    widest = max(top, key=lambda row: _filled(row[1]), default=(0, []))
    if any(isinstance(column, int) for column in chosen.values()):
        return Header(0, 0, [str(position) for position in range(len(widest[1]))])
    best, below_data = Header(0, *widest), False
    for line, cells in top:
        fields = [f for f in USUAL_NAMES if any(recognised(c[:200], chosen, f) for c in cells)]
        # One known word below rows as wide as itself is more likely a sample than a header.
        if "text" in fields and len(fields) > max(best.known, below_data):
            best = Header(len(fields), line, cells)
        below_data |= _filled(cells) > 1
    return best


def named_rows(
    read: Callable[[], Iterator[Cells]], header: Header, chosen: Chosen, fields: PathFields
) -> Iterator[Row]:
    """Yield the rows below the header. `read` starts from the top each time it is called."""
    if not header.names:
        return
    keys = find_keys(list(dict.fromkeys(header.names)), chosen, dict(fields.fixed))
    used = [(key, header.names.index(key)) for key in dict.fromkeys(keys) if key is not None]
    if twice := [key for key, _ in used if header.names.count(key) > 1]:
        raise DataError(f"it has two columns named {listed(twice)}; rename one")
    needed, width = max(at for _, at in used) + 1, len(header.names)
    numbered = [(key, at) for key, at in used if key in (keys.label, keys.group)]

    def body() -> Iterator[Cells]:
        # Files that were joined end to end repeat their header.
        return (row for row in read() if row[0] > header.line and row[1] != header.names)

    @cache
    def is_numeric(at: int) -> bool:
        return all(_NUMBER.fullmatch(cells[at]) for _, cells in body() if at < len(cells))

    filled = (row for row in body() if any(map(str.strip, row[1])))
    for (line, cells), following in pairwise(chain(filled, [(0, [])])):
        if not following[0] and _is_total(cells):
            yield line, DataError("it looks like a row of totals; delete it, or move it up"), fields
            continue
        if len(cells) < needed or (len(cells) > width and _filled(cells[width:])):
            cause = f"it has {counted(len(cells), 'cell')} where the table has {width}"
            yield line, DataError(f"{cause}; put texts that hold a separator in quotes"), fields
            continue
        row = {key: cells[at] for key, at in used}
        for key, at in numbered:
            # One blank cell makes pandas write a column of integers as 1.0, 2.0...
            if _MAYBE_WHOLE.fullmatch(row[key]) and is_numeric(at):
                row[key] = name_of(float(row[key].replace(",", "."))) or ""
        yield line, row, fields


def _is_total(cells: list[str]) -> bool:
    first, *others = filter(str.strip, cells)
    return first.strip(" :").lower() in _TOTALS and all(map(_NUMBER.fullmatch, others))


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)
