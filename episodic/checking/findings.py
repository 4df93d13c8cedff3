"""A finding, and how findings point at samples."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import numpy as np

from episodic.corpus.view import View
from episodic.errors import MOST_LISTED
from episodic.rng import Ints

Severity = Literal["error", "warning"]

SHOWN_PLACES = 3
SHOWN_CHARACTERS = 80


@dataclass(frozen=True)
class Finding:
    """One kind of trouble.

    Attributes:
        check: A fixed name for the kind, such as `"texts-in-two-splits"`.
        severity: An error spoils results. A warning may, depending on the experiment.
        count: How many things have it.
        message: What they are, and what to do.
        examples: The first few of them.
    """

    check: str
    severity: Severity
    count: int
    message: str
    examples: list[str]


def first_few(examples: Iterable[object]) -> list[str]:
    return list(map(str, islice(examples, MOST_LISTED)))


def described(view: View, rows: Ints) -> str:
    """Return where the first few of `rows` come from, after the first one's text if it is one."""
    store, places = view.store, []
    for row in rows[:SHOWN_PLACES].tolist():
        parts, number = [view.splits[view.split_of_row[row]]], int(store.classes_of(row))
        if store.class_names:
            parts.append(store.class_names[number] if number >= 0 else "no label")
        places.append(f"{', '.join(parts)} ({store.source_of(row)})")
    if len(rows) > SHOWN_PLACES:
        places.append(f"{len(rows) - SHOWN_PLACES:,} more")
    if store.kind != "text":
        return "; ".join(places)
    text = store.captions(rows[:1])[0]
    if len(text) > SHOWN_CHARACTERS:
        text = f"{text[:SHOWN_CHARACTERS]}..."
    return f"{text!r}: {'; '.join(places)}"


def sets_that_differ(rows: Ints, keys: Ints, values: Ints) -> tuple[int, Iterable[Ints]]:
    """Return how many sets of `rows` have one key and several values, and the sets."""
    order = np.lexsort((values, keys))
    rows, keys, values = rows[order], keys[order], values[order]
    mixed = np.unique(keys[1:][(keys[1:] == keys[:-1]) & (values[1:] != values[:-1])])

    def set_of(key: int) -> Ints:
        own = slice(keys.searchsorted(key), keys.searchsorted(key, "right"))
        # One row for each value comes first, since the difference is what there is to see.
        is_repeat = np.r_[False, np.diff(values[own]) == 0]
        return rows[own][is_repeat.argsort(kind="stable")]

    return len(mixed), map(set_of, mixed)
