"""Divide the groups of a task between support and query, once and for all."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from episodic import rng
from episodic.columns import Array
from episodic.protocols import Needs
from episodic.rng import Ints, Words
from episodic.store.format import Store
from episodic.store.order import ClassRows

# The best division is a hard problem, so a few starts are tried and mended.
STARTS = 8


class Groups(NamedTuple):
    """The groups of a split's drawable rows.

    Attributes:
        of_row: Each row's group. A row without one is a group of its own.
        in_support: A division of the groups that as many classes as possible are large enough for.
        per_task: How many groups each task of the store has.
    """

    of_row: Words
    in_support: Array
    per_task: Ints


def find_groups(store: Store, shelf: ClassRows, needs: Ints, pools: float | None) -> Groups | None:
    """Return the groups, or None if none has two rows in one task. `needs` has a row per task."""
    if "group" in store.index["constant"]:
        return None
    named = store.arrays["group"][shelf.rows]
    of_row = np.where(named != 0, named, store.arrays["identity"][shelf.rows])
    sizes = np.bincount(store.task_of_class[shelf.classes], shelf.sizes, len(needs)).astype(int)
    stretches = [slice(*bounds) for bounds in pairwise([0, *sizes.cumsum().tolist()])]
    per_task = np.array([np.count_nonzero(np.diff(np.sort(of_row[s]))) + 1 for s in stretches])
    if (per_task >= sizes).all():
        return None
    classes = np.arange(len(shelf.sizes)).repeat(shelf.sizes)
    original = ~store.arrays["augmented"][shelf.rows]
    in_support = np.zeros(len(of_row), bool)
    for own, task_needs in zip(stretches, map(Needs._make, needs.tolist()), strict=True):
        if own.stop > own.start:
            share = pools or task_needs.shots / (task_needs.shots + task_needs.queries)
            own_classes = classes[own] - classes[own.start]
            in_support[own] = _divide(own_classes, of_row[own], original[own], share, task_needs)
    return Groups(of_row, in_support, per_task)


def _divide(classes: Ints, groups: Words, original: Array, share: float, needs: Needs) -> Array:
    """Return, for each row of a task, whether its group is on the support side.

    About `share` of each class is, and as many classes as possible can meet `needs`.

    Args:
        classes: Each row's class, counting from 0.
        groups: Each row's group.
        original: Whether each row may be a query.
        share: The part wanted on the support side.
        needs: How many rows a class should have on each side.
    """
    names, group_of_row = np.unique(groups, return_inverse=True)
    width = int(classes.max()) + 1
    pairs, pair_of_row = np.unique(group_of_row * width + classes, return_inverse=True)
    group, of_class = np.divmod(pairs, width)
    # What each (group, class) pair gives to the query side, and to the support side.
    gives = np.stack([np.bincount(pair_of_row, original), np.bincount(pair_of_row)]).astype(
        np.int64
    )
    first_pair = np.searchsorted(group, np.arange(len(names) + 1))
    homes, sizes = of_class[first_pair[:-1]], gives[1, first_pair[:-1]]
    wanted = np.array([[needs.queries], [needs.shots]])
    possible = np.bincount(of_class, gives[1]) >= wanted.sum()
    possible &= (np.bincount(of_class) > 1) | (not wanted.all())
    by_class = np.argsort(of_class, kind="stable")
    class_pairs = np.split(by_class, np.bincount(of_class).cumsum()[:-1])

    best, fewest = np.zeros(len(names), np.int64), width + 1
    for start in range(STARTS):
        side = _cut(rng.words(rng.key("sides", start), names), homes, sizes, share)
        have = np.stack([np.bincount(of_class, gives[s] * (side[group] == s)) for s in (0, 1)])
        for to, short in np.argwhere((have < wanted) & possible):
            movable = class_pairs[short][side[group[class_pairs[short]]] != to]
            for moved in group[movable[np.argsort(gives[to, movable], kind="stable")]]:
                if have[to, short] >= wanted[to]:
                    break
                own = slice(first_pair[moved], first_pair[moved + 1])
                remaining = have[1 - to, of_class[own]] - gives[1 - to, own]
                if ((remaining >= wanted[1 - to]) | ~possible[of_class[own]]).all():
                    side[moved] = to
                    have[1 - to, of_class[own]] = remaining
                    have[to, of_class[own]] += gives[to, own]
        if (failed := int(((have < wanted).any(0) & possible).sum())) < fewest:
            best, fewest = side, failed
        if not fewest:
            break
    return best[group_of_row] == 1


def _cut(random: Words, homes: Ints, sizes: Ints, share: float) -> Ints:
    """Line up the groups of each home class at random, and give the first `share` side 1."""
    order = np.lexsort((random, homes))
    totals = np.bincount(homes, sizes)
    before = totals.cumsum() - totals
    middles = sizes[order].cumsum() - sizes[order] / 2 - before[homes[order]]
    side = np.empty(len(order), np.int64)
    side[order] = middles < share * totals[homes[order]]
    return side
