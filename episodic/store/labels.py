"""The labels that plain batches give the samples of a view."""

import numpy as np

from episodic.columns import IGNORED
from episodic.errors import EpisodicError, listed
from episodic.store.view import View


class Labels:
    """Each task's own class numbers, moved by any offset that the corpus has.

    Attributes:
        tasks: The numbers of the tasks in the split.
        first: The label of class number 0.
        widths: How many class numbers each task of the store has here.
        count: How many labels there are.
        of_cell: The label of each cell of the store.
        agree: Whether a label means the same class in all tasks.
    """

    def __init__(self, view: View, split: str | None) -> None:
        self._store = store = view.store
        self.tasks = np.unique(store.cells["task"][view.cell_counts(split) > 0])
        numberings = [store.tasks[task].numbered for task in self.tasks]
        self._names = max(numberings, key=len)
        self.agree = all(names == self._names[: len(names)] for names in numberings)
        self.first = store.serving.first_label
        self.widths = np.zeros(len(store.tasks), np.int64)
        self.widths[self.tasks] = [
            max(len(names), store.tasks[task].width)
            for task, names in zip(self.tasks, numberings, strict=True)
        ]
        self.count = max(self.first + int(self.widths.max()), store.serving.label_count)
        self.of_cell = np.r_[store.class_numbers + self.first, IGNORED][store.cells["class"]]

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
        names = [*[None] * self.first, *self._names]
        return names + [None] * (self.count - len(names))
