"""Settings that suit a corpus, for commands where the user gave none."""

import numpy as np

from episodic.corpus.corpus import Corpus


def usual_split(corpus: Corpus) -> str | None:
    return "train" if "train" in corpus.splits else None


def usual_ways(corpus: Corpus, split: str | None) -> int:
    """Return 5, or as many classes as the smallest task has."""
    rows = corpus.view.class_rows(corpus.view.split_named(split))
    classes = np.bincount(corpus.view.store.task_of_class[rows.classes[rows.originals > 1]])
    return max(int(classes[classes > 0].min(initial=5)), 2)
