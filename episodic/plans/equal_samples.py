"""Explain classes that are too small because their samples also stand under other labels."""

from collections.abc import Collection

import numpy as np

from episodic.corpus.view import View
from episodic.errors import counted, listed, printable
from episodic.rng import words

SHOWN_CHARACTERS = 60


def several_labels(view: View, split: str, small: Collection[str], *, too_few: bool) -> str | None:
    """Return the explanation, if such samples have a part in a refusal.

    Args:
        view: The samples.
        split: A split that episodes are drawn from.
        small: The labels of the classes that are too small.
        too_few: Whether some task has too few classes.
    """
    store, rows, drawable = view.store, view.rows(split), view.class_rows(split)
    rows = rows[store.classes_of(rows) >= 0]
    classes, in_task = store.classes_of(rows), words(store.identities(rows), store.tasks_of(rows))
    in_class = words(in_task, classes)
    is_lost = ~np.isin(in_class, in_class[np.isin(rows, drawable.rows)])
    is_emptied = ~np.isin(classes, drawable.classes)
    is_small = np.array([name in small for name in store.class_names])[classes]
    causes = np.flatnonzero(is_lost & (is_small | (is_emptied & too_few)))
    if not len(causes):
        return None

    def labels(numbers: np.ndarray) -> str:
        return listed(dict.fromkeys(store.class_names[number] for number in np.unique(numbers)))

    noun, count = "text" if store.kind == "text" else "sample", len(np.unique(in_task[is_lost]))
    example = store.captions(rows[causes[:1]])[0]
    if store.kind == "text" and len(example) > SHOWN_CHARACTERS:
        example = f"{example[:SHOWN_CHARACTERS]}..."
    emptied = f", which leaves none for {labels(classes[is_emptied])}" if is_emptied.any() else ""
    return printable(
        f"In split {split!r}, {counted(count, noun)} {'stands' if count == 1 else 'stand'} under "
        f"several labels, such as {example!r} under "
        f"{labels(classes[in_task == in_task[causes[0]]])}. Each counts for one class only"
        f"{emptied}. Keep one row for each {noun}. If the labels answer different questions, name "
        "the column that tells those apart with columns={'task': ...}."
    )
