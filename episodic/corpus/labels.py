"""The labels that plain batches give the samples of a view."""

import numpy as np

from episodic.columns import IGNORED
from episodic.corpus.view import View
from episodic.errors import EpisodicError, listed
from episodic.rng import Ints
from episodic.store.columnar import ALL, Rows


class Labels:
    """Each task's own class numbers, shifted or renumbered as the view's `Serving` says.

    Attributes:
        tasks: The numbers of the tasks in the split.
        widths: How many class numbers each task of the store has here.
        count: How many labels there are.
        numbers: The class number of each label, or -1 if it is another corpus's.
        agree: Whether a label means the same class in all tasks.
    """

    def __init__(self, view: View, split: str | None) -> None:
        self._store = store = view.store
        self.tasks = view.task_numbers(split)
        numberings = [store.tasks[task].numbered for task in self.tasks]
        self._names = max(numberings, key=len)
        self.agree = all(names == self._names[: len(names)] for names in numberings)
        self.widths = np.zeros(len(store.tasks), np.int64)
        self.widths[self.tasks] = [
            max(len(names), store.tasks[task].width)
            for task, names in zip(self.tasks, numberings, strict=True)
        ]
        first, kept = view.serving.first_label, view.serving.kept_classes
        own = np.arange(self.widths.max()) if kept is None else np.array(kept, np.int64)
        self.count = max(first + len(own), view.serving.label_count)
        self.numbers = np.full(self.count, -1)
        self.numbers[first : first + len(own)] = own
        label_of = np.full(np.r_[own, store.class_numbers].max(initial=0) + 1, IGNORED)
        label_of[own] = first + np.arange(len(own))
        # The last entry is for the class -1 of unlabelled samples.
        self._of_class = np.r_[label_of[store.class_numbers], IGNORED]

    def of(self, rows: Rows = ALL) -> Ints:
        """Return the label of each sample, or `IGNORED`."""
        return self._of_class[self._store.classes_of(rows)]

    @property
    def disagreement(self) -> str:
        names = [self._store.tasks[task].name for task in self.tasks]
        return f"The tasks {listed(names)} number their classes differently"

    def names(self) -> list[str | None]:
        """Return the class of each label. One that no sample names is None."""
        if not self.agree:
            raise EpisodicError(
                f"{self.disagreement}. Choose one task, or number them alike by giving load all "
                "the classes in order: teacher_classes={'': [first, second, ...]}."
            )
        names = dict(enumerate(self._names))
        return [names.get(number) for number in self.numbers.tolist()]
