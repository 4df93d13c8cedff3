"""Count the samples of a corpus by split, task and class, and make tables of the counts."""

from collections.abc import Iterator

import numpy as np

from episodic._util.markup import TextTable
from episodic.columns import LABELS, Array
from episodic.corpus.view import View
from episodic.encoders.text import FULL_LENGTH
from episodic.rng import Ints
from episodic.store.format import Store
from episodic.store.teacher import Kind


def rows_by_task(view: View) -> Iterator[tuple[str, int, Ints]]:
    """Yield each split, each task that it has, and the ids of their samples."""
    store = view.store
    for split in view.splits:
        rows = view.rows(split)
        tasks = store.tasks_of(rows)
        pieces = np.split(rows[tasks.argsort(kind="stable")], np.bincount(tasks).cumsum())
        yield from ((split, task, own) for task, own in enumerate(pieces) if len(own))


def targets_without_classes(store: Store) -> str | None:
    """Return the name of what the samples have to predict, if that is not a class."""
    if store.class_names:
        return None
    if store.kind != "text" and store.has_texts:
        return "transcripts"
    return "numbers" if store.has_column(LABELS) else None


def class_sizes(view: View, split: str | None, task: int) -> dict[str, int]:
    """Return how many samples each class of a task has, in order of class number."""
    store, tally = view.store, view.tally(split)
    wanted = (tally.tasks == task) & (tally.classes >= 0)
    classes, places = np.unique(tally.classes[wanted], return_inverse=True)
    sizes = np.bincount(places, tally.counts[wanted])
    order = store.class_numbers[classes].argsort()
    return {store.class_names[classes[place]]: int(sizes[place]) for place in order}


def task_table(view: View) -> TextTable:
    store = view.store
    has_tokens = store.has_column(FULL_LENGTH)
    table = [["split", "task", "targets", "samples", "classes", "class sizes"]]
    if has_tokens:
        table[0] += ["tokens", "truncated"]
    other_targets = targets_without_classes(store)
    gold = {split: view.gold_tasks(split) for split in view.splits}
    for split, number, rows in rows_by_task(view):
        task, classes = store.tasks[number], store.classes_of(rows)
        sizes = np.unique(classes[classes >= 0], return_counts=True)[1]
        is_gold = gold[split][number]
        targets = "gold" if is_gold else Kind(task.kind).name.lower()
        if not is_gold and task.columns is None:
            targets += " (order unknown)"
        samples = f"{len(rows):,}"
        if other_targets:
            targets = other_targets
        elif unlabelled := int((classes < 0).sum()):
            samples += f" ({unlabelled:,} unlabelled)"
        row = [split, task.name or "-", targets, samples, f"{len(sizes):,}", _spread(sizes)]
        if has_tokens:
            full = store.values(FULL_LENGTH)[rows]
            lost = full - store.lengths("tokens", rows)
            cut = np.count_nonzero(lost)
            row += [
                _spread(full),
                f"{cut:,} ({lost.sum() / full.sum():.1%} of tokens)" if cut else "0",
            ]
        table.append(row)
    return table


def class_table(view: View) -> TextTable:
    store = view.store
    table = [["split", "task", "class", "samples"]]
    for split, number, rows in rows_by_task(view):
        classes = store.classes_of(rows)
        for label, size in zip(*np.unique(classes[classes >= 0], return_counts=True), strict=True):
            table.append(
                [split, store.tasks[number].name or "-", store.class_names[label], f"{size:,}"]
            )
    return table


def _spread(values: Array) -> str:
    if not len(values):
        return "-"
    low, high = values.min(), values.max()
    return f"{low:,}" if low == high else f"{low:,} to {high:,}, median {int(np.median(values)):,}"
