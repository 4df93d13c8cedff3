"""Put a split's samples in an order that depends on their content alone.

Episodes are drawn by position in this order, which is why file names, row order and format
cannot change them.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from episodic.columns import Array
from episodic.rng import Ints


class ClassRows(NamedTuple):
    """The drawable samples of one split, class by class.

    Attributes:
        rows: Sample ids. Within a class: the originals, then any augmented copies, by identity.
        classes: The classes present, numbered across all tasks, in ascending order.
        sizes: How many of `rows` each class has.
        originals: How many of those are not augmented copies.
    """

    rows: Ints
    classes: Ints
    sizes: Ints
    originals: Ints


def arrange(
    columns: Mapping[str, Array], rows: Ints, class_of_cell: Ints, task_of_class: Ints
) -> ClassRows:
    """Return the labelled `rows` in drawing order, with equal samples of a task taken once."""
    classes = class_of_cell[columns["cell"][rows]]
    rows, classes = rows[classes >= 0], classes[classes >= 0]
    identities = columns["identity"][rows]
    order = identities.argsort()
    rows, classes, identities = rows[order], classes[order], identities[order]

    repeats = np.flatnonzero(identities[1:] == identities[:-1])
    if repeats.size:
        equals = np.union1d(repeats, repeats + 1)
        ids, tasks = rows[equals], task_of_class[classes[equals]]
        # From the least decisive to the most. The id only chooses between samples equal in all.
        ranking = ids, columns["teacher_hash"][ids], columns["group"][ids], classes[equals]
        order = np.lexsort((*ranking, columns["augmented"][ids], tasks, identities[equals]))
        equals, tasks = equals[order], tasks[order]
        lost = (np.diff(identities[equals]) == 0) & (np.diff(tasks) == 0)
        rows, classes = np.delete(rows, equals[1:][lost]), np.delete(classes, equals[1:][lost])

    # Each class has two buckets: its originals, then its copies.
    buckets = 2 * classes + columns["augmented"][rows]
    counts = np.bincount(buckets, minlength=2 * len(task_of_class)).reshape(-1, 2)
    present = np.flatnonzero(counts.any(1))
    # NumPy sorts 16-bit integers in linear time.
    order = buckets.astype(np.min_scalar_type(counts.size)).argsort(kind="stable")
    return ClassRows(rows[order], present, counts[present].sum(1), counts[present, 0])
