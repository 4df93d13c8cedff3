"""Filler rows, which bring batches and the sides of episodes to one size.

A filler row repeats the inputs of a real row, so that no model gives NaN for it. Its sample id is
-1 and its label is ignored.
"""

import numpy as np

from episodic.columns import IGNORED, Array
from episodic.rng import Ints
from episodic.tensors.samples import Samples


def places_with_filler(starts: Ints, counts: Ints, size: int) -> tuple[Ints, Array]:
    """Return `size` places for each segment, and which of those are filler.

    A segment has `counts` consecutive places from its start. Filler takes the first start.
    """
    ranks = np.arange(size)
    is_filler = ranks >= counts[:, None]
    places = starts[:, None] + ranks
    places[is_filler] = starts[0]
    return places, is_filler


def mark_filler(samples: Samples, is_filler: Array) -> None:
    """Turn rows that have just been gathered into filler, in place."""
    samples.labels.numpy()[is_filler] = IGNORED
    samples.sample_ids.numpy()[is_filler] = -1


def ignore_filler_labels(samples: Samples) -> None:
    """Reset the labels of filler rows in place, on any device, after a transform made new ones."""
    samples.labels[~samples.valid] = IGNORED
