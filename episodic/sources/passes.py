"""What every source of whole batches shares: epochs that may differ, and plain iteration."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Self

from episodic.rng import Ints


class BatchSource(ABC):
    """A source whose items are batches. Iterating it goes through one epoch after another."""

    stackable = False
    split: str
    _passes = 0

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """Differs whenever the batches could."""

    @abstractmethod
    def fetch(self, indices: range, epoch: int, step: range, stack: bool) -> Any:
        """Return a batch for a `Loader`. One past the end has no rows."""

    @abstractmethod
    def count_of(self, epoch: int) -> int:
        """Return how many batches an epoch has. Epochs count from 0."""

    @abstractmethod
    def sizes(self, epoch: int) -> tuple[Ints, Ints | None]:
        """Return the rows of each batch, and its steps unless all batches have as many."""

    def for_ranks(self, world_size: int) -> Self:
        """Return this source as so many ranks must see it, if batches carry on from each other."""
        return self

    @property
    def count(self) -> int:
        """How many batches the first epoch has."""
        return self.count_of(0)

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Any:
        """Return a batch of the first epoch."""
        return self._alone(range(self.count)[operator.index(index)], 0)

    def __iter__(self) -> Iterator[Any]:
        epoch, self._passes = self._passes, self._passes + 1
        for index in range(self.count_of(epoch)):
            yield self._alone(index, epoch)

    def _alone(self, index: int, epoch: int) -> Any:
        return self.fetch(range(index, index + 1), epoch, range(index, index + 1), False)
