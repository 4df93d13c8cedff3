"""Work out, once, which tasks and classes episodes can come from, and where their rows lie."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from episodic.columns import Array
from episodic.corpus.view import View
from episodic.errors import EpisodicError, SamplingError, bulleted, counted
from episodic.plans.class_index import ClassIndex, index_classes
from episodic.plans.equal_samples import several_labels
from episodic.plans.sides import Groups, find_groups
from episodic.protocols import Protocol
from episodic.rng import Ints
from episodic.store.format import Store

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
        of_task = f" of {task}" if self.task else ""
        return f"class {self.label!r}{of_task} {self.reason}"


@dataclass(frozen=True, kw_only=True)
class Candidates:
    """The classes that can be drawn, task by task.

    Attributes:
        rows: Sample ids, class by class.
        classes: The store's number of each class. An out-of-scope class is its task's last.
        starts: `[2, classes]`: where in `rows` its query and its support candidates begin.
        stops: Where they end. Without pools the two ranges begin together.
        needs: `[2, classes]`: the queries and shots that it is sure to be able to give.
        sizes: How many samples each class has, without augmented copies.
        tasks: The store's number of each task.
        task_offsets: Where each task's classes begin, and where the last one's end.
        support_classes: The class of its support, if that can be of another task.
        pooled: Whether the two ranges are apart.
        groups: Set if each episode must keep groups to one side itself.
        links: A digest of what copies and translations add to the groups, if anything.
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
    support_classes: Ints | None
    pooled: bool
    groups: Groups | None
    links: str | None
    skipped: list[Skipped]


class _Capacity(NamedTuple):
    """For each class of a split: what it must be able to give to each side, and what it can."""

    needs: Ints
    has: Ints
    groups: Groups | None


def find_candidates(
    view: View, split: str, protocol: Protocol, *, pools: float | None, skip: bool, wanted: Array
) -> Candidates:
    """Return the candidates of a split's classes. Raise if any is too small, unless `skip`.

    `wanted` says, for each class of the store, whether it is to be drawn at all.
    """
    pairing = protocol.pairing()
    among = partial(_candidates, view, split, protocol, pools=pools, skip=skip, wanted=wanted)
    try:
        return among(index_classes(view, split, pairing))
    except SamplingError:
        if pairing is None or pairing.across_languages:
            raise
    # The queries stay whole where that works. Otherwise they give up what the support needs.
    return among(index_classes(view, split, pairing, protocol.needs))


def _candidates(
    view: View,
    split: str,
    protocol: Protocol,
    index: ClassIndex,
    *,
    pools: float | None,
    skip: bool,
    wanted: Array,
) -> Candidates:
    store = view.store
    if index.is_paired and pools:
        raise EpisodicError(
            "This protocol keeps support and queries apart itself. Leave out pools."
        )
    task_of, outsiders = index.task_of, protocol.outsiders()
    wanted, is_outside = wanted[index.classes], _out_of_scope(store, index, outsiders.label)
    present = np.bincount(task_of[wanted], minlength=len(index.task_names))

    # A task that loses classes may need more of those left, so this goes on until it settles.
    kept, small, needs = wanted.copy(), [], _needs(protocol, present)
    while True:
        of_class = needs[task_of][:, [2, 1]].T
        of_class[:, is_outside] = [[outsiders.queries], [0]]
        capacity = _capacity(index, of_class, pools)
        short = kept & (capacity.has < capacity.needs).any(0)
        small += [
            _too_small(store, index, capacity, at, pools) for at in short.nonzero()[0].tolist()
        ]
        kept &= ~short
        left = np.bincount(task_of[kept], minlength=len(present)) if skip else present
        former, needs = needs, _needs(protocol, left)
        if (needs == former).all():
            break
    reasons = {
        task: _too_few(present[task], left[task], needs[task, 0])
        for task in np.flatnonzero((present > 0) & (left < needs[:, 0])).tolist()
    }
    if outsiders.label is not None:
        lacking = np.setdiff1d(task_of[wanted], task_of[is_outside & (kept if skip else wanted)])
        reasons |= dict.fromkeys(lacking.tolist(), f"has no class {outsiders.label!r} to draw")
    narrow = [Skipped(index.task_names[task], None, reason) for task, reason in reasons.items()]
    kept &= ~np.isin(task_of, list(reasons))
    if not (skip and kept.any()):
        _refuse(view, split, protocol, narrow, small, skip)

    rows, bounds = _ranges(store, index, capacity, pools)
    chosen = np.flatnonzero(kept)
    chosen = chosen[np.lexsort((is_outside[chosen], task_of[chosen]))]
    first = np.unique(task_of[chosen], return_index=True)[1]
    groups = None
    if capacity.groups and not pools:  # Pools keep groups apart already.
        groups = capacity.groups._replace(in_task=capacity.groups.in_task[chosen])
    return Candidates(
        rows=rows,
        classes=index.classes[chosen],
        starts=bounds[:2].take(chosen, 1),
        stops=bounds[2:].take(chosen, 1),
        needs=capacity.needs.take(chosen, 1),
        sizes=index.for_queries[chosen],
        tasks=store.task_of_class[index.classes[chosen[first]]],
        task_offsets=np.r_[first, len(chosen)],
        support_classes=None if index.support_classes is None else index.support_classes[chosen],
        pooled=bool(pools) or index.is_paired,
        groups=groups,
        links=index.links if capacity.groups else None,
        skipped=narrow + small,
    )


def _out_of_scope(store: Store, index: ClassIndex, label: str | None) -> Array:
    if label is None:
        return np.zeros(len(index.classes), bool)
    return np.array([store.class_names[number] == label for number in index.classes.tolist()])


def _ranges(
    store: Store, index: ClassIndex, capacity: _Capacity, pools: float | None
) -> tuple[Ints, Ints]:
    """Return the rows, and `[4, classes]`: where queries and support begin, and where they end."""
    rows, sizes = index.rows, index.sizes
    if pools and capacity.groups:
        # Query originals, then the support's rows, then copies on the query side, which go unused.
        pool = np.where(capacity.groups.in_support, 1, 2 * store.is_copy(rows))
        rows = rows[np.lexsort((pool, index.class_of_row()))]
    zero = np.zeros_like(sizes)
    if pools:
        bounds = [zero, capacity.has[QUERY], capacity.has[QUERY], capacity.has.sum(0)]
    else:
        support_start = index.for_queries if index.is_paired else zero
        bounds = [zero, support_start, index.for_queries, sizes]
    return rows, sizes.cumsum() - sizes + np.array(bounds)


def _needs(protocol: Protocol, classes: Ints) -> Ints:
    """Return the ways, shots and queries that tasks with so many `classes` need: `[tasks, 3]`."""
    distinct, places = np.unique(classes, return_inverse=True)
    return np.array([protocol.needs(max(count, 1)) for count in distinct.tolist()])[places]


def _capacity(index: ClassIndex, needs: Ints, pools: float | None) -> _Capacity:
    sizes, for_queries = index.sizes, index.for_queries
    if groups := find_groups(index, needs, pools):
        sides = index.may_serve() & [~groups.in_support, groups.in_support]
        has = [np.bincount(index.class_of_row()[side], minlength=len(sizes)) for side in sides]
    elif pools:
        # Rows are in order of their hash, so any range of them is a random sample.
        for_queries = for_queries - np.floor(for_queries * pools + 1e-9).astype(np.int64)
        has = [for_queries, sizes - for_queries]
    else:
        has = [for_queries, sizes - (for_queries if index.is_paired else needs[QUERY])]
    return _Capacity(needs, np.array(has), groups)


def _too_small(
    store: Store, index: ClassIndex, capacity: _Capacity, at: int, pools: float | None
) -> Skipped:
    (queries, shots), has = capacity.needs[:, at], capacity.has[:, at]
    size = (index.sizes if index.is_paired else index.for_queries)[at]
    reason = (
        f"has {counted(size, 'distinct sample')} and needs {shots + queries} "
        f"({shots} for support and {queries} for queries)"
    )
    counts = f"{has[SUPPORT]} for support and {has[QUERY]} for queries"
    if capacity.groups:
        ties = "groups, copies and translations" if index.links else "groups"
        reason += f"; its {ties} give {counts}"
    elif pools:
        reason += f"; its pools hold {counts}"
    elif index.is_paired:
        reason += f"; it has {counts}"
    return Skipped(
        index.task_names[index.task_of[at]], store.class_names[index.classes[at]], reason
    )


def _too_few(present: int, left: int, needed: int) -> str:
    large = f" ({left} large enough)" if left < present else ""
    return f"has {counted(present, 'class')}{large} and needs {needed}"


def _refuse(
    view: View,
    split: str,
    protocol: Protocol,
    narrow: list[Skipped],
    small: list[Skipped],
    skip: bool,
) -> None:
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
    if not problems:
        return
    pairing, labels = protocol.pairing(), {item.label or "" for item in small}
    splits = dict.fromkeys([split, view.split_named((pairing and pairing.query_split) or split)])
    causes = (several_labels(view, own, labels, too_few=bool(narrow)) for own in splits)
    raise SamplingError("\n".join([*filter(None, causes), *problems]))
