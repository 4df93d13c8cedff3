"""Transforms along the steps of sequences."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from episodic.columns import LABELS, MASK
from episodic.errors import EpisodicError, whole_number
from episodic.rng import Ints
from episodic.sequences.time_axis import input_name, padded_slice, time_dimension, width_of
from episodic.tensors.samples import Samples
from episodic.tensors.transforms import BuiltInTransform, Key


@dataclass(frozen=True)
class Resolution(BuiltInTransform):
    """Keep steps 0, `every`, 2 `every`... of the inputs, their mask and per-step targets."""

    every: int

    def __post_init__(self) -> None:
        whole_number("resolution", self.every, least=1)

    def widths(self, widths: Ints) -> Ints:
        return -(-widths // self.every)

    def transform(self, batch: Samples, key: Key) -> Samples:
        return _keep_steps(batch, range(0, width_of(batch), self.every))


@dataclass(frozen=True)
class Truncate(BuiltInTransform):
    """Keep the first `length` steps of the inputs, their mask and per-step targets."""

    length: int

    def __post_init__(self) -> None:
        whole_number("length", self.length, least=1)

    def widths(self, widths: Ints) -> Ints:
        return widths.clip(max=self.length)

    def transform(self, batch: Samples, key: Key) -> Samples:
        return _keep_steps(batch, range(min(width_of(batch), self.length)))


def _keep_steps(batch: Samples, steps: range) -> Samples:
    width, before = width_of(batch), (slice(None),) * time_dimension(batch)

    def target(name: str, values: Tensor) -> Tensor:
        if name not in batch.metadata.per_step and name != MASK:
            return values
        first_step = width - values.shape[1]  # Fewer targets than steps belong to the last steps.
        start, stop = -first_step % steps.step, max(steps.stop - first_step, 0)
        return values[:, start : stop : steps.step].contiguous()

    kept = (*before, slice(0, steps.stop, steps.step))
    return replace(
        batch,
        inputs={name: values[kept].contiguous() for name, values in batch.inputs.items()},
        labels=target(LABELS, batch.labels),
        extras={name: target(name, values) for name, values in batch.extras.items()},
    )


@dataclass(frozen=True)
class FrameWindow(BuiltInTransform):
    """Give each step the `size` frames centred on it, end to end, with zeros beyond the ends."""

    size: int

    def __post_init__(self) -> None:
        if whole_number("size", self.size, least=1) % 2 == 0:
            raise EpisodicError(f"A centred window has an odd size, not {self.size}.")

    def transform(self, batch: Samples, key: Key) -> Samples:
        name = input_name(batch)
        frames = batch.inputs[name]
        if not frames.is_floating_point():
            raise EpisodicError("FrameWindow needs real-valued frames, not tokens.")
        frames, width = torch.atleast_3d(frames), frames.shape[1]
        shifts = range(-(self.size // 2), self.size // 2 + 1)
        windows = torch.cat([padded_slice(frames, 1, at, at + width, 0) for at in shifts], 2)
        if MASK in batch.inputs:
            windows *= batch.inputs[MASK].unsqueeze(2)
        return batch.with_inputs(**{name: windows})
