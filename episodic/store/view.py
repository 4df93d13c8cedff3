"""Which samples of a store a corpus shows, and in which splits."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from episodic.columns import Array
from episodic.errors import SamplingError, listed, unknown
from episodic.names import UNSPLIT, is_held_out, split_in, split_name
from episodic.rng import Ints, digest, key, words
from episodic.store.format import Store
from episodic.store.order import ClassRows, arrange
from episodic.store.teacher import Kind

HIDDEN = -1


class Assignment(NamedTuple):
    """For every sample of the store, its place in `splits`, or `HIDDEN`.

    `for_training` says what the samples are for, if the names of their splits do not.
    """

    splits: list[str]
    of_row: Array
    for_training: bool | None = None


# A picklable function that derives one view from another.
Step = Callable[["View"], Assignment]


class View:
    """A store seen through a step from a `parent` view, or whole.

    It pickles as the store's path and the steps, whatever the number of samples.
    """

    def __init__(
        self, store: Store, parent: "View | None" = None, step: Step | None = None
    ) -> None:
        self.store = store
        self._parent, self._step = parent, step
        self._class_rows: dict[str, ClassRows] = {}
        self.splits = store.splits
        self.for_training: bool | None = None
        if parent and step:
            splits, of_row, self.for_training = step(parent)
            # Splits left empty go. The last entry is the one that HIDDEN indexes.
            used = np.bincount(of_row + 1, minlength=len(splits) + 1)[1:] > 0
            self.splits = [name for name, is_used in zip(splits, used, strict=True) if is_used]
            self.split_of_row = np.r_[used.cumsum() - 1, HIDDEN].astype(np.int32)[of_row]

    def __reduce__(self) -> tuple[Any, ...]:
        return View, (self.store, self._parent, self._step)

    def then(self, step: Step) -> "View":
        return View(self.store, self, step)

    def on(self, store: Store) -> "View":
        """Return the same view of a store that has the same samples."""
        return View(store, self._parent, self._step)

    def only(self, rows: Ints) -> Assignment:
        """Return the assignment that hides everything but `rows`."""
        of_row = np.full_like(self.split_of_row, HIDDEN)
        of_row[rows] = self.split_of_row[rows]
        return Assignment(self.splits, of_row, self.for_training)

    @cached_property
    def split_of_row(self) -> Array:
        return self.store.cells["split"].astype(np.int32)[self.store.arrays["cell"]]

    @cached_property
    def size(self) -> int:
        return len(self.rows()) if self._step else self.store.size

    def split_named(self, split: str | None) -> str:
        """Return the corpus's own spelling of `split`, which may be None if there is only one."""
        if split is None:
            if len(self.splits) == 1:
                return self.splits[0]
            raise SamplingError(f"The corpus has the splits {listed(self.splits)}. Name one.")
        if (name := split_name(split)) in self.splits:
            return name
        if len(alike := [own for own in self.splits if split_in(own) == name]) == 1:
            return alike[0]  # Such as train-clean-100.
        remedy = " Make splits with corpus.split, or leave the split out." * (
            self.splits == [UNSPLIT]
        )
        raise SamplingError(unknown("split", split, self.splits) + remedy)

    def rows(self, split: str | None = None) -> Ints:
        """Return the sample ids of a split, or of all, in file order."""
        if split is None:
            return np.flatnonzero(self.split_of_row != HIDDEN)
        return np.flatnonzero(self.split_of_row == self.splits.index(split))

    def cell_counts(self, split: str | None = None) -> Ints:
        """Return how many samples each cell of the store has in a split, or in all."""
        cells = self.store.cells
        if self._step:
            of_row = self.store.arrays["cell"][self.rows(split)]
            return np.bincount(of_row, minlength=len(cells["count"]))
        return cells["count"] * (split is None or cells["split"] == self.splits.index(split))

    def gold_tasks(self, split: str) -> Array:
        """Return for each task of the store whether its targets in a split are its labels."""
        cells, tasks = self.store.cells, self.store.tasks
        present = self.cell_counts(split) > 0
        taught = np.bincount(cells["task"], present * cells["taught"], len(tasks))
        return (taught == 0) | np.array([task.kind <= Kind.ONE_HOT for task in tasks])

    def trains_on(self, split: str) -> bool:
        """Return whether a split is for training, and so may be augmented."""
        return not is_held_out(split) if self.for_training is None else self.for_training

    def class_rows(self, split: str) -> ClassRows:
        if split not in self._class_rows:
            store = self.store
            self._class_rows[split] = (
                arrange(store.arrays, self.rows(split), store.cells["class"], store.task_of_class)
                if self._step
                else store.class_rows(self.splits.index(split))
            )
        return self._class_rows[split]

    @cached_property
    def fingerprint(self) -> str:
        store, rows = self.store, self.rows()
        cells = zip(store.cells["task"].tolist(), store.cells["class"].tolist(), strict=True)
        names = [*store.class_names, None]
        cell_keys = np.concatenate([key(store.tasks[t].name, names[c]) for t, c in cells])
        split_keys = np.concatenate([key(split) for split in self.splits])
        mixed = words(cell_keys[store.arrays["cell"][rows]], split_keys[self.split_of_row[rows]])
        for name in ("identity", "group", "teacher_hash", "augmented"):
            mixed = words(mixed, store.arrays[name][rows].astype(np.uint64))
        # A sum, because the order of the rows must not matter.
        return digest(int(mixed.sum()), store.tasks, store.index["settings"]["encoder"])
