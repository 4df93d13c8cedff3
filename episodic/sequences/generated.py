"""Serve a generated task, whose every sequence is a pure function of a seed and its index."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from episodic import rng
from episodic.columns import LABELS, Ragged
from episodic.plans.draws import Draw
from episodic.rng import Ints, Words
from episodic.sequences.arrays import Values, table_of
from episodic.sources.items import Items, Prepared
from episodic.tensors.gather import Block, Gather

# Planning ahead counts this many bytes of generated data as one row.
ROW_BYTES = 512
MEASURED_AT_ONCE = 2048


@dataclass(frozen=True)
class Dice:
    """The randomness of some sequences.

    Attributes:
        streams: One for each sequence.
        indices: Each one's number in its split.
        epoch: From 1.
    """

    streams: Words
    indices: Ints
    epoch: int

    def words(self, name: str, count: int) -> Words:
        """Return `[sequences, count]` words. More of them begin with the same."""
        return rng.words(self.named(name)[:, None], np.arange(count))

    def named(self, name: str) -> Words:
        return rng.words(self.streams, rng.key(name))

    def between(self, name: str, low: int, high: int) -> Ints:
        """Return a number from `low` to `high`, both included, for each sequence."""
        return low + rng.below(self.named(name), np.array(high - low + 1))


class Task(ABC):
    """A frozen dataclass of options that makes sequences, many at once."""

    @property
    @abstractmethod
    def widths(self) -> tuple[int, int, int | None]:
        """Its `d_input`, `d_output` and `l_output`."""

    @abstractmethod
    def make(self, dice: Dice) -> Values:
        """Return the input and the `labels` of each sequence."""


class Generated(Items):
    """`size` sequences of a task. If they are `fresh`, each epoch has others."""

    def __init__(self, task: Task, split: str, size: int, fresh: bool, seed: int) -> None:
        self.split, self.ids, self.changes = split, np.arange(size), fresh
        self._task, self._seed = task, seed
        self._measured: tuple[int, Any] = -1, None

    @cached_property
    def fingerprint(self) -> str:
        return rng.digest(repr(self._task), str(self._seed), len(self.ids), self.changes)

    def lengths(self, of: str, epoch: int) -> Ints | None:
        if self._task.widths[2] is not None:
            return None
        measured_epoch, lengths = self._measured  # Read once: another thread may replace it.
        if measured_epoch != epoch:
            pieces = np.array_split(self.ids, len(self.ids) // MEASURED_AT_ONCE + 1)
            labels: Any = (self._make(ids, epoch)[LABELS] for ids in pieces)
            lengths = np.concatenate([own.lengths for own in labels])
            self._measured = epoch, lengths
        return lengths

    def prepare(self, ids: Ints, offsets: Ints, epoch: int, pad_to: int) -> Prepared:
        values = self._make(ids if len(ids) else self.ids[:1], epoch)
        gather = Gather(table_of(values, in_step=values), pad_to, own_labels=True)
        _, classes, predicted = self._task.widths
        metadata = gather.metadata(classes)._replace(
            per_step=frozenset([LABELS] * (predicted != 0))
        )
        block = Block(gather, Draw(np.arange(len(ids)), ids, offsets), None, ids)
        size = sum(
            (own.values if isinstance(own, Ragged) else own).nbytes for own in values.values()
        )
        return Prepared(block, metadata, size // ROW_BYTES)

    def _make(self, ids: Ints, epoch: int) -> Values:
        epoch = 1 + epoch * self.changes
        stream = rng.key(type(self._task).__name__, self.split, self._seed, epoch)
        return self._task.make(Dice(rng.words(stream, ids), ids, epoch))
