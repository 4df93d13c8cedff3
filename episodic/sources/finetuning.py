"""Divide one task into a few samples to fine-tune on, and the rest to test on."""

from functools import partial
from typing import Literal

import numpy as np

from episodic.corpus.corpus import Corpus
from episodic.corpus.view import Assignment, View
from episodic.errors import SamplingError, whole_number
from episodic.plans.options import EpisodeOptions, gold_flags, make_plan
from episodic.protocols import Fixed


def finetune_split(
    corpus: Corpus,
    split: str | None,
    task: str | None,
    *,
    shots: int,
    seed: int,
    small: Literal["raise", "skip"] = "raise",
) -> tuple[Corpus, Corpus]:
    """Return `(train, dev)`: `shots` samples of each class of a task, and the rest.

    `train` is the support set of an episode, so it has an episode's guarantees. `dev` has no
    sample that is equal to one in `train`, or of the same group.

    Args:
        corpus: The samples.
        split: The split, or None if the corpus has only one.
        task: The task, or None if the split has only one.
        shots: Training samples per class.
        seed: Chooses them.
        small: `"skip"` leaves classes that are too small out of both parts.
    """
    split = corpus.view.split_named(split)
    corpus.classes(split, task)  # This refuses a task that is unknown, or needed and not named.
    view = corpus.select(split=split, task=corpus.tasks(split) if task is None else task).view
    view = view.then(_without_copies)
    groups = view.store.groups(view.rows())
    groups = groups[groups != 0]
    has_shared_groups = len(np.unique(groups)) < len(groups)
    options = EpisodeOptions(
        split=split,
        # Asking for a query makes sure that some groups stay out of the support.
        protocol=Fixed(
            ways="all",
            shots=whole_number("shots", shots, least=1),
            queries=1 if has_shared_groups else 0,
        ),
        seed=whole_number("seed", seed, least=None),
        small=small,
    )
    draw = make_plan(view, options, gold_flags(view, options)).draw(np.array([0])).draw
    chosen = draw.rows[draw.offsets[1] :].tolist()
    train, dev = (Corpus(view.then(partial(step, chosen))) for step in (_chosen, _rest))
    return train, dev


def _chosen(chosen: list[int], view: View) -> Assignment:
    return view.only(np.array(chosen))._replace(for_training=True)


def _without_copies(view: View) -> Assignment:
    rows = view.rows()
    return view.only(rows[~view.store.is_copy(rows)])


def _rest(chosen: list[int], view: View) -> Assignment:
    store, rows, train = view.store, view.rows(), np.array(chosen)
    groups = store.groups(rows)
    kept = np.isin(store.classes_of(rows), store.classes_of(train))
    kept &= ~np.isin(store.identities(rows), store.identities(train))
    kept &= (groups == 0) | ~np.isin(groups, store.groups(train))
    if not kept.any():
        raise SamplingError("Fine-tuning would take every sample, leaving no dev set. Lower shots.")
    return view.only(rows[kept])._replace(for_training=False)
