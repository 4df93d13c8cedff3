"""`Transformed`: a source whose batches go through transforms."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from episodic import rng
from episodic.columns import IGNORED
from episodic.errors import EpisodicError
from episodic.rng import Ints, Words
from episodic.sources.batch_source import BatchSource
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

    in_fingerprint = ("transform", "augment")

    def __init__(self, source: Any, transform: Transforms, augment: bool | None = None) -> None:
        self.steps: list[Transform] = listed_transforms(transform)
        if isinstance(source, Transformed):
            augment = source.augment if augment is None else augment
            self.steps = listed_transforms([source.steps, self.steps])
            source = source.source
        self.source: Any = source
        self.split, self.stackable, self.seed = source.split, source.stackable, source.seed
        self.is_training = source.is_training
        self.drop_last, self.pad_last = source.drop_last, source.pad_last
        self.augment: bool | None = self.is_training if augment is None else augment
        is_mixing = self.augment and any(getattr(step, "mixes_rows", False) for step in self.steps)
        if is_mixing and source.pad_last:
            raise EpisodicError(
                "Filler rows would be mixed into real ones. Train with drop_last=True."
            )

    def __repr__(self) -> str:
        return f"<{repr(self.source)[1:-1]}, through {', '.join(map(stable_name, self.steps))}>"

    @cached_property
    def fingerprint(self) -> str:
        names = list(map(stable_name, self.steps))
        return rng.digest("transformed", self._stream, names, bool(self.augment))

    def count_of(self, epoch: int) -> int:
        return self.source.count_of(epoch)

    def order_digest(self, epoch: int) -> str | None:
        return self.source.order_digest(epoch)

    def sizes(self, epoch: int) -> tuple[Ints, Ints | None]:
        rows, widths = self.source.sizes(epoch)
        for step in self.steps:
            if widths is not None and hasattr(step, "widths"):
                widths = step.widths(widths)
        return rows, widths

    def for_ranks(self, world_size: int) -> "Transformed":
        shared = self.source.for_ranks(world_size)
        return self if shared is self.source else Transformed(shared, self.steps, self.augment)

    def fetch(self, indices: range, epoch: int, step: range, stack: bool) -> Any:
        return self.finish(self.source.fetch(indices, epoch, step, stack), indices, epoch)

    def finish(self, batch: Any, indices: range, epoch: int) -> Any:
        """Transform what the source gave for `indices`, wherever its tensors are by now."""
        batch = transformed(batch, self.steps, partial(self._streams, indices, epoch), self.augment)
        if self.pad_last:  # A transform may have made new labels.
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
        return rng.key("transformed", self.source.fingerprint, self.seed)

    def _streams(self, indices: range, epoch: int) -> Words:
        # A batch past the end may still have filler rows.
        places = np.array(indices if indices or self.stackable else [-1], np.int64)
        return rng.words(rng.words(self._stream, np.array([epoch])), places)
