"""The labelled training and test samples of a corpus, from which stages are cut."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from episodic.continual.scenario import Stage
from episodic.corpus.corpus import Corpus, checked_corpus
from episodic.corpus.labels import Labels
from episodic.corpus.view import View
from episodic.errors import EpisodicError, listed
from episodic.rng import Ints, key, permutation


class Labelled:
    """Row numbers and labels. No text or image is read.

    Attributes:
        classes: The name of every label, including those whose samples the corpus does not show.
        class_numbers: The store's class number of every label.
        labels: The labels that have training samples.
        present: The labels that have training or test samples.
    """

    def __init__(self, corpus: Corpus, test: str) -> None:
        self.view = view = checked_corpus(corpus, "A scenario").view
        if len(view.splits) < 2:
            raise EpisodicError(
                f"A scenario needs samples to train on and to test on, and the corpus has only "
                f'{listed(view.splits)}. Divide it: corpus.split("sample", train=0.8, test=0.2).'
            )
        if view.split_named(test) == view.split_named("train"):
            raise EpisodicError("A scenario cannot be tested on the split that it trains on.")
        labels = Labels(view, None)
        self.classes, self.class_numbers = labels.names(), labels.numbers
        self._of_row = labels.of()
        self._of_row[view.store.is_copy()] = -1
        self.train, self.test = (
            rows[self._of_row[rows] >= 0] for rows in map(corpus.sample_ids, ("train", test))
        )
        self.class_sizes = np.bincount(self._of_row[self.train])
        self.labels = np.flatnonzero(self.class_sizes)
        self.present = np.union1d(self.labels, self._of_row[self.test])

    def class_order(self, seed: int | None) -> Ints:
        """Return the training labels: ascending, or in the one order that `seed` gives."""
        if seed is None:
            return self.labels
        return self.labels[permutation(key("class order", seed), len(self.labels))]

    def having(self, rows: Ints, labels: Ints) -> Ints:
        return rows[np.isin(self._of_row[rows], labels)]

    def corpus(self, rows: Ints, name: object) -> Corpus:
        if not len(rows):
            raise EpisodicError(
                f"Stage {name} has nothing to test on. Its classes need samples there."
            )
        return Corpus(self.view.then(partial(View.only, rows=rows)))

    def stage(self, name: object, train: Ints, test: Corpus, labels: Iterable[int]) -> Stage:
        return Stage(
            name=str(name),
            train=self.corpus(train, name),
            test=test,
            labels=tuple(sorted(map(int, labels))),
            all_classes=self.classes,
        )
