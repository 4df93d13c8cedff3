"""The Gaussian task-free schedule, in which each class fades in and out around its peak."""

import numpy as np

from episodic import rng
from episodic.columns import Array
from episodic.continual.labelled import LabelledRows
from episodic.continual.scenario import Scenario
from episodic.corpus.corpus import Corpus
from episodic.corpus.subsets import shuffled_rows
from episodic.errors import EpisodicError, SamplingError, whole_number

# A stage whose classes have too few samples is drawn again.
MAX_ATTEMPTS = 10_000


def gaussian_chances(
    classes: int = 100, stages: int = 200, batches: int = 5, width: float = 50
) -> Array:
    """Return the chance that a stage includes a class, as `[stages, classes]` in order of peak."""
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
        batches: The steps of a stage. It then has `batches * batch_size` distinct samples.
        width: The standard deviation of each class's Gaussian, in batches.
        seed: Chooses each stage's classes and samples.
        shuffle_classes: Whether classes get their peaks in a seeded order, not in ascending order.
        test: The split to score on.
    """
    data = LabelledRows(corpus, test)
    order = data.class_order(seed if shuffle_classes else None)
    batches = whole_number("batches", batches, least=1)
    size = batches * whole_number("batch_size", batch_size, least=1)
    schedule = gaussian_chances(len(order), whole_number("stages", stages), batches, width)
    shared, made = data.subset(data.test, 0), []
    # In whole millionths, so that a platform's exp() cannot change the draw.
    for number, chances in enumerate(np.rint(schedule * 10**6)):
        for attempt in range(MAX_ATTEMPTS):
            random = rng.words(rng.key("gaussian", seed, number, attempt), np.arange(len(order)))
            labels = order[rng.below(random, np.array(10**6)) < chances]
            if data.class_sizes[labels].sum() >= size:
                break
        else:
            raise SamplingError(
                f"Stage {number} needs {size} samples, and the classes that peak near it have "
                "fewer. Raise width, or lower stages, batches or batch_size."
            )
        rows = shuffled_rows(
            data.view, data.with_labels(data.train, labels), "gaussian", seed, number
        )
        made.append(data.stage(number, rows[:size].copy(), shared, labels))
    return Scenario(made, shared_test=True)
