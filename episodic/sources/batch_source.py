"""What every source of whole batches shares: epochs that may differ, and plain iteration."""

import operator
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

from episodic.rng import Ints
from episodic.sources.source import Source
from episodic.tensors.transforms import Transforms


class BatchSource(Source[Any]):
    """A source whose items are batches. Iterating it goes through one epoch after another."""

    _passes = 0

    @abstractmethod
    def count_of(self, epoch: int) -> int:
        """Return how many batches an epoch has. Epochs count from 0."""

    @abstractmethod
    def sizes(self, epoch: int) -> tuple[Ints, Ints | None]:
        """Return the rows of each batch, and its steps unless all batches have as many."""

    def transformed(self, transform: Transforms, augment: bool | None = None) -> "BatchSource":
        from episodic.sources.transformed import TransformedBatches  # It is a subclass too.

        return TransformedBatches(self, transform, augment)

    def for_ranks(self, world_size: int) -> "BatchSource":
        return self

    @property
    def count(self) -> int:
        """How many batches the first epoch has."""
        return self.count_of(0)

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Any:
        """Return a batch of the first epoch."""
        return self._batch_at(range(self.count)[operator.index(index)], 0)

    def __iter__(self) -> Iterator[Any]:
        epoch, self._passes = self._passes, self._passes + 1
        for index in range(self.count_of(epoch)):
            yield self._batch_at(index, epoch)

    def _batch_at(self, index: int, epoch: int) -> Any:
        return self.fetch(range(index, index + 1), epoch, range(index, index + 1), False)
