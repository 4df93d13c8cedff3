"""Turn a block of drawn episodes into `Episode` and `EpisodeBatch` objects."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from episodic.plans.episodes import EpisodePlan
from episodic.rng import Ints
from episodic.store.format import Store
from episodic.tensors.episodes import Episode, EpisodeBatch, Origin, Outline
from episodic.tensors.gather import Block, Gather
from episodic.tensors.logits import TeacherLogits
from episodic.tensors.samples import About


class Maker(NamedTuple):
    """What every block of one `Episodes` needs."""

    store: Store
    plan: EpisodePlan
    gather: Gather
    logits: TeacherLogits | None
    is_gold: list[bool]

    def block(self, indices: Ints) -> "EpisodeBlock":
        return EpisodeBlock(self, indices)


class EpisodeBlock:
    """Episodes that are drawn and looked up, but not yet tensors."""

    def __init__(self, maker: Maker, indices: Ints) -> None:
        self._maker, self._indices, self._size = maker, indices, len(indices)
        self._drawn = draw, tasks, classes, slots = maker.plan.draw(indices)
        self._ways: list[int] = slots.counts.tolist()
        widest, logits = max(self._ways), None
        is_full = len(classes) == self._size * widest
        if maker.logits:
            numbers = maker.store.class_numbers.take(classes)
            if is_full:
                columns = numbers.reshape(self._size, widest)
            else:
                columns = np.full((self._size, widest), -1)
                columns[slots.owner, slots.rank] = numbers
            both = np.concatenate([tasks, tasks]), np.concatenate([columns, columns])
            logits = maker.logits.of(draw, *both)
        self._block = Block(maker.gather, draw, logits)
        self.rows = len(draw.rows) * (1 + widest // 8 * (logits is not None))
        is_alike = is_full and not (maker.logits and maker.logits.why_not(tasks))
        self._shared_about = maker.gather.about(widest) if is_alike else None

    def episode(self, place: int) -> Episode:
        about = self._shared_about or self._about(place, place + 1)
        support, query = self._block.one(self._size + place, about), self._block.one(place, about)
        return Episode(support, query, *self._origins[place])

    def batch(self, first: int, stop: int, global_size: int) -> EpisodeBatch:
        about = self._shared_about or self._about(first, max(stop, first + 1))
        support = self._block.stacked(self._size + first, self._size + stop, about)
        query = self._block.stacked(first, stop, about)
        return EpisodeBatch(support, query, global_size, _Outlines(self, first, stop))

    @cached_property
    def outlines(self) -> list[Outline]:
        size, extents = self._size, self._block.extents()
        abouts = (self._shared_about or self._about(place, place + 1) for place in range(size))
        return list(zip(self._origins, abouts, extents[size:], extents[:size], strict=True))

    def _about(self, first: int, stop: int) -> About:
        logits = self._maker.logits
        no_logits = logits.why_not(self._drawn.tasks[first:stop]) if logits else None
        return self._maker.gather.about(max(self._ways[first:stop]), no_logits)

    @cached_property
    def _origins(self) -> list[Origin]:
        _, numbers, classes, slots = self._drawn
        tasks, is_gold = self._maker.store.tasks, self._maker.is_gold
        names = tuple(map(self._maker.store.class_names.__getitem__, classes.tolist()))
        rows = numbers.tolist(), pairwise(slots.offsets.tolist()), self._indices.tolist()
        return [
            (tasks[n].name, tasks[n].teacher, tasks[n].language, is_gold[n], names[a:b], index)
            for n, (a, b), index in zip(*rows, strict=True)
        ]


class _Outlines(Sequence[Outline]):
    """A batch's outlines, worked out only for those who take the batch apart."""

    def __init__(self, block: EpisodeBlock, first: int, stop: int) -> None:
        self._block, self._first, self._stop = block, first, stop

    def __len__(self) -> int:
        return self._stop - self._first

    def __getitem__(self, place: Any) -> Any:
        return self._block.outlines[self._first : self._stop][place]

    def __iter__(self) -> Iterator[Outline]:
        return iter(self[:])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)
