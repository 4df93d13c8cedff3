"""What a transform is: a pure function of a batch and a key."""

import inspect
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakSet

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from episodic import rng
from episodic.columns import Array
from episodic.errors import EpisodicError
from episodic.rng import Ints, Words
from episodic.tensors.episodes import EpisodeBatch, Extent
from episodic.tensors.samples import Samples

# Each kind of rows has its own random streams.
_PLAIN, _SUPPORT, _QUERY = range(3)


class _EvaluationError(Exception):
    """A transform asked for randomness where nothing may be random."""


@dataclass
class Key:
    """The randomness of one transform on one batch. A name always gives the same draws.

    A transform that draws during evaluation is skipped. One that has something else to do
    there, such as a centre crop, looks at `augment` first.

    Attributes:
        rows: Returns the random stream of each row. Most transforms never need it.
        turn: The place of the transform in its list.
        is_training: Whether this is training, or None if nothing says.
        is_episode: Whether the rows are the sides of episodes rather than a plain batch.
        is_trial: Whether a user's function may draw in evaluation, to see what it calls next.
        applied: Those of this package's transforms that have run with this key.
    """

    rows: Callable[[], Words]
    turn: int = 0
    is_training: bool | None = True
    is_episode: bool = False
    is_trial: bool = False
    applied: list[object] = field(default_factory=list)

    @staticmethod
    def of(seed: int, rows: int, augment: bool = True) -> "Key":
        """Return a key for calling a transform directly."""
        return Key(lambda: rng.words(rng.key("transform", seed), np.arange(rows)), 0, augment)

    @property
    def augment(self) -> bool:
        """Whether this is training, where random transforms run."""
        if self.is_training is None:
            raise EpisodicError(
                "The name of this split does not say whether it is for training, so random "
                "transforms need Loader(..., augment=True), or augment=False to skip them."
            )
        return self.is_training

    def streams(self, name: str) -> Words:
        """Return a stream for each row, to draw from with `episodic.rng`."""
        if not (self.augment or self.is_trial):
            raise _EvaluationError
        return rng.words(self.rows(), rng.key(self.turn, name))

    def uniform(self, name: str, low: Any = 0.0, high: Any = 1.0) -> Array:
        """Return a number from `low` up to `high` for each row."""
        return low + (high - low) * rng.unit(self.streams(name))

    def integers(self, name: str, limit: int | Ints) -> Ints:
        """Return an integer from 0 to `limit` - 1 for each row."""
        return rng.below(self.streams(name), np.asarray(limit, np.int64))


Transform = Callable[[Samples, Key], Samples]
Transforms = Transform | list[Any] | tuple[Any, ...] | None


class Traits:
    """The optional members of a transform, with their defaults. A user's function may have any.

    Attributes:
        mixes_rows: Whether it blends rows in training, so that a batch must have no filler.
    """

    mixes_rows = False

    def widths(self, widths: Ints) -> Ints:
        """Return the widths that batches have after this transform, given those before it."""
        return widths

    def check_after(self, earlier: Sequence[object]) -> None:
        """Raise an error if this transform cannot follow the `earlier` ones."""


def traits_of(transform: Transform) -> Traits:
    """Return the optional members that `transform` has, with defaults for the others."""
    traits = Traits()
    for name in ("mixes_rows", "widths", "check_after"):
        if hasattr(transform, name):
            setattr(traits, name, getattr(transform, name))
    return traits


class BuiltInTransform(Traits, ABC):
    """A transform of this package. It behaves alike in a list and inside a user's function."""

    def __call__(self, batch: Samples, key: Key | None = None) -> Samples:
        """Return the new batch. Without a key, it is transformed as for evaluation."""
        if any(axis.is_last for _, axis in batch.metadata.axes):
            raise EpisodicError(
                f"{type(self).__name__} needs time as the first dimension of each sample, and this "
                "feature extractor puts it last. Load with an encoder of episodic.audio, such as "
                "Waveform, or transform with a function of your own."
            )
        key = key or Key.of(0, len(batch), augment=False)
        own_key = replace(key, is_trial=False) if key.is_trial else key
        try:
            with _without_autocast(batch):
                result = self.transform(batch, own_key)
        except _EvaluationError:
            return batch
        key.applied.append(self)
        return result

    @abstractmethod
    def transform(self, batch: Samples, key: Key) -> Samples:
        """Return the new batch. In evaluation, a draw from `key` skips this transform alone."""


@contextmanager
def _without_autocast(batch: Samples) -> Iterator[None]:
    """Turn autocast off, so that a model's lower precision does not apply to transforms."""
    with ExitStack() as stack:
        for device in {"cpu", batch.labels.device.type}:
            if torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device):
                stack.enter_context(torch.autocast(device, enabled=False))
        yield


def listed_transforms(given: Transforms) -> list[Transform]:
    """Return one transform, or any nesting of lists of them, as a flat list."""
    if isinstance(given, list | tuple | None):
        steps = [transform for part in given or () for transform in listed_transforms(part)]
        for place, step in enumerate(steps):
            traits_of(step).check_after(steps[:place])
        return steps
    if isinstance(given, type):
        raise EpisodicError(f"{given.__name__} is a class. Make one: {given.__name__}().")
    try:
        inspect.signature(getattr(given, "forward", given)).bind("batch", "key")
    except TypeError:
        raise EpisodicError(
            f"A transform is called with a batch and a key, unlike {given!r:.80}. Wrap it, as in "
            "lambda batch, key: batch.with_inputs(pixel_values=f(batch.pixel_values))."
        ) from None
    return [given]


def stable_name(function: object) -> str:
    """Return what identifies a transform or other function in every process."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(function))


def apply_transforms(
    batch: Any, steps: Sequence[Transform], item_streams: Callable[[], Words], augment: bool | None
) -> Any:
    """Return samples, an episode or a batch of episodes after `steps`.

    `item_streams` returns the random stream of each episode, or the one of a plain batch.
    """
    if not steps:
        return batch
    if isinstance(batch, Samples):
        rows = _row_streams(item_streams, _PLAIN, len(batch))
        return _apply(batch, steps, rows, augment, is_episode=False)

    def transform_side(samples: Samples, side: int) -> Samples:
        shape = samples.sample_ids.shape
        rows = _row_streams(item_streams, side, shape[-1])
        if len(shape) == 1:
            return _apply(samples, steps, rows, augment, is_episode=True)
        flat = tree_map_only(Tensor, lambda t: t.flatten(0, 1), samples)
        flat = _apply(flat, steps, rows, augment, is_episode=True)
        return tree_map_only(Tensor, lambda t: t.unflatten(0, shape), flat)

    support, query = transform_side(batch.support, _SUPPORT), transform_side(batch.query, _QUERY)
    result = replace(batch, support=support, query=query)
    if isinstance(result, EpisodeBatch) and _padded_shapes(result) != _padded_shapes(batch):
        # The episodes' own widths no longer hold, so each keeps the batch's padding.
        outlines = [
            (origin, metadata, _uncut(in_support), _uncut(in_query))
            for origin, metadata, in_support, in_query in result.outlines
        ]
        return replace(result, outlines=outlines)
    return result


def _uncut(extent: Extent) -> Extent:
    return extent[0], *[slice(None)] * (len(extent) - 1)


def _padded_shapes(batch: Any) -> list[object]:
    sides = batch.support, batch.query
    return [s.inputs[name].shape for s in sides for name, _ in s.metadata.axes if name in s.inputs]


def _row_streams(item_streams: Callable[[], Words], side: int, rows: int) -> Callable[[], Words]:
    """Return a function that gives each row's stream. They are worked out once, if at all."""
    made: Words | None = None

    def streams() -> Words:
        nonlocal made
        if made is None:
            made = rng.words(item_streams()[:, None], 3 * np.arange(rows) + side).ravel()
        return made

    return streams


def _apply(
    samples: Samples,
    steps: Sequence[Transform],
    rows: Callable[[], Words],
    augment: bool | None,
    is_episode: bool,
) -> Samples:
    for turn, step in enumerate(steps):
        key = Key(rows, turn, augment, is_episode)
        try:
            with _without_autocast(samples):
                samples = step(samples, key)
        except _EvaluationError:
            _refuse_to_skip_ours(step, samples, key)
        if not isinstance(samples, Samples):
            raise EpisodicError(
                f"{stable_name(step)} returned a {type(samples).__name__}. A transform returns "
                "the batch, as in batch.with_inputs(pixel_values=...)."
            )
    return samples


# The functions that were seen to call none of our transforms that run in evaluation.
_SAFE_TO_SKIP: WeakSet[Transform] = WeakSet()


def _refuse_to_skip_ours(step: Transform, samples: Samples, key: Key) -> None:
    """Refuse a user's function that draws, if skipping it would skip one of our transforms too."""
    if not key.applied and not (isinstance(step, Hashable) and step in _SAFE_TO_SKIP):
        # It may call one after its draw, so it is run to its end once, on a copy.
        with _without_autocast(samples):
            step(tree_map_only(Tensor, Tensor.clone, samples), replace(key, is_trial=True))
    if key.applied:
        raise EpisodicError(
            f"{stable_name(step)} draws from its key, so evaluation skips it, and would skip "
            f"{key.applied[0]!r} with it. Put the two apart in the list of transforms, or draw "
            "only if key.augment is true."
        ) from None
    with suppress(TypeError):  # It cannot be remembered, and is tried again for the next batch.
        _SAFE_TO_SKIP.add(step)
