"""Classifiers on frozen embeddings, solved for a whole batch of episodes at once."""

import torch
from torch import Tensor

from episodic.errors import EpisodicError
from episodic.tensors.episodes import Episode, EpisodeBatch

MOST_STEPS = 5000
# The slope at which a fit has converged, by the precision that it is solved in.
TOLERANCES = {torch.float64: 1e-7, torch.float32: 1e-5}


def nearest_prototype(episodes: Episode | EpisodeBatch) -> Tensor:
    """Return minus each query's squared distance to each class's mean, up to a constant."""
    support, members, query = _parts(episodes)
    counts = members.sum(-2)
    centres = (members / counts.clamp(min=1).unsqueeze(-2)).mT @ support
    offsets = centres.square().sum(-1).masked_fill(counts == 0, torch.inf)
    return 2 * (centres @ query.mT).mT - offsets.unsqueeze(-2)


def logistic_regression(episodes: Episode | EpisodeBatch, strength: float = 1.0) -> Tensor:
    """Return the logits of a multinomial logistic regression fitted to each support set.

    It minimises the summed cross-entropy plus `strength / 2` times the weights' squared norm. The
    bias is free.
    """
    if not strength > 0:
        raise EpisodicError(f"strength must be above 0, not {strength!r}.")
    support, members, query = _parts(episodes)
    is_real = members.sum(-1, keepdim=True)
    rows = is_real.sum(-2, keepdim=True)
    mean = (support * is_real).sum(-2, keepdim=True) / rows
    support = (support - mean) * is_real
    # The weights are a sum of support rows, so the problem is as small as the support set.
    dtype = _widest_float(support.device)
    kernel, members, is_real = (t.to(dtype) for t in (support @ support.mT, members, is_real))
    absent = torch.where(members.sum(-2, keepdim=True) > 0, 0.0, -torch.inf)
    largest = torch.linalg.matrix_norm(kernel, keepdim=True) / 2 + strength
    root = (largest / strength).sqrt().clamp(min=3)
    momentum = (root - 1) / (root + 1)

    mix, bias = ahead, bias_ahead = torch.zeros_like(members), torch.zeros_like(absent).to(dtype)
    for step in range(MOST_STEPS):
        error = ((kernel @ ahead + bias_ahead + absent).softmax(-1) - members) * is_real
        slope, bias_slope = error + strength * ahead, error.sum(-2, keepdim=True) / rows
        new, new_bias = ahead - slope / largest, bias_ahead - 2 * bias_slope
        ahead, bias_ahead = new + momentum * (new - mix), new_bias + momentum * (new_bias - bias)
        mix, bias = new, new_bias
        if step % 10 == 9 and max(slope.abs().max(), bias_slope.abs().max()) < TOLERANCES[dtype]:
            break
    return (query - mean) @ (support.mT @ mix.float()) + (bias + absent).float()


def _widest_float(device: torch.device) -> torch.dtype:
    """Return float64, unless the device lacks it, as Apple's MPS does."""
    try:
        torch.zeros(1, dtype=torch.float64, device=device)
    except (TypeError, RuntimeError):
        return torch.float32
    return torch.float64


def _parts(episodes: Episode | EpisodeBatch) -> tuple[Tensor, Tensor, Tensor]:
    """Return the support's embeddings, its one-hot labels, and the queries' embeddings."""
    support = episodes.support
    if "embeddings" not in support.extras or not support.labels.numel():
        raise EpisodicError("This baseline needs at least 1 shot, of a corpus from episodic.embed.")
    classes = torch.arange(support.ways, device=support.labels.device)
    members = (support.labels.unsqueeze(-1) == classes).float()
    return support.embeddings, members, episodes.query.embeddings
