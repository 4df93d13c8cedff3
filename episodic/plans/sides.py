"""Divide the groups of a task between support and query, once and for all."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from episodic import rng
from episodic.columns import Array
from episodic.plans.class_index import ClassIndex
from episodic.rng import Ints, Words

# Finding the best division is hard, so this many random ones are improved greedily.
STARTS = 8


class Groups(NamedTuple):
    """The groups of a split's drawable rows.

    Attributes:
        of_row: Each row's group. A row without one is a group of its own.
        in_support: A division of the groups that as many classes as possible are large enough for.
        in_task: For each class, how many groups its task has.
    """

    of_row: Words
    in_support: Array
    in_task: Ints


def find_groups(index: ClassIndex, needs: Ints, pools: float | None) -> Groups | None:
    """Return the groups, or None if none has two rows in one task.

    `needs` is `[2, classes]`: the queries and shots that each class should be able to give.
    """
    if (of_row := index.groups) is None:
        return None
    sizes = np.bincount(index.task_of, index.sizes, len(index.task_names)).astype(int)
    stretches = [slice(*bounds) for bounds in pairwise([0, *sizes.cumsum().tolist()])]
    per_task = np.array([np.count_nonzero(np.diff(np.sort(of_row[s]))) + 1 for s in stretches])
    if (per_task >= sizes).all():
        return None
    classes, serves = index.class_of_row(), index.may_serve()
    in_support = np.zeros(len(of_row), bool)
    for own in (stretch for stretch in stretches if stretch.stop > stretch.start):
        first = classes[own.start]
        wanted = needs[:, first : classes[own.stop - 1] + 1]
        share = pools or wanted[1].max() / wanted.max(1).sum()
        in_support[own] = _divide(classes[own] - first, of_row[own], serves[:, own], share, wanted)
    return Groups(of_row, in_support, per_task[index.task_of])


def _divide(classes: Ints, groups: Words, serves: Array, share: float, wanted: Ints) -> Array:
    """Return, for each row of a task, whether its group is on the support side.

    About `share` of each class goes there, and as many classes as possible get what is `wanted`.

    Args:
        classes: Each row's class, counting from 0.
        groups: Each row's group.
        serves: `[2, rows]`: whether each row may be a query, and whether it may be support.
        share: The part wanted on the support side.
        wanted: `[2, classes]`: how many rows each class should have on each side.
    """
    names, group_of_row = np.unique(groups, return_inverse=True)
    width = int(classes.max()) + 1
    pairs, pair_of_row = np.unique(group_of_row * width + classes, return_inverse=True)
    group, of_class = np.divmod(pairs, width)
    # What each (group, class) pair gives to the query side, and to the support side.
    gives = np.stack([np.bincount(pair_of_row, side) for side in serves]).astype(np.int64)
    first_pair = np.searchsorted(group, np.arange(len(names) + 1))
    # A group that has several classes counts towards the first of them.
    first_classes, sizes = of_class[first_pair[:-1]], np.bincount(pair_of_row)[first_pair[:-1]]
    possible = np.bincount(classes) >= wanted.sum(0)
    possible &= (np.bincount(of_class, minlength=width) > 1) | ~wanted.all(0)
    by_class = np.argsort(of_class, kind="stable")
    class_pairs = np.split(by_class, np.bincount(of_class).cumsum()[:-1])

    best, fewest = np.zeros(len(names), np.int64), width + 1
    for start in range(STARTS):
        side = _cut(rng.words(rng.key("sides", start), names), first_classes, sizes, share)
        have = np.stack([np.bincount(of_class, gives[s] * (side[group] == s)) for s in (0, 1)])
        # Move the smallest groups to a side that is short, unless that leaves another class short.
        for to, short in np.argwhere((have < wanted) & possible):
            movable = class_pairs[short][side[group[class_pairs[short]]] != to]
            for moved in group[movable[np.argsort(gives[to, movable], kind="stable")]]:
                if have[to, short] >= wanted[to, short]:
                    break
                own = slice(first_pair[moved], first_pair[moved + 1])
                remaining = have[1 - to, of_class[own]] - gives[1 - to, own]
                if ((remaining >= wanted[1 - to, of_class[own]]) | ~possible[of_class[own]]).all():
                    side[moved] = to
                    have[1 - to, of_class[own]] = remaining
                    have[to, of_class[own]] += gives[to, own]
        failed = int(((have < wanted).any(0) & possible).sum())
        if failed < fewest:
            best, fewest = side, failed
        if not fewest:
            break
    return best[group_of_row] == 1


def _cut(random: Words, first_classes: Ints, sizes: Ints, share: float) -> Ints:
    """Shuffle the groups of each class, and put the first `share` of its rows on side 1."""
    order = np.lexsort((random, first_classes))
    totals = np.bincount(first_classes, sizes)
    before = totals.cumsum() - totals
    middles = sizes[order].cumsum() - sizes[order] / 2 - before[first_classes[order]]
    side = np.empty(len(order), np.int64)
    side[order] = middles < share * totals[first_classes[order]]
    return side
