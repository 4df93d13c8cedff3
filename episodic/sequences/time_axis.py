"""Find the steps of a batch of sequences."""

import torch
from torch import Tensor

from episodic.columns import MASK
from episodic.errors import EpisodicError
from episodic.tensors.samples import Samples

INPUTS = ("input_ids", "input_values", "input_features")


def input_name(batch: Samples) -> str:
    for name in INPUTS:
        if name in batch.inputs:
            return name
    raise EpisodicError(f"This needs sequences, and the batch is {batch!r}.")


def time_dimension(batch: Samples) -> int:
    """Return the inputs' dimension that runs over the steps: 1, or 2 for pairs."""
    return batch.inputs[MASK].dim() - 1 if MASK in batch.inputs else 1


def width_of(batch: Samples) -> int:
    return batch.inputs[input_name(batch)].shape[time_dimension(batch)]


def padded_slice(tensor: Tensor, dimension: int, start: int, stop: int, fill: float) -> Tensor:
    """Return a copy of the steps `start` to `stop`, with `fill` wherever `tensor` has none."""
    if start >= 0 and stop <= tensor.shape[dimension]:
        part = tensor.narrow(dimension, start, stop - start)
        return part.clone(memory_format=torch.contiguous_format)
    shape = list(tensor.shape)
    shape[dimension] = stop - start
    result = tensor.new_full(shape, fill)
    first, last = max(start, 0), min(stop, tensor.shape[dimension])
    if first < last:
        part = tensor.narrow(dimension, first, last - first)
        result.narrow(dimension, first - start, last - first).copy_(part)
    return result
