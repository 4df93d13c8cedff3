"""Work out, once, which tasks and classes episodes can come from, and where their rows lie."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from episodic.columns import Array
from episodic.errors import SamplingError, bulleted, counted
from episodic.plans.sides import Groups, find_groups
from episodic.protocols import Protocol
from episodic.rng import Ints
from episodic.store.format import Store
from episodic.store.order import ClassRows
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


@dataclass(frozen=True, kw_only=True)
class Table:
    """The classes that can be drawn, task by task.

    Attributes:
        rows: Sample ids, class by class.
        classes: The store's number of each class.
        starts: `[2, classes]`: where in `rows` its query and its support candidates begin.
        stops: Where they end. Without pools the two stretches begin together.
        needs: `[2, classes]`: the queries and shots that it is sure to be able to give.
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
    needs: Ints
    sizes: Ints
    tasks: Ints
    task_offsets: Ints
    pooled: bool
    groups: Groups | None
    skipped: list[Skipped]


class _Room(NamedTuple):
    """For each class of a split: what it must be able to give to each side, and what it can."""

    needs: Ints
    has: Ints
    groups: Groups | None


def make_table(
    view: View, split: str, protocol: Protocol, *, pools: float | None, skip: bool, wanted: Array
) -> Table:
    """Return the table of a split's `wanted` classes. Raise if any is too small, unless `skip`."""
    store, shelf = view.store, view.class_rows(split)
    if not len(shelf.rows):
        raise SamplingError(
            f"No sample of split {split!r} has a label, and episodes need classes. "
            "Name the label's column with load(columns={'label': ...})."
        )
    task_of = store.task_of_class[shelf.classes]
    present = np.bincount(task_of[wanted], minlength=len(store.tasks))

    # A task that loses classes may need more of those left, so this goes on until it settles.
    kept, small, needs = wanted.copy(), [], _needs(protocol, present)
    while True:
        room = _room(store, shelf, needs, pools)
        short = kept & (room.has < room.needs).any(0)
        small += [_too_small(store, shelf, room, at, pools) for at in short.nonzero()[0].tolist()]
        kept &= ~short
        left = np.bincount(task_of[kept], minlength=len(present)) if skip else present
        former, needs = needs, _needs(protocol, left)
        if (needs == former).all():
            break
    is_narrow = (present > 0) & (left < needs[:, 0])
    narrow = [
        Skipped(store.tasks[task].name, None, _too_few(present[task], left[task], needs[task, 0]))
        for task in np.flatnonzero(is_narrow)
    ]
    kept &= ~is_narrow[task_of]
    if not (skip and kept.any()):
        _refuse(split, narrow, small, skip)

    rows, sizes = shelf.rows, shelf.sizes
    if pools and room.groups:
        in_support = room.groups.in_support
        pool = np.where(in_support, 1, 2 * store.arrays["augmented"][rows])
        rows = rows[np.lexsort((pool, np.arange(len(sizes)).repeat(sizes)))]
    if pools:
        bounds = [0 * sizes, room.has[QUERY], room.has[QUERY], room.has.sum(0)]
    else:
        bounds = [0 * sizes, 0 * sizes, shelf.originals, sizes]
    bounded = (sizes.cumsum() - sizes + np.array(bounds)).compress(kept, 1)
    tasks, first = np.unique(task_of[kept], return_index=True)
    return Table(
        rows=rows,
        classes=shelf.classes[kept],
        starts=bounded[:2],
        stops=bounded[2:],
        needs=room.needs.compress(kept, 1),
        sizes=shelf.originals[kept],
        tasks=tasks,
        task_offsets=np.r_[first, kept.sum()],
        pooled=bool(pools),
        groups=None if pools else room.groups,
        skipped=narrow + small,
    )


def _needs(protocol: Protocol, classes: Ints) -> Ints:
    """Return the ways, shots and queries that tasks with so many `classes` need: `[tasks, 3]`."""
    distinct, places = np.unique(classes, return_inverse=True)
    return np.array([protocol.needs(max(count, 1)) for count in distinct.tolist()])[places]


def _room(store: Store, shelf: ClassRows, needs: Ints, pools: float | None) -> _Room:
    rows, classes, sizes, originals = shelf
    _, shots, queries = needs[store.task_of_class[classes]].T
    if groups := find_groups(store, shelf, needs, pools):
        class_of_row = np.arange(len(classes)).repeat(sizes)
        sides = ~groups.in_support & ~store.arrays["augmented"][rows], groups.in_support
        has = [np.bincount(class_of_row[side], minlength=len(classes)) for side in sides]
    elif pools:
        # Rows are in order of their hash, so any stretch of them is a random sample.
        for_queries = originals - np.floor(originals * pools + 1e-9).astype(np.int64)
        has = [for_queries, sizes - for_queries]
    else:
        has = [originals, sizes - queries]
    return _Room(np.array([queries, shots]), np.array(has), groups)


def _too_small(
    store: Store, shelf: ClassRows, room: _Room, at: int, pools: float | None
) -> Skipped:
    number, (queries, shots), has = shelf.classes[at], room.needs[:, at], room.has[:, at]
    reason = (
        f"has {counted(shelf.originals[at], 'distinct sample')} and needs {shots + queries} "
        f"({shots} for support and {queries} for queries)"
    )
    if room.groups or pools:
        how = "its groups give" if room.groups else "its pools hold"
        reason += f"; {how} {has[SUPPORT]} for support and {has[QUERY]} for queries"
    return Skipped(store.tasks[store.task_of_class[number]].name, store.class_names[number], reason)


def _too_few(present: int, left: int, needed: int) -> str:
    large = f" ({left} large enough)" if left < present else ""
    return f"has {counted(present, 'class')}{large} and needs {needed}"


def _refuse(split: str, narrow: list[Skipped], small: list[Skipped], skip: bool) -> None:
    way_out = "" if skip else ', or leave them out with small="skip"'
    problems = []
    if narrow:
        problems.append(
            f"Too few classes in split {split!r}:{bulleted(narrow)}"
            f"Lower ways, or give a range such as ways=(2, 5){way_out}."
        )
    if small:
        problems.append(
            f"Classes too small in split {split!r}:{bulleted(small)}"
            f"Lower shots or queries{way_out}."
        )
    if problems:
        raise SamplingError("\n".join(problems))
