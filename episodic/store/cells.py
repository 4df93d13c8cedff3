"""The index's table of cells. A cell is the samples of one class in one split."""

from typing import NamedTuple

import numpy as np

from episodic.rng import Ints
from episodic.store.order import ClassRows


class Tally(NamedTuple):
    """How many samples each class has. A class may be listed once for each split that has it.

    The unlabelled samples of a task have the class -1.
    """

    tasks: Ints
    classes: Ints
    counts: Ints


class CellTable(NamedTuple):
    """One entry for each cell, in order of split, task and class.

    Attributes:
        splits: The number of its split.
        tasks: The number of its task.
        classes: The number of its class, or -1 for the unlabelled samples of a task.
        counts: How many samples it has.
        taught: How many of them have a teacher's vector.
        drawable: How many are in the drawing order, which has equal samples once.
        originals: How many of the drawable ones are not augmented copies.
    """

    splits: Ints
    tasks: Ints
    classes: Ints
    counts: Ints
    taught: Ints
    drawable: Ints
    originals: Ints

    @staticmethod
    def from_index(stored: dict[str, list[int]]) -> "CellTable":
        names = "split", "task", "class", "count", "taught", "drawable", "originals"
        return CellTable(*(np.array(stored[name], np.int64) for name in names))

    def tally(self, counts: Ints) -> Tally:
        """Return the tally of samples of which each cell has `counts`."""
        present = counts > 0
        return Tally(self.tasks[present], self.classes[present], counts[present])

    def class_rows(self, split: int, order: Ints) -> ClassRows:
        """Return the part of the store's drawing `order` that belongs to a split."""
        present = (self.splits == split) & (self.drawable > 0)
        start, sizes = self.drawable[self.splits < split].sum(), self.drawable[present]
        rows = order[start : start + sizes.sum()]
        return ClassRows(rows, self.classes[present], sizes, self.originals[present])
