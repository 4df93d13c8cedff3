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


class LabelledRows:
    """The sample ids and labels of a corpus's two splits. No text or image is read.

    Attributes:
        classes: The name of every label, including those whose samples the corpus does not show.
        class_numbers: The store's class number of every label.
        train, test: The ids of each split's labelled samples, without augmented copies.
        train_labels: The labels that have training samples.
        all_labels: The labels that have training or test samples.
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
        self._label_of_row = labels.of()
        self._label_of_row[view.store.is_copy()] = -1
        is_labelled = self._label_of_row >= 0
        train_rows, test_rows = corpus.sample_ids("train"), corpus.sample_ids(test)
        self.train = train_rows[is_labelled[train_rows]]
        self.test = test_rows[is_labelled[test_rows]]
        self.class_sizes = np.bincount(self._label_of_row[self.train])
        self.train_labels = np.flatnonzero(self.class_sizes)
        self.all_labels = np.union1d(self.train_labels, self._label_of_row[self.test])

    def class_order(self, seed: int | None) -> Ints:
        """Return the training labels: ascending, or in the one order that `seed` gives."""
        if seed is None:
            return self.train_labels
        return self.train_labels[permutation(key("class order", seed), len(self.train_labels))]

    def with_labels(self, rows: Ints, labels: Ints) -> Ints:
        return rows[np.isin(self._label_of_row[rows], labels)]

    def subset(self, rows: Ints, stage: object) -> Corpus:
        if not len(rows):
            raise EpisodicError(
                f"Stage {stage} has nothing to test on. Its classes need samples in the test split."
            )
        return Corpus(self.view.then(partial(View.only, rows=rows)))

    def stage(self, name: object, train: Ints, test: Corpus, labels: Iterable[int]) -> Stage:
        return Stage(
            name=str(name),
            train=self.subset(train, name),
            test=test,
            labels=tuple(sorted(map(int, labels))),
            all_classes=self.classes,
        )
