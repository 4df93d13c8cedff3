"""Work out, once, which tasks and classes episodes can come from, and where their rows lie."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from episodic.columns import Array
from episodic.errors import SamplingError, bulleted, counted
from episodic.names import UNSPLIT
from episodic.plans.sides import support_side
from episodic.protocols import Needs
from episodic.rng import Ints, Words
from episodic.store.view import View

QUERY, SUPPORT = 0, 1


@dataclass(frozen=True)
class Skipped:
    """A class that is too small, or with `label` None a task that has too few classes."""

    task: str
    label: str | None
    reason: str

    def __str__(self) -> str:
        task = f"task {self.task!r}" if self.task else "the corpus"
        if self.label is None:
            return f"{task} {self.reason}"
        return f"class {self.label!r}{f' of {task}' if self.task else ''} {self.reason}"


class Groups(NamedTuple):
    """The groups of a table's rows, where some group has several.

    Attributes:
        of_row: Each row's group. A row without one is a group of its own.
        in_support: A division of the groups that every class of the table is large enough for.
        per_task: How many groups each task of the store has.
    """

    of_row: Words
    in_support: Array
    per_task: Ints


@dataclass(frozen=True, kw_only=True)
class Table:
    """The classes that can be drawn, task by task.

    Attributes:
        rows: Sample ids, class by class.
        classes: The store's number of each class.
        starts: `[2, classes]`: where in `rows` its query and its support candidates begin.
        stops: Where they end. Without pools the two stretches begin together.
        sizes: How many samples each class has, without augmented copies.
        tasks: The store's number of each task.
        task_offsets: Where each task's classes begin, and where the last one's end.
        pooled: Whether the two stretches are apart.
        groups: Set if each episode must keep groups to one side itself.
        skipped: What was too small.
    """

    rows: Ints
    classes: Ints
    starts: Ints
    stops: Ints
    sizes: Ints
    tasks: Ints
    task_offsets: Ints
    pooled: bool
    groups: Groups | None
    skipped: list[Skipped]


def make_table(
    view: View, split: str, needs: Needs, *, pools: float | None, skip: bool, wanted: Array
) -> Table:
    """Return the table of a split's `wanted` classes. Raise if any is too small, unless `skip`."""
    store = view.store
    rows, classes, sizes, originals = view.class_rows(split)
    if not len(rows):
        raise SamplingError(
            f"No sample of split {split!r} has a label, and episodes need classes. "
            "Name the label's column with load(columns={'label': ...})."
        )
    if split not in ("train", UNSPLIT) and (sizes != originals).any():
        rows, sizes = rows[~store.arrays["augmented"][rows]], originals
    starts = sizes.cumsum() - sizes
    task_of = store.task_of_class[classes]

    share = pools or needs.shots / (needs.shots + needs.queries)
    groups = _groups(view, rows, sizes, task_of, share, needs)
    if groups:
        class_of_row = np.arange(len(classes)).repeat(sizes)
        can_query = ~groups.in_support & ~store.arrays["augmented"][rows]
        for_support, for_query = (
            np.bincount(class_of_row[side], minlength=len(classes))
            for side in (groups.in_support, can_query)
        )
        if pools:
            place = np.where(can_query, 0, np.where(groups.in_support, 1, 2))
            rows = rows[np.lexsort((place, class_of_row))]
    elif pools:
        # Rows are in order of their hash, so any stretch of them is a random sample.
        for_query = originals - np.floor(originals * pools + 1e-9).astype(np.int64)
        for_support = sizes - for_query
    else:
        for_query, for_support = originals, sizes - needs.queries
    fits = (for_support >= needs.shots) & (for_query >= needs.queries) & (sizes > 0)

    def shortfall(place: int) -> str:
        has = f"has {counted(int(originals[place]), 'distinct sample')}"
        if not (groups or pools):
            return has
        how = "its groups give" if groups else "its pools hold"
        return f"{has}; {how} {for_support[place]} for support and {for_query[place]} for queries"

    small = [
        Skipped(
            store.tasks[task_of[place]].name, store.class_names[classes[place]], shortfall(place)
        )
        for place in np.flatnonzero(wanted & ~fits).tolist()
    ]
    ways = np.bincount(task_of[wanted & fits], minlength=len(store.tasks))
    present = np.bincount(task_of[wanted], minlength=len(store.tasks))
    narrow = []
    for task in np.flatnonzero((present > 0) & ((ways if skip else present) < needs.ways)).tolist():
        reason = f"has {counted(int(present[task]), 'class')}"
        reason += f", of which {ways[task]} are large enough" * int(
            skip and ways[task] < present[task]
        )
        narrow.append(Skipped(store.tasks[task].name, None, reason))
    kept = wanted & fits & (ways >= needs.ways)[task_of]
    if not (skip and kept.any()):
        _refuse(split, needs, narrow, small, skip)

    if pools:
        bounds = [0 * sizes, for_query, for_query, for_query + for_support]
    else:
        bounds = [0 * sizes, 0 * sizes, originals, sizes]
    begins, ends = np.ascontiguousarray((starts + bounds)[:, kept]).reshape(2, 2, -1)
    tasks, first = np.unique(task_of[kept], return_index=True)
    return Table(
        rows=rows,
        classes=classes[kept],
        starts=begins,
        stops=ends,
        sizes=originals[kept],
        tasks=tasks,
        task_offsets=np.r_[first, kept.sum()],
        pooled=bool(pools),
        groups=None if pools else groups,
        skipped=narrow + small,
    )


def _groups(
    view: View, rows: Ints, sizes: Ints, task_of: Ints, share: float, needs: Needs
) -> Groups | None:
    store = view.store
    if "group" in store.index["constant"]:
        return None
    named = store.arrays["group"][rows]
    of_row = np.where(named != 0, named, store.arrays["identity"][rows])
    task_sizes = np.bincount(task_of, sizes, len(store.tasks)).astype(np.int64)
    stretches = [
        slice(end - size, end) for size, end in zip(task_sizes, task_sizes.cumsum(), strict=True)
    ]
    per_task = np.array([np.count_nonzero(np.diff(np.sort(of_row[s]))) + 1 for s in stretches])
    if (per_task >= task_sizes).all():
        return None
    class_of_row = np.arange(len(sizes)).repeat(sizes)
    original = ~store.arrays["augmented"][rows]
    in_support = [
        support_side(class_of_row[s] - class_of_row[s.start], of_row[s], original[s], share, needs)
        for s in stretches
        if s.stop > s.start
    ]
    return Groups(of_row, np.concatenate(in_support), per_task)


def _refuse(
    split: str, needs: Needs, narrow: list[Skipped], small: list[Skipped], skip: bool
) -> None:
    way_out = "" if skip else ', or leave them out with small="skip"'
    problems = []
    if narrow:
        problems.append(
            f"Too few classes in split {split!r}: an episode needs {needs.ways}, but"
            f"{bulleted(narrow)}Lower ways, give a range such as ways=(2, {max(needs.ways, 3)})"
            f"{way_out}."
        )
    if small:
        problems.append(
            f"Classes too small in split {split!r}: each needs {needs.shots + needs.queries} "
            f"samples ({needs.shots} for support and {needs.queries} for queries), but"
            f"{bulleted(small)}Lower shots or queries{way_out}."
        )
    if problems:
        raise SamplingError("\n".join(problems))
