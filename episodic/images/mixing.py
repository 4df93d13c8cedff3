"""Mixup and cutmix: blend images in pairs, and their labels alike."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.special import betaincinv
from torch import Tensor

from episodic.columns import Array
from episodic.errors import EpisodicError, share
from episodic.images.base import per_image, pixels_of, random_box_masks, tensor_like
from episodic.tensors.samples import Samples
from episodic.tensors.transforms import BuiltInTransform, Key


@dataclass(frozen=True)
class Mixup(BuiltInTransform):
    """Apply mixup or cutmix to each batch, and turn its labels into `[n, classes]` probabilities.

    Evaluation keeps its images and its integer labels.

    Args:
        mixup: The alpha of mixup. 0 turns it off.
        cutmix: The alpha of cutmix. 0 turns it off.
        probability: The chance that a batch is mixed, by one of the methods that are on.
        smoothing: The share of each label that is spread over all classes.
        beta: Whether weights are Beta(alpha, alpha) rather than L2P's `u ** (1 / alpha) / 2`.
    """

    mixup: float = 0.8
    cutmix: float = 1.0
    probability: float = 1.0
    smoothing: float = 0.0
    beta: bool = False

    mixes_rows = True

    def __post_init__(self) -> None:
        share("probability", self.probability)
        share("smoothing", self.smoothing)
        if not min(self.mixup, self.cutmix) >= 0:
            raise EpisodicError(f"The alphas must be 0 or more, unlike those of {self!r}.")

    def weights(self, uniform: Array, alpha: float) -> Array:
        return betaincinv(alpha, alpha, uniform) if self.beta else uniform ** (1 / alpha) / 2

    def transform(self, batch: Samples, key: Key) -> Samples:
        pixels, uniform = pixels_of(batch, self), key.uniform("weight")
        if key.is_episode:
            raise EpisodicError("Mixup is for Batches: an episode needs one class for each sample.")
        one_hot = torch.arange(batch.ways, device=pixels.device) == batch.labels.unsqueeze(1)
        is_labelled = one_hot.any(1, keepdim=True)
        labels = (1 - self.smoothing) * one_hot + self.smoothing / batch.ways * is_labelled
        alphas = {self._mixup: self.mixup, self._cutmix: self.cutmix}
        methods = [method for method, alpha in alphas.items() if alpha]
        # Choices for the whole batch use the first row's draws.
        if methods and len(pixels) and key.uniform("mix")[0] < self.probability:
            method = methods[key.integers("method", len(methods))[0]]
            pixels, partners, kept_share = method(
                pixels, self.weights(uniform, alphas[method]), key
            )
            labels = torch.lerp(
                labels[partners], labels, tensor_like(labels, kept_share).unsqueeze(1)
            )
        return replace(batch.with_inputs(pixel_values=pixels), labels=labels)

    @staticmethod
    def _mixup(pixels: Tensor, weights: Array, key: Key) -> tuple[Tensor, Tensor, Array]:
        kept_share = np.maximum(weights, 1 - weights)
        partners = tensor_like(pixels, key.streams("partner").argsort())
        return (
            torch.lerp(pixels[partners], pixels, per_image(pixels, kept_share)),
            partners,
            kept_share,
        )

    @staticmethod
    def _cutmix(pixels: Tensor, weights: Array, key: Key) -> tuple[Tensor, Tensor, Array]:
        heights, widths = ((np.sqrt(weights) * side).astype(np.int64) for side in pixels.shape[2:])
        kept = tensor_like(pixels, random_box_masks(key, pixels, heights, widths))
        partners = torch.arange(len(pixels), device=pixels.device).flip(0)
        kept_share = heights * widths / pixels.shape[2:].numel()
        return torch.where(kept, pixels, pixels.flip(0)), partners, kept_share
