"""`Transformed`: a source whose batches go through transforms."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from episodic import rng
from episodic.columns import IGNORED
from episodic.errors import EpisodicError
from episodic.names import UNSPLIT
from episodic.rng import Ints, Words
from episodic.sources.passes import BatchSource
from episodic.tensors.samples import Samples
from episodic.tensors.transforms import (
    Transform,
    Transforms,
    listed_transforms,
    stable_name,
    transformed,
)


class Transformed(BatchSource):
    """A source with transforms, each seeded by the epoch and index of the item it gets.

    Args:
        source: The items.
        transform: One transform, or a list of them.
        augment: Whether random transforms run. By default they do if the source is for training.
    """

    def __init__(self, source: Any, transform: Transforms, augment: bool | None = None) -> None:
        self.steps: list[Transform] = listed_transforms(transform)
        if isinstance(source, Transformed):
            augment = source.augment if augment is None else augment
            self.steps = listed_transforms([source.steps, self.steps])
            source = source.source
        self.source: Any = source
        self.split, self.stackable = getattr(source, "split", UNSPLIT), source.stackable
        self.is_training: bool = getattr(source, "is_training", True)
        self.drop_last = getattr(source, "drop_last", False)
        self.augment: bool = self.is_training if augment is None else augment
        is_mixing = self.augment and any(getattr(step, "mixes_rows", False) for step in self.steps)
        if is_mixing and getattr(source, "pad_last", False):
            raise EpisodicError(
                "Filler rows would be mixed into real ones. Train with drop_last=True."
            )

    def __repr__(self) -> str:
        return f"<{repr(self.source)[1:-1]}, through {', '.join(map(stable_name, self.steps))}>"

    @cached_property
    def fingerprint(self) -> str:
        names = list(map(stable_name, self.steps))
        return rng.digest("transformed", self._stream, names, self.augment)

    def count_of(self, epoch: int) -> int:
        is_by_epoch = isinstance(self.source, BatchSource)
        return self.source.count_of(epoch) if is_by_epoch else self.source.count

    def sizes(self, epoch: int) -> tuple[Ints, Ints | None]:
        rows, widths = self.source.sizes(epoch)
        for step in self.steps:
            if widths is not None and hasattr(step, "widths"):
                widths = step.widths(widths)
        return rows, widths

    def for_ranks(self, world_size: int) -> "Transformed":
        shared = self.source.for_ranks(world_size) if isinstance(self.source, BatchSource) else None
        is_same = shared is None or shared is self.source
        return self if is_same else Transformed(shared, self.steps, self.augment)

    def fetch(self, indices: range, epoch: int, step: range, stack: bool) -> Any:
        return self.finish(self.source.fetch(indices, epoch, step, stack), indices, epoch)

    def finish(self, batch: Any, indices: range, epoch: int) -> Any:
        """Transform what the source gave for `indices`, wherever its tensors are by now."""
        batch = transformed(batch, self.steps, partial(self._streams, indices, epoch), self.augment)
        if getattr(self.source, "pad_last", False):  # A transform may have made new labels.
            batch.labels[~batch.valid] = IGNORED
        return batch

    @property
    def classes(self) -> list[str | None]:
        return self.source.classes

    def order(self, epoch: int) -> Ints:
        return self.source.order(epoch)

    def gather(self, sample_ids: Any) -> Samples:
        """Return any of the samples as one batch, transformed as for evaluation."""
        batch = self.source.gather(sample_ids)
        return transformed(batch, self.steps, partial(self._streams, range(1), 0), augment=False)

    @cached_property
    def _stream(self) -> Words:
        return rng.key("transformed", self.source.fingerprint, getattr(self.source, "seed", 0))

    def _streams(self, indices: range, epoch: int) -> Words:
        # A batch past the end may still have filler rows.
        places = np.array(indices if indices or self.stackable else [-1], np.int64)
        return rng.words(rng.words(self._stream, np.array([epoch])), places)
