"""The Gaussian task-free schedule, in which each class fades in and out around its peak."""

import numpy as np

from episodic import rng
from episodic.columns import Array
from episodic.continual.labelled import Labelled
from episodic.continual.scenario import Scenario
from episodic.corpus.corpus import Corpus
from episodic.corpus.subsets import shuffled_rows
from episodic.errors import EpisodicError, SamplingError, whole_number

# A stage whose classes have too few samples is drawn again.
MOST_ATTEMPTS = 10_000


def gaussian_chances(
    classes: int = 100, stages: int = 200, batches: int = 5, width: float = 50
) -> Array:
    """Return `[stages, classes]`: the chance that each stage includes the class of each peak."""
    spacing = stages * batches // classes
    if spacing < 1 or not width > 0:
        raise EpisodicError(
            f"{classes} classes need as many batches in all, not {stages} stages of {batches}, "
            "and a width above 0."
        )
    peaks = spacing // 2 + spacing * np.arange(classes)
    return np.exp(-((batches * np.arange(stages)[:, None] - peaks) ** 2) / (2 * width**2))


def gaussian(
    corpus: Corpus,
    *,
    batch_size: int,
    stages: int = 200,
    batches: int = 5,
    width: float = 50,
    seed: int = 0,
    shuffle_classes: bool = False,
    test: str = "test",
) -> Scenario:
    """Return short stages whose classes drift. All share the whole test split.

    Args:
        corpus: Samples with a split `train`.
        batch_size: The rows of a step on all ranks together.
        stages: How many there are.
        batches: Steps in a stage, which so has `batches * batch_size` distinct samples.
        width: The deviation of each class's bell, in batches.
        seed: Chooses each stage's classes and samples.
        shuffle_classes: Whether classes get their peaks in a seeded order, not in ascending order.
        test: The split to score on.
    """
    data = Labelled(corpus, test)
    order = data.class_order(seed if shuffle_classes else None)
    size = whole_number("batches", batches, least=1) * whole_number(
        "batch_size", batch_size, least=1
    )
    table = gaussian_chances(len(order), whole_number("stages", stages), batches, width)
    shared, made = data.corpus(data.test, 0), []
    # In whole millionths, so that a platform's exp() cannot change the draw.
    for number, chances in enumerate(np.rint(table * 10**6)):
        for attempt in range(MOST_ATTEMPTS):
            random = rng.words(rng.key("gaussian", seed, number, attempt), np.arange(len(order)))
            own = order[rng.below(random, np.array(10**6)) < chances]
            if data.class_sizes[own].sum() >= size:
                break
        else:
            raise SamplingError(
                f"Stage {number} needs {size} samples, and the classes that peak near it have "
                "fewer. Raise width, or lower stages, batches or batch_size."
            )
        rows = shuffled_rows(data.view, data.having(data.train, own), "gaussian", seed, number)
        made.append(data.stage(number, rows[:size].copy(), shared, own))
    return Scenario(made, shared_test=True)
