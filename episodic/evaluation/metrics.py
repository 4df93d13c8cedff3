"""The scores of episodes, from their queries' logits and labels."""

import numpy as np

from episodic.columns import Array

# Stands in for an infinite logit, so that differences between logits are never NaN.
HUGE = 1e300


def accuracy_and_f1(guesses: Array, labels: Array, ways: int) -> tuple[Array, Array]:
    """Return each episode's accuracy and macro-F1, on its labelled queries.

    `guesses` and `labels` are `[episodes, queries]`.
    """
    episode, row = np.nonzero(labels >= 0)
    guesses, labels, size = guesses[episode, row], labels[episode, row], len(labels)

    def count_by_class(classes: Array, weights: Array | None = None) -> Array:
        return np.bincount(episode * ways + classes, weights, size * ways).reshape(size, ways)

    correct, actual = count_by_class(labels, guesses == labels), count_by_class(labels)
    actual_and_guessed = actual + count_by_class(guesses)
    f1_by_class = 2 * correct / np.maximum(actual_and_guessed, 1)
    # A class that is neither a label nor a guess has no F1, and is left out of the mean. Unlike
    # sum, cumsum adds in order, so the width of the batch cannot change the rounding.
    f1 = f1_by_class.cumsum(1)[:, -1] / np.count_nonzero(actual_and_guessed, axis=1)
    return correct.sum(1) / actual.sum(1), f1


def open_accuracy(logits: Array, none_logits: Array | None, labels: Array) -> float:
    """Return the accuracy on all of an episode's queries. An open-set one must be rejected."""
    is_rejected = False if none_logits is None else none_logits > logits.max(1)
    return float(np.where(is_rejected, labels < 0, logits.argmax(1) == labels).mean())


def open_auroc(logits: Array, none_logits: Array | None, labels: Array) -> float | None:
    """Return the chance that an open-set query is ranked as more unknown than a labelled one.

    Ties count half. An episode without open-set queries has no such score.
    """
    is_open = labels < 0
    if not is_open.any():
        return None
    odds = _log_odds_of_outside(logits, none_logits)
    inside, outside = np.sort(odds[~is_open]), odds[is_open]
    twice_below = inside.searchsorted(outside, "left") + inside.searchsorted(outside, "right")
    return float(twice_below.mean() / (2 * len(inside)))


def _log_odds_of_outside(logits: Array, none_logits: Array | None) -> Array:
    """Return the log-odds of "none", or without that logit those against the likeliest way.

    They rank queries as the softmax does, but do not round to ties when a model is confident.
    """
    # Sorted, so that the order of the ways cannot change the rounding and break a tie.
    ascending = np.sort(logits.clip(-HUGE, HUGE), axis=1)
    highest = ascending[:, -1]
    relative = ascending - highest[:, None]
    if none_logits is None:
        return np.logaddexp.reduce(relative[:, :-1], axis=1)
    return none_logits - highest - np.logaddexp.reduce(relative, axis=1)
