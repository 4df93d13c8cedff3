"""Which samples of a store a corpus shows, and in which splits."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from episodic.columns import Array
from episodic.corpus.serving import AS_STORED, Serving
from episodic.errors import SamplingError, listed, unknown
from episodic.rng import Ints, Words, digest, key, words
from episodic.schema.names import UNSPLIT, is_training_split, split_in, split_name
from episodic.store.added_columns import AddedColumns
from episodic.store.cells import Tally
from episodic.store.format import Store
from episodic.store.order import ClassRows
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

    Attributes:
        serving: How its labels and inputs differ from the stored ones.
        encoding: A digest of the store's encoder and of every change since, in order.
    """

    def __init__(
        self,
        store: Store,
        parent: "View | None" = None,
        step: Step | None = None,
        serving: Serving = AS_STORED,
        encoding: str | None = None,
    ) -> None:
        self.store, self.serving, self.encoding = store, serving, encoding or store.encoder
        self._parent, self._step = parent, step
        self._class_rows: dict[str, ClassRows] = {}
        self.splits = store.splits
        self.for_training: bool | None = None
        self._is_whole = True
        if parent and step:
            self._show(step(parent))
        elif store.has_copies:
            self._show(Assignment(store.splits, self.split_of_row))

    def _show(self, assignment: Assignment) -> None:
        splits, of_row, self.for_training = assignment
        if self.store.has_copies:
            # The last entry, here and below, is the one that HIDDEN indexes.
            is_training = np.array([bool(self.trains_on(split)) for split in splits] + [False])
            of_row = np.where(self.store.is_copy() & ~is_training[of_row], HIDDEN, of_row)
        used = np.bincount(of_row + 1, minlength=len(splits) + 1)[1:] > 0
        self.splits = [name for name, is_used in zip(splits, used, strict=True) if is_used]
        self.split_of_row = np.r_[used.cumsum() - 1, HIDDEN].astype(np.int32)[of_row]
        self._is_whole = False

    def __reduce__(self) -> tuple[Any, ...]:
        return View, (self.store, self._parent, self._step, self.serving, self.encoding)

    def then(self, step: Step) -> "View":
        return View(self.store, self, step, self.serving, self.encoding)

    def served(self, **changes: Any) -> "View":
        """Return the same samples with these changes to `serving`. Nothing is copied."""
        serving = self.serving._replace(**changes)
        encoding = digest(self.encoding, repr(serving))
        return View(self.store, self._parent, self._step, serving, encoding)

    def with_columns(self, added: AddedColumns) -> "View":
        """Return the same samples with further columns."""
        encoding = digest(self.encoding, added.encoder)
        store = self.store.with_columns(added)
        return View(store, self._parent, self._step, self.serving, encoding)

    def only(self, rows: Ints) -> Assignment:
        """Return the assignment that hides everything but `rows`."""
        of_row = np.full_like(self.split_of_row, HIDDEN)
        of_row[rows] = self.split_of_row[rows]
        return Assignment(self.splits, of_row, self.for_training)

    @cached_property
    def split_of_row(self) -> Array:
        return self.store.splits_of()

    @cached_property
    def size(self) -> int:
        return self.store.size if self._is_whole else len(self.rows())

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
        message = unknown("split", split, self.splits)
        if self.splits == [UNSPLIT]:
            message += " Make splits with corpus.split, or leave the split out."
        raise SamplingError(message)

    def rows(self, split: str | None = None) -> Ints:
        """Return the sample ids of a split, or of all, in file order."""
        if split is None:
            return np.flatnonzero(self.split_of_row != HIDDEN)
        return np.flatnonzero(self.split_of_row == self.splits.index(split))

    def tally(self, split: str | None = None) -> Tally:
        """Return how many samples each class has in a split, or in all."""
        if not self._is_whole:
            return self.store.tally(self.rows(split))
        return self.store.stored_tally(None if split is None else self.splits.index(split))

    def task_numbers(self, split: str | None = None) -> Ints:
        """Return the places in `store.tasks` of the tasks in a split, or in any."""
        return np.unique(self.tally(split).tasks)

    def gold_tasks(self, *splits: str) -> Array:
        """Return for each task of the store whether it is gold in `splits`.

        It is if none of its samples there has a teacher's vector, other than a one-hot one.
        """
        store = self.store
        is_gold = np.ones(len(store.tasks), bool)
        if store.has_teacher:
            rows = np.concatenate([self.rows(split) for split in splits])
            taught = rows[store.teacher_kinds(rows) > Kind.ONE_HOT]
            is_gold[store.tasks_of(taught)] = False
        return is_gold

    @cached_property
    def gold_among_logits(self) -> Array | None:
        """Marks the samples whose one-hot vector is a gold label in a task that has logits.

        It is None if there is no such sample.
        """
        store = self.store
        has_logits = np.array([task.kind == Kind.LOGITS for task in store.tasks])
        if not has_logits.any():
            return None
        rows = np.flatnonzero(store.teacher_kinds() == Kind.ONE_HOT)
        tasks = store.tasks_of(rows)
        if not has_logits[tasks].any():
            return None
        is_gold = np.full(len(rows), store.one_hot_is_gold)
        # In the splits that it was loaded with too, so that merging splits changes no target.
        for view in (self, View(store)):
            for number, split in enumerate(view.splits):
                is_gold |= view.gold_tasks(split)[tasks] & (view.split_of_row[rows] == number)
        marked = np.zeros(store.size, bool)
        marked[rows[is_gold & has_logits[tasks] & (self.split_of_row[rows] != HIDDEN)]] = True
        return marked if marked.any() else None

    def trains_on(self, split: str) -> bool | None:
        """Return whether a split is for training, or None if nothing says."""
        if self.for_training is not None:
            return self.for_training
        return self.store.training.get(split, is_training_split(split))

    def class_rows(self, split: str) -> ClassRows:
        if split not in self._class_rows:
            self._class_rows[split] = (
                self.store.stored_class_rows(self.splits.index(split))
                if self._is_whole
                else self.store.class_rows(self.rows(split))
            )
        return self._class_rows[split]

    @cached_property
    def targets_digest(self) -> str:
        """A digest of which sample has which transcript or score, whatever their order."""
        rows = self.rows()
        targets = words(self.store.target_hashes(rows), self.store.identities(rows))
        return digest(int(targets.sum()))

    @cached_property
    def fingerprint(self) -> str:
        store, rows = self.store, self.rows()
        split_keys = np.concatenate([key(split) for split in self.splits])
        mixed = words(self._class_keys(rows), split_keys[self.split_of_row[rows]])
        for field in (store.identities, store.groups, store.teacher_hashes, store.is_copy):
            mixed = words(mixed, field(rows).astype(np.uint64))
        # A sum, because the order of the rows must not matter.
        described = [int(mixed.sum()), store.tasks, self.encoding]
        if self.gold_among_logits is not None:
            described.append("gold splits")
        return digest(*described)

    def _class_keys(self, rows: Ints) -> Words:
        """Return a hash of each row's task and class names."""
        tasks, classes = self.store.tasks, self.store.classes_of(rows)
        unlabelled = [key(task.name, None) for task in tasks]
        labelled = [key(task.name, name) for task in tasks for name in task.classes]
        places = np.where(classes < 0, self.store.tasks_of(rows), len(tasks) + classes)
        return np.concatenate(unlabelled + labelled)[places]
