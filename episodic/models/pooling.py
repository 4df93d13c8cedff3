"""The ways to turn a sequence of hidden states into one vector."""

from collections.abc import Callable

import torch
from torch import Tensor


def _total(states: Tensor, mask: Tensor) -> Tensor:
    return states.masked_fill(~mask, 0).sum(1)


def _positions(mask: Tensor) -> Tensor:
    """Number the real positions from 1. The others get 0."""
    return mask * torch.arange(1, mask.shape[1] + 1, device=mask.device).unsqueeze(-1)


def _weighted_mean(states: Tensor, mask: Tensor) -> Tensor:
    weights = _positions(mask)
    return _total(states * weights, mask) / weights.sum(1)


def _at_largest(states: Tensor, scores: Tensor) -> Tensor:
    return states.take_along_dim(scores.argmax(1, keepdim=True), 1)[:, 0]


# Each takes `[rows, length, width]` states and a `[rows, length, 1]` mask of the tokens to pool.
# Batches are padded on the right, or not at all.
POOLINGS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "mean": lambda states, mask: _total(states, mask) / mask.sum(1),
    "max": lambda states, mask: states.masked_fill(~mask, -torch.inf).amax(1),
    "cls": lambda states, mask: _at_largest(states, mask.int()),
    "last": lambda states, mask: _at_largest(states, _positions(mask)),
    "mean_sqrt_len_tokens": lambda states, mask: _total(states, mask) / mask.sum(1).sqrt(),
    "weightedmean": _weighted_mean,
}
