"""A finding, and how findings point at samples."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import numpy as np

from episodic.corpus.view import View
from episodic.errors import MOST_LISTED
from episodic.rng import Ints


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
    severity: Literal["error", "warning"]
    count: int
    message: str
    examples: list[str]


def first_few(examples: Iterable[object]) -> list[str]:
    return list(map(str, islice(examples, MOST_LISTED)))


def described(view: View, rows: Ints) -> str:
    """Return the first text of `rows`, and where the first few of them come from."""
    store, places = view.store, []
    text = store.captions(rows[:1])[0]
    for row in rows[:3].tolist():
        cell = store.cell(store.arrays["cell"][row])
        source = store.source_of(row)
        places.append(
            f"{view.splits[view.split_of_row[row]]}, {cell.label or 'no label'} ({source})"
        )
    more = [f"{len(rows) - 3:,} more"] * (len(rows) > 3)
    return f"{text[:80] + '...' * (len(text) > 80)!r}: {'; '.join(places + more)}"


def sets_that_differ(rows: Ints, keys: Ints, values: Ints) -> tuple[int, Iterable[Ints]]:
    """Count the sets of `rows` with one key and several values, and yield each set."""
    order = np.lexsort((values, keys))
    rows, keys, values = rows[order], keys[order], values[order]
    mixed = np.unique(keys[1:][(keys[1:] == keys[:-1]) & (values[1:] != values[:-1])])
    bounds = zip(keys.searchsorted(mixed), keys.searchsorted(mixed, "right"), strict=True)
    # One row for each value comes first, since the difference is what there is to see.
    sets = (slice(*pair) for pair in bounds)
    return len(mixed), (
        rows[s][np.argsort(np.r_[False, np.diff(values[s]) == 0], kind="stable")] for s in sets
    )
