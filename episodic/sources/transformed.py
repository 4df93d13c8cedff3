"""`Transformed`: a source whose items go through transforms."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from episodic import rng
from episodic.errors import EpisodicError
from episodic.rng import Ints, Words
from episodic.sources.batch_source import BatchSource
from episodic.sources.source import Source
from episodic.tensors.filler import ignore_filler_labels
from episodic.tensors.samples import Samples
from episodic.tensors.transforms import (
    Transforms,
    apply_transforms,
    listed_transforms,
    stable_name,
    traits_of,
)


class Transformed(Source[Any]):
    """A source with transforms, each seeded by the epoch and index of the item it gets.

    Make one with `source.transformed`, which picks the class that fits the source.

    Args:
        source: The items. If it has transforms already, the new ones run after those.
        transform: One transform, or a list of them.
        augment: Whether random transforms run. By default they do if the source is for training.
    """

    in_fingerprint = ("transform", "augment")

    def __init__(
        self, source: Source[Any], transform: Transforms, augment: bool | None = None
    ) -> None:
        self.source = source.untransformed
        self.transforms = tuple(listed_transforms([source.transforms, transform]))
        self._augment = source.augment if augment is None else augment
        self.split, self.stackable, self.seed = source.split, source.stackable, source.seed
        self.is_training = source.is_training
        self.drop_last, self.pad_last = source.drop_last, source.pad_last
        mixes_rows = any(traits_of(step).mixes_rows for step in self.transforms)
        if mixes_rows and self.augment and self.pad_last:
            raise EpisodicError(
                "Filler rows would be mixed into real ones. Train with drop_last=True."
            )

    def __repr__(self) -> str:
        names = ", ".join(map(stable_name, self.transforms))
        return f"<{repr(self.source)[1:-1]}, through {names}>"

    @property
    def untransformed(self) -> Source[Any]:
        return self.source

    @property
    def augment(self) -> bool | None:
        return self._augment

    @cached_property
    def fingerprint(self) -> str:
        names = list(map(stable_name, self.transforms))
        return rng.digest("transformed", self._stream, names, bool(self.augment))

    def count_of(self, epoch: int) -> int | None:
        return self.source.count_of(epoch)

    def order_digest(self, epoch: int) -> str | None:
        return self.source.order_digest(epoch)

    def for_ranks(self, world_size: int) -> Any:
        shared = self.source.for_ranks(world_size)
        return self if shared is self.source else shared.transformed(self.transforms, self.augment)

    def fetch(self, indices: range, epoch: int, step: range, stack: bool) -> Any:
        return self.finish(self.source.fetch(indices, epoch, step, stack), indices, epoch)

    def finish(self, item: Any, indices: range, epoch: int) -> Any:
        streams = partial(self._item_streams, indices, epoch)
        item = apply_transforms(item, self.transforms, streams, self._augment)
        if self.pad_last:
            ignore_filler_labels(item)
        return item

    @cached_property
    def _stream(self) -> Words:
        return rng.key("transformed", self.source.fingerprint, self.seed)

    def _item_streams(self, indices: range, epoch: int) -> Words:
        # A batch past the end has no index, but may still have filler rows to transform.
        places = np.array(indices if indices or self.stackable else [-1], np.int64)
        return rng.words(rng.words(self._stream, np.array([epoch])), places)


class TransformedBatches(Transformed, BatchSource):
    """A source of batches with transforms. It can be indexed, iterated and cut into windows."""

    source: Any  # `classes`, `order` and `gather` are there if the source has them.

    def count_of(self, epoch: int) -> int:
        return self.source.count_of(epoch)

    def sizes(self, epoch: int) -> tuple[Ints, Ints | None]:
        rows, widths = self.source.sizes(epoch)
        if widths is not None:
            for step in self.transforms:
                widths = traits_of(step).widths(widths)
        return rows, widths

    @property
    def classes(self) -> list[str | None]:
        return self.source.classes

    def order(self, epoch: int) -> Ints:
        return self.source.order(epoch)

    def gather(self, sample_ids: Any) -> Samples:
        """Return any of the samples as one batch, transformed as for evaluation."""
        streams = partial(self._item_streams, range(1), 0)
        batch = self.source.gather(sample_ids)
        return apply_transforms(batch, self.transforms, streams, augment=False)
