"""Classifiers on frozen embeddings, solved for a whole batch of episodes at once."""

import torch
from torch import Tensor

from episodic.errors import EpisodicError
from episodic.tensors.episodes import Episode, EpisodeBatch

MAX_STEPS = 5000
STEPS_PER_CHECK = 10
# A fit has converged when its gradient is below this, for the precision that it is solved in.
TOLERANCES = {torch.float64: 1e-7, torch.float32: 1e-5}


def nearest_prototype(episodes: Episode | EpisodeBatch) -> Tensor:
    """Return minus each query's squared distance to each class's mean, up to a constant."""
    support, one_hot, query = _embeddings_and_labels(episodes)
    counts = one_hot.sum(-2)
    centres = (one_hot / counts.clamp(min=1).unsqueeze(-2)).mT @ support
    offsets = centres.square().sum(-1).masked_fill(counts == 0, torch.inf)
    return 2 * (centres @ query.mT).mT - offsets.unsqueeze(-2)


def logistic_regression(episodes: Episode | EpisodeBatch, strength: float = 1.0) -> Tensor:
    """Return the logits of a multinomial logistic regression fitted to each support set.

    It minimises the summed cross-entropy plus `strength / 2` times the weights' squared norm. The
    bias is not penalised.
    """
    if not strength > 0:
        raise EpisodicError(f"strength must be above 0, not {strength!r}.")
    support, one_hot, query = _embeddings_and_labels(episodes)
    is_real = one_hot.sum(-1, keepdim=True)
    count = is_real.sum(-2, keepdim=True)
    mean = (support * is_real).sum(-2, keepdim=True) / count
    support = (support - mean) * is_real
    # The best weights are a combination of the support's rows. Solving for its coefficients keeps
    # the problem as small as the support set.
    dtype = _widest_float(support.device)
    coefficients, bias = _fit((support @ support.mT).to(dtype), one_hot.to(dtype), strength)
    return (query - mean) @ (support.mT @ coefficients.float()) + bias.float()


def _fit(kernel: Tensor, one_hot: Tensor, strength: float) -> tuple[Tensor, Tensor]:
    """Return the coefficients and the bias, found by Nesterov's accelerated gradient descent.

    A class without support samples gets a bias of minus infinity.
    """
    is_real = one_hot.sum(-1, keepdim=True)
    count = is_real.sum(-2, keepdim=True)
    absent = torch.where(one_hot.sum(-2, keepdim=True) > 0, 0.0, -torch.inf)
    curvature = torch.linalg.matrix_norm(kernel, keepdim=True) / 2 + strength  # An upper bound.
    root_condition = (curvature / strength).sqrt().clamp(min=3)
    momentum = (root_condition - 1) / (root_condition + 1)

    coefficients = lookahead = torch.zeros_like(one_hot)
    bias = bias_lookahead = torch.zeros_like(absent, dtype=kernel.dtype)
    for step in range(1, MAX_STEPS + 1):
        error = ((kernel @ lookahead + bias_lookahead + absent).softmax(-1) - one_hot) * is_real
        gradient = error + strength * lookahead
        bias_gradient = error.sum(-2, keepdim=True) / count
        previous, previous_bias = coefficients, bias
        coefficients = lookahead - gradient / curvature
        bias = bias_lookahead - 2 * bias_gradient
        lookahead = coefficients + momentum * (coefficients - previous)
        bias_lookahead = bias + momentum * (bias - previous_bias)
        if step % STEPS_PER_CHECK == 0:
            steepest = max(gradient.abs().max(), bias_gradient.abs().max())
            if steepest < TOLERANCES[kernel.dtype]:
                break
    return coefficients, bias + absent


def _widest_float(device: torch.device) -> torch.dtype:
    """Return float64, unless the device lacks it, as Apple's MPS does."""
    try:
        torch.zeros(1, dtype=torch.float64, device=device)
    except (TypeError, RuntimeError):
        return torch.float32
    return torch.float64


def _embeddings_and_labels(episodes: Episode | EpisodeBatch) -> tuple[Tensor, Tensor, Tensor]:
    """Return the support's embeddings, its one-hot labels, and the queries' embeddings."""
    support = episodes.support
    if "embeddings" not in support.extras or not support.labels.numel():
        raise EpisodicError("This baseline needs at least 1 shot, of a corpus from episodic.embed.")
    classes = torch.arange(support.ways, device=support.labels.device)
    one_hot = (support.labels.unsqueeze(-1) == classes).float()
    return support.embeddings, one_hot, episodes.query.embeddings
