"""Run a model on groups of rows of similar length, to spare it most of the padding."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map, tree_map_only

from episodic.columns import MASK
from episodic.errors import EpisodicError
from episodic.rng import Ints
from episodic.tensors.samples import Samples

# What one more call costs, in tokens. MiniLM measured about 40 for each CPU thread; a higher figure
# loses little. On a GPU, most of the cost is launching the kernels.
CALL_COST_PER_THREAD = 56
CALL_COST_ON_DEVICE = 16_384


def apply_by_length(
    fn: Callable[..., Any],
    samples: Samples | Mapping[str, Tensor],
    *,
    call_cost: float | None = None,
) -> Any:
    """Return `fn(**samples.inputs)`, computed on trimmed groups of rows of similar length.

    Outputs and gradients of any order are those of the plain call, up to rounding. Left-padded
    input gets the plain call, since trimming it would move every token's position.

    Args:
        fn: Treats rows independently and gives each one output of a fixed size: a tensor, or a
            tuple or dict of tensors.
        samples: `Samples`, or a dict of inputs with an `attention_mask`. A side of an
            `EpisodeBatch` is passed to `fn` as plain rows and comes back as `[batch, n, ...]`.
        call_cost: What one call of `fn` costs beyond its tokens. More makes fewer groups.
    """
    if not isinstance(samples, Samples | Mapping):
        raise EpisodicError("apply_by_length needs Samples, such as episode.query, or a dict.")
    inputs = samples.inputs if isinstance(samples, Samples) else dict(samples)
    if MASK not in inputs:
        return fn(**inputs)
    mask = inputs[MASK]
    lead = mask.shape[:-1]
    if len(lead) > 1:
        flat = {name: tensor.flatten(0, len(lead) - 1) for name, tensor in inputs.items()}
        outputs = apply_by_length(fn, flat, call_cost=call_cost)
        return tree_map_only(Tensor, lambda output: output.unflatten(0, lead), outputs)

    if not mask.numel():
        return fn(**inputs)
    lengths = _right_padded_lengths(mask)
    if not lengths.all():
        return fn(**inputs)
    if call_cost is None:
        call_cost = _usual_call_cost(mask.device)
    order = lengths.argsort(kind="stable")
    bounds = cheapest_groups(lengths[order], call_cost)

    def call(rows: Tensor | slice, length: int) -> Any:
        def trimmed(tensor: Tensor) -> Tensor:
            is_per_token = tensor.shape[:2] == mask.shape
            return tensor[rows, :length].contiguous() if is_per_token else tensor[rows]

        return fn(**{name: trimmed(tensor) for name, tensor in inputs.items()})

    if len(bounds) == 2:
        return call(slice(None), int(lengths.max()))
    rows, restore = torch.from_numpy(np.stack([order, order.argsort()])).to(mask.device)
    outputs = [call(rows[a:b], int(lengths[order[b - 1]])) for a, b in pairwise(bounds)]

    def joined(*parts: Any) -> Any:
        if all(part is None for part in parts):
            return None
        shapes = [tuple(part.shape) if isinstance(part, Tensor) else () for part in parts]
        if shapes != [(b - a, *shapes[0][1:]) for a, b in pairwise(bounds)]:
            raise EpisodicError(
                "apply_by_length needs one output of a fixed size for each row. Return logits or "
                "pooled embeddings from the function, not a loss or a value per token."
            )
        return torch.cat(parts).index_select(0, restore)

    return tree_map(joined, *outputs)


def _right_padded_lengths(mask: Tensor) -> Ints:
    """Return where each row's last real token ends, or 0 if the row begins with padding."""
    is_real = mask.ne(0)
    ends = (is_real * torch.arange(1, mask.shape[1] + 1, device=mask.device)).amax(1)
    # Through a list, since under torch.func a tensor cannot share its memory with NumPy.
    return np.array((ends * is_real[:, 0]).tolist())


def _usual_call_cost(device: torch.device) -> int:
    if device.type == "cpu":
        return CALL_COST_PER_THREAD * torch.get_num_threads()
    return CALL_COST_ON_DEVICE


def cheapest_groups(lengths: Ints, call_cost: float) -> list[int]:
    """Return the bounds that cut sorted `lengths` into groups of the least total cost.

    A group costs its padded size plus `call_cost`.

    >>> cheapest_groups(np.array([2, 2, 3, 3, 40]), call_cost=10)
    [0, 4, 5]
    """
    cuts = np.r_[0, np.flatnonzero(np.diff(lengths)) + 1, len(lengths)]
    least, previous = np.zeros(len(cuts)), np.zeros(len(cuts), np.int64)
    for end in range(1, len(cuts)):
        costs = least[:end] + (cuts[end] - cuts[:end]) * lengths[cuts[end] - 1] + call_cost
        previous[end], least[end] = costs.argmin(), costs.min()
    chosen = [len(cuts) - 1]
    while chosen[-1]:
        chosen.append(previous[chosen[-1]])
    return cuts[chosen[::-1]].tolist()
