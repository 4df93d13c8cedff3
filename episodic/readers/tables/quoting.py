"""Decide whether the quotes of a TSV file enclose its texts or are part of them."""

import re
from collections.abc import Iterable
from enum import Enum, auto
from itertools import chain, pairwise

from episodic.errors import DataError
from episodic.readers.tables.headers import Cells, Header, Unreadable

_ESCAPED = re.compile(r'"[^"]*(""[^"]*)+"')


class Quotes(Enum):
    ENCLOSE = auto()
    # Some row is broken, and its open quote must not swallow the rows below.
    ENCLOSE_WITHIN_A_LINE = auto()
    ARE_TEXT = auto()


def meaning_of_quotes(quoted: Iterable[Cells], bare: Iterable[Cells], header: Header) -> Quotes:
    """Compare the rows that a file has if quotes enclose texts with those if they do not."""
    width, last_line = len(header.names), 0
    misfits: set[int] = set()
    blank: set[int] = set()
    is_escaped = has_loose_quote = False
    for last_line, cells in bare:
        if last_line == header.line:
            is_escaped = cells != header.names  # Whoever quotes the names quotes the texts.
        elif last_line > header.line:
            if len(cells) != width:
                (misfits if cells else blank).add(last_line)
            for cell in cells:
                if '""' in cell and _ESCAPED.fullmatch(cell):
                    is_escaped = True
                elif not has_loose_quote and '"' in cell:
                    has_loose_quote = not cell.lstrip(" ").startswith('"')

    starts = (
        (line, not isinstance(cells, Unreadable) and len(cells) in (0, width))
        for line, cells in quoted
        if line > header.line
    )
    # Lines that quoting cannot read, and lines that it joins although each is a whole row.
    rows = broken = joined = 0
    for (start, fits), (end, _) in pairwise(chain(starts, [(last_line + 1, True)])):
        rows += start not in blank
        if not fits:
            broken += end - start
        elif end - start > 1 and misfits.isdisjoint(range(start, end)):
            joined += end - start

    lines = last_line - header.line - len(blank)
    if broken and broken + joined > len(misfits):
        if not is_escaped:
            return Quotes.ARE_TEXT
        return Quotes.ENCLOSE if misfits else Quotes.ENCLOSE_WITHIN_A_LINE
    if joined and not misfits and width > 1:
        if not is_escaped:  # Texts hardly hold just the tabs that make each line a whole row.
            return Quotes.ARE_TEXT
        raise DataError(
            f"it has {rows:,} rows if its quotes enclose "
            f"texts and {lines:,} if they are part of them; "
            "save it as CSV or JSON Lines, where that is clear"
        )
    # A program that quotes texts leaves no quote in the middle of an unquoted one.
    is_line_by_line = rows == lines and broken >= len(misfits)
    if is_line_by_line and has_loose_quote and not is_escaped:
        return Quotes.ARE_TEXT
    return Quotes.ENCLOSE
