"""What every source of episodes shares, however its episodes are chosen."""

import copy
import itertools
import operator
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Protocol, Self

from torch.utils._pytree import tree_map

from episodic.errors import EpisodicError
from episodic.rng import Ints
from episodic.sources.ahead import ReadAhead
from episodic.sources.source import Source
from episodic.tensors.episodes import Episode, EpisodeBatch

# Indices are 64-bit, with room to plan ahead.
INDEX_LIMIT = 2**62


class PlannedBlock(Protocol):
    """Some episodes that are ready to gather, by their places in the block."""

    rows: int

    def episode(self, place: int) -> Episode: ...

    def batch(self, first: int, stop: int, global_size: int) -> EpisodeBatch: ...


class BlockMaker(Protocol):
    @property
    def is_open_set(self) -> bool: ...

    def block(self, indices: Ints) -> PlannedBlock: ...


class EpisodeSource(Source[Episode | EpisodeBatch]):
    """A sequence of episodes, planned in blocks. A constructor ends by calling `_prepare`.

    Attributes:
        count: How many there are, or None if they are endless.
        usual_count: How many their protocol is scored on, if it says.
        interval: The kind of interval that it is scored with.
    """

    stackable = True
    count: int | None
    usual_count: int | None = None
    interval = "t"
    maker: BlockMaker

    def count_of(self, epoch: int) -> int | None:
        return self.count

    @property
    def is_open_set(self) -> bool:
        """Whether queries may come from classes outside their episode."""
        return self.maker.is_open_set

    def __getitem__(self, index: int) -> Episode:
        index = operator.index(index)
        limit = INDEX_LIMIT if self.count is None else self.count
        if not 0 <= index < limit:
            if not (self.count and -limit <= index < 0):
                raise IndexError(f"There is no episode {index}: they run from 0 to {limit - 1}.")
            index += limit
        return self._episode(index)

    def __iter__(self) -> Iterator[Episode]:
        return map(self._episode, itertools.islice(itertools.count(), self.count))

    def __len__(self) -> int:
        if self.count is None:
            raise TypeError("These episodes are endless. Pass count= to give them a length.")
        return self.count

    def __bool__(self) -> bool:
        return self.count != 0

    def finite(self) -> Self:
        """Return these episodes, or if they are endless as many as their protocol is scored on."""
        if self.count:
            return self
        if self.count == 0 or not self.usual_count:
            raise EpisodicError("This needs a number of episodes. Make them with count=.")
        finite = copy.copy(self)
        vars(finite).pop("fingerprint", None)
        finite.count = self.usual_count
        return finite

    def fetch(self, indices: range, epoch: int, step: range, stack: bool) -> Episode | EpisodeBatch:
        """Return episodes for a `Loader`. Every epoch has the same ones."""
        if stack:
            return self._batch(indices, len(step))
        if indices:
            return self._episode(indices.start)
        return replace(tree_map(lambda tensor: tensor[:0], self._episode(step.start)), index=-1)

    @abstractmethod
    def _make(self) -> BlockMaker: ...

    def _prepare(self) -> None:
        self.maker = self._make()
        self._ahead: ReadAhead[PlannedBlock] = ReadAhead()

    def _episode(self, index: int) -> Episode:
        block, place = self._ahead.find(index, 1, self.maker.block)
        return block.episode(place)

    def _batch(self, indices: range, global_size: int) -> EpisodeBatch:
        # An empty batch takes its shapes from the episode that it would have begun with.
        block, place = self._ahead.find(indices.start, len(indices) or 1, self.maker.block)
        return block.batch(place, place + len(indices), global_size)

    def __getstate__(self) -> dict[str, Any]:
        # The plan refers to the store's mapped columns, which must not be copied.
        return {
            name: value for name, value in vars(self).items() if name not in ("maker", "_ahead")
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._prepare()
