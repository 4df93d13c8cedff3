"""Hide some steps of a sequence. Unlike augmentation, this also runs in evaluation."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from episodic import rng
from episodic.columns import IGNORED, LABELS, MASK, Array
from episodic.errors import EpisodicError, share, whole_number
from episodic.rng import Ints, Words
from episodic.sequences.time_axis import input_name, padded_slice
from episodic.tensors.samples import Samples
from episodic.tensors.transforms import BuiltInTransform, Key

ZEROED, SUBSTITUTED = 0.8, 0.1


def _sample_streams(batch: Samples, *names: object) -> Words:
    """Return a stream for each row that is the same whenever its sample is served."""
    ids, provenance = batch.sample_ids.cpu().numpy(), batch.metadata.provenance
    return rng.words(rng.key(*names), provenance.identities(ids) if provenance.stores else ids)


def _choose_distinct(streams: Words, places: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """Choose `counts[row]` distinct numbers below `places[row]`. Return the rows and numbers."""
    steps = np.arange(places.max(initial=1))
    random = rng.words(streams[:, None], steps)
    random[steps >= places[:, None]] = np.iinfo(np.uint64).max
    rows, ranks = np.nonzero(np.arange(counts.max(initial=0)) < counts[:, None])
    # Each word carries its place in its low_bits bits, since sort is faster than argsort.
    low_bits = np.uint64(2 ** len(steps).bit_length() - 1)
    ordered = np.sort((random & ~low_bits) | steps.view(np.uint64))
    return rows, (ordered[rows, ranks] & low_bits).view(np.int64)


@dataclass(frozen=True)
class MaskedFrames(BuiltInTransform):
    """Masked acoustic modelling, as in Mockingjay.

    Frames are stacked into steps, and spans of steps are chosen. For each utterance they are all
    zeroed (80 %), replaced by other spans of it (10 %) or left (10 %). `labels` are the clean
    steps, or the paired spectrogram's; the extras are `loss_mask` and sinusoidal `positions`.
    Evaluation always masks an utterance in the same way.

    Args:
        stack: The frames of a step. Those left over are dropped.
        share: The share of steps to choose, at least one span. 0 masks nothing, for downstream use.
        span: The steps of a span. Spans may overlap.
        positions: The width of the positions. 0 leaves them out.
    """

    stack: int = 3
    share: float = 0.15
    span: int = 1
    positions: int = 768

    def __post_init__(self) -> None:
        share("share", self.share)
        for name, least in (("stack", 1), ("span", 1), ("positions", 0)):
            whole_number(name, getattr(self, name), least=least)

    def widths(self, widths: Ints) -> Ints:
        return np.maximum(widths // self.stack, 1)

    def transform(self, batch: Samples, key: Key) -> Samples:
        frames = batch.inputs.get("input_features")
        if frames is None or MASK not in batch.inputs or (self.share and key.is_episode):
            raise EpisodicError(f"MaskedFrames needs plain batches of features, not {batch!r}.")
        lengths = self.widths(batch.lengths.cpu().numpy())
        width, device = int(self.widths(np.array(frames.shape[1]))), frames.device
        flags = np.arange(width) < lengths[:, None]
        is_real = torch.from_numpy(flags).to(device)
        padding = torch.from_numpy(np.flatnonzero(~flags)).to(device)

        def stacked(values: Tensor, fill: float) -> Tensor:
            steps = padded_slice(values, 1, 0, width * self.stack, fill)
            steps = steps.view(len(steps) * width, self.stack * values.shape[2])
            return steps.index_fill_(0, padding, fill).view(*is_real.shape, steps.shape[1])

        inputs, labels, per_step = stacked(frames, 0), batch.labels, batch.metadata.per_step
        extras = dict(batch.extras)
        if self.positions:
            table = _sinusoidal_positions(self.positions, 1 << width.bit_length())[:width]
            extras["positions"] = torch.tensor(table, device=device).expand(len(batch), -1, -1)
        if LABELS in per_step and labels.dim() == 3:
            labels = stacked(labels, IGNORED)
        elif self.share:
            labels, per_step = stacked(frames, IGNORED), per_step | {LABELS}
        elif LABELS in per_step:  # A step has the label of its first frame.
            labels = labels[:, : width * self.stack : self.stack].masked_fill(~is_real, IGNORED)
        if self.share:
            streams = key.streams("mask") if key.augment else _sample_streams(batch, "mask")
            extras["loss_mask"] = self._hide(inputs, lengths, streams) & batch.valid.unsqueeze(1)
        return replace(
            batch,
            inputs={"input_features": inputs, MASK: is_real.long()},
            labels=labels,
            extras=extras,
            metadata=batch.metadata._replace(
                per_step=per_step | ({"positions", "loss_mask"} & {*extras})
            ),
        )

    def _hide(self, steps: Tensor, lengths: Ints, streams: Words) -> Tensor:
        """Change the chosen spans of `steps` in place, and return where they are."""
        places = np.maximum(lengths - self.span, 0) + 1
        counts = np.clip((self.share * lengths / self.span + 1e-9).astype(np.int64), 1, places)
        rows, starts = _choose_distinct(streams, places, counts)
        sources = rng.below(
            rng.words(rng.words(streams, rng.key("from"))[rows], starts), places[rows]
        )
        chance = rng.unit(rng.words(streams, rng.key("how")))[rows]

        within = np.arange(self.span)
        inside = starts[:, None] + within < lengths[rows, None]
        first = (rows * steps.shape[1])[:, None] + within
        chosen, taken = ((first + at[:, None])[inside] for at in (starts, sources))
        # Where spans overlap, the first one wins, so that the order of writing cannot matter.
        chosen, kept = np.unique(chosen, return_index=True)
        taken, chance = taken[kept], chance.repeat(inside.sum(1))[kept]
        swapped = (chance >= ZEROED) & (chance < ZEROED + SUBSTITUTED)

        def on_device(values: Array) -> Tensor:
            return torch.from_numpy(values).to(steps.device)

        flat = steps.flatten(0, 1)
        flat.index_copy_(0, on_device(chosen[swapped]), flat[on_device(taken[swapped])])
        flat.index_fill_(0, on_device(chosen[chance < ZEROED]), 0)
        loss_mask = np.zeros(steps.shape[:2], bool)
        loss_mask.flat[chosen] = True
        return on_device(loss_mask)


@lru_cache(maxsize=8)
def _sinusoidal_positions(width: int, steps: int) -> Array:
    angles = np.arange(steps)[:, None] / 10_000 ** (np.arange(width) // 2 * 2 / width)
    return np.where(np.arange(width) % 2, np.cos(angles), np.sin(angles)).astype(np.float32)


@dataclass(frozen=True)
class DropSteps(BuiltInTransform):
    """Zero a `percent` of each sample's steps, always the same ones, and add a channel that is 1
    where a step is observed."""

    percent: float
    seed: int = 0

    def __post_init__(self) -> None:
        share("percent / 100", self.percent / 100)

    def transform(self, batch: Samples, key: Key) -> Samples:
        name = input_name(batch)
        values, lengths = batch.inputs[name], batch.lengths.cpu().numpy()
        if not values.is_floating_point():
            raise EpisodicError("DropSteps needs real-valued steps, not tokens or levels.")
        counts = (lengths * self.percent / 100 + 1e-9).astype(np.int64)
        observed = np.arange(values.shape[1]) < lengths[:, None]
        observed[_choose_distinct(_sample_streams(batch, "drop", self.seed), lengths, counts)] = (
            False
        )
        flags = torch.from_numpy(observed).to(values).unsqueeze(2)
        channels = torch.atleast_3d(values)
        return batch.with_inputs(**{name: torch.cat([channels * flags, flags], 2)})
