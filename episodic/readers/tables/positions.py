"""Tables without a header: notice one that has a header after all, and advise on positions."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from episodic.errors import DataError, counted
from episodic.schema.fields import FIELDS, folded
from episodic.schema.matching import Schema

# How many rows the advice is drawn from. A table may be sorted by class.
ROWS_FOR_ADVICE = 100_000

_COLUMN_NAME = re.compile(r"[^\W\d][\w#()-]*( [\w#()-]+){0,2}")
_NUMBER = re.compile(r"[-+]?[0-9]+([.,][0-9]+)?")


def positions_in(schema: Schema) -> dict[str, int]:
    """Return the fields that the user has given by position."""
    return {name: at for name, at in schema.columns.items() if isinstance(at, int)}


def refuse_narrower_table(width: int, schema: Schema) -> None:
    """Refuse a table, of several in a folder, that has no column at some given position."""
    positions = positions_in(schema)
    if positions and (last := max(positions.values())) >= width:
        raise DataError(
            f"it has {counted(width, 'column')}, counted from 0, and so none at position {last}; "
            "if the positions fit the other files, pass only those, as in "
            f'load(["train.tsv", "dev.tsv"], {_as_argument(positions)}), and load this one apart'
        )


def unexpected_header(rows: Iterator[list[str]], schema: Schema) -> tuple[list[str], str] | None:
    """Return the row of a table read by position that seems to be a header, and what to do."""
    positions = positions_in(schema)
    last = max(positions.values())
    whole = (cells for cells in rows if len(cells) > last)
    first = next((c for c in whole if all(c[at].strip() for at in positions.values())), None)
    if first is None:
        return None
    names = {field: first[at].strip() for field, at in positions.items()}
    labels = (c[positions["label"]].strip() for c in whole if "label" in positions and c != first)
    is_numbered = first == ["", *map(str, range(len(first) - 1))]  # As pandas heads a bare frame.
    if not (is_numbered or _are_column_names(names, labels, schema.kind)):
        return None
    return first, (
        f"it looks like a header; name the columns instead, as in {_as_argument(names)}, "
        "or if it is a sample, move it down"
    )


def _are_column_names(names: dict[str, str], labels: Iterable[str], kind: str) -> bool:
    if not all(map(_COLUMN_NAME.fullmatch, names.values())):
        return False
    sizes: Counter[str] = Counter()
    for label in filter(None, labels):
        if label == names["label"]:
            return False
        sizes[label] += 1
    for field, name in names.items():
        words = name.lower().replace("_", " ").split() if field == "label" else []
        if {folded(name), *words}.intersection(FIELDS[field].usual_names(kind)):
            return True
    # It would be the only word among numbers, or the only class with one sample.
    return bool(sizes) and (all(map(_NUMBER.fullmatch, sizes)) or min(sizes.values()) > 1)


def advice_on_positions(rows: Iterable[list[str]], width: int) -> tuple[bool, str]:
    """Return whether the first row is plainly a sample, and the `columns=` that would read it."""
    whole = islice((cells for cells in rows if len(cells) == width), ROWS_FOR_ADVICE)
    columns = {at: own for at, own in enumerate(zip(*whole, strict=True)) if any(own)}
    if not columns:
        return False, _as_argument({"text": 0})
    texts = [at for at, own in columns.items() if _are_sentences(own)]
    if len(texts) != 2 or len(columns) == 2:
        texts = [max(texts or columns, key=lambda at: _letters(columns[at]))]
    positions = dict(zip(("text", "text_pair"), texts, strict=False))
    is_sample = len(columns[texts[0]][0].split()) > 3
    if others := [at for at in columns if at not in texts]:
        positions["label"] = min(others, key=lambda at: _unlike_labels(columns[at]))
        first, *below = columns[positions["label"]]
        is_sample = is_sample or first in below or bool(_NUMBER.fullmatch(first))
    return is_sample, _as_argument(dict(sorted(positions.items(), key=lambda pair: pair[1])))


def _are_sentences(cells: tuple[str, ...]) -> bool:
    has_words = sum(len(cell.split()) for cell in cells) >= 3 * len(cells)
    return has_words and len(set(cells)) > len(cells) / 4


def _letters(cells: tuple[str, ...]) -> int:
    return sum(sum(map(str.isalpha, cell)) for cell in set(cells))


def _unlike_labels(cells: tuple[str, ...]) -> tuple[bool, bool, int]:
    """Order columns so that ids come last, and before them those that never change."""
    distinct = len(set(cells))
    return distinct == len(cells), distinct == 1, distinct


def _as_argument(columns: object) -> str:
    return f"columns={json.dumps(columns, ensure_ascii=False)}"
