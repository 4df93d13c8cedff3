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
from episodic.sequences.array_columns import ValuesByKey, memory_columns
from episodic.sources.items import Items, Prepared
from episodic.tensors.gather import Block, Gather

# Planning ahead counts this many bytes of generated data as one row.
ROW_BYTES = 512
MEASURED_AT_ONCE = 2048


@dataclass(frozen=True)
class SequenceRandom:
    """The random numbers of a block of sequences. A name always gives the same draws.

    Attributes:
        streams: One for each sequence.
        indices: Each one's number in its split.
        epoch: From 1.
    """

    streams: Words
    indices: Ints
    epoch: int

    def words(self, name: str, count: int) -> Words:
        """Return `[sequences, count]` words. A higher count only adds further columns."""
        return rng.words(self.stream(name)[:, None], np.arange(count))

    def stream(self, name: str) -> Words:
        return rng.words(self.streams, rng.key(name))

    def between(self, name: str, low: int, high: int) -> Ints:
        """Return a number from `low` to `high`, both included, for each sequence."""
        return low + rng.below(self.stream(name), np.array(high - low + 1))


class GeneratedTask(ABC):
    """A frozen dataclass of options that makes sequences, many at once.

    Its class name seeds the sequences, and saved loader states hold a digest of its `repr`.
    """

    @property
    @abstractmethod
    def dimensions(self) -> tuple[int, int, int | None]:
        """Its `d_input`, `d_output` and `l_output`."""

    @abstractmethod
    def make(self, random: SequenceRandom) -> ValuesByKey:
        """Return the input and the `labels` of each sequence."""


class Generated(Items):
    """`size` sequences of a task. If they are `fresh`, each epoch has others."""

    def __init__(self, task: GeneratedTask, split: str, size: int, fresh: bool, seed: int) -> None:
        self.split, self.ids, self.changes = split, np.arange(size), fresh
        self._task, self._seed = task, seed
        self._measured: tuple[int, Any] = -1, None

    @cached_property
    def fingerprint(self) -> str:
        return rng.digest(repr(self._task), str(self._seed), len(self.ids), self.changes)

    def lengths(self, of: str, epoch: int) -> Ints | None:
        if self._task.dimensions[2] is not None:
            return None
        measured_epoch, lengths = self._measured  # Read once: another thread may replace it.
        if measured_epoch != epoch:
            pieces = np.array_split(self.ids, len(self.ids) // MEASURED_AT_ONCE + 1)
            labels: Any = (self._make(ids, epoch)[LABELS] for ids in pieces)
            lengths = np.concatenate([piece.lengths for piece in labels])
            self._measured = epoch, lengths
        return lengths

    def prepare(self, ids: Ints, offsets: Ints, epoch: int, pad_to: int) -> Prepared:
        values = self._make(ids if len(ids) else self.ids[:1], epoch)
        gather = Gather(memory_columns(values, aligned=values), pad_to, own_labels=True)
        _, classes, predicted = self._task.dimensions
        per_step = frozenset() if predicted == 0 else frozenset([LABELS])
        metadata = gather.metadata(classes)._replace(per_step=per_step)
        block = Block(gather, Draw(np.arange(len(ids)), ids, offsets), None, ids)
        size = sum(
            (array.values if isinstance(array, Ragged) else array).nbytes
            for array in values.values()
        )
        return Prepared(block, metadata, size // ROW_BYTES)

    def _make(self, ids: Ints, epoch: int) -> ValuesByKey:
        epoch = epoch + 1 if self.changes else 1
        stream = rng.key(type(self._task).__name__, self.split, self._seed, epoch)
        return self._task.make(SequenceRandom(rng.words(stream, ids), ids, epoch))
