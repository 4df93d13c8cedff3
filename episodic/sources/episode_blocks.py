"""Turn a block of drawn episodes into `Episode` and `EpisodeBatch` objects."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from episodic.columns import Array
from episodic.plans.episodes import EpisodePlan
from episodic.rng import Ints
from episodic.store.format import Store
from episodic.tensors.episodes import Episode, EpisodeBatch, Extent, Origin, Outline
from episodic.tensors.gather import Block, Gather
from episodic.tensors.logits import TeacherLogits
from episodic.tensors.samples import TEACHER_LOGITS, About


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
        extras: dict[str, Array] = {}
        if maker.logits:
            numbers, widest = maker.store.class_numbers.take(classes), max(self._ways)
            is_full = len(numbers) == self._size * widest
            if is_full:
                columns = numbers.reshape(self._size, widest)
            else:
                columns = np.full((self._size, widest), -1)
                columns[slots.owner, slots.rank] = numbers
            both = np.concatenate([tasks, tasks]), np.concatenate([columns, columns])
            extras[TEACHER_LOGITS] = maker.logits.of(draw, *both, is_full)
        self._block = Block(maker.gather, draw, extras)
        self.rows = len(draw.rows) * (1 + max(self._ways) // 16 * len(extras))

    def episode(self, place: int) -> Episode:
        about = self._about(place, place + 1)
        support, query = self._block.one(self._size + place, about), self._block.one(place, about)
        return Episode(support, query, *self._origin(place))

    def batch(self, first: int, stop: int, global_size: int) -> EpisodeBatch:
        about = self._about(first, stop)
        support = self._block.stacked(self._size + first, self._size + stop, about)
        query = self._block.stacked(first, stop, about)
        return EpisodeBatch(support, query, global_size, _Outlines(self, range(first, stop)))

    def outline(self, place: int) -> Outline:
        about, block, support = self._about(place, place + 1), self._block, self._size + place
        return (
            self._origin(place),
            Extent(block.cuts(support), slice(block.counts[support]), about),
            Extent(block.cuts(place), slice(block.counts[place]), about),
        )

    def _about(self, first: int, stop: int) -> About:
        logits = self._maker.logits
        ways = max(self._ways[first:stop], default=self._ways[0])
        return About(ways, logits and logits.why_not(self._drawn.tasks[first:stop]))

    def _origin(self, place: int) -> Origin:
        tasks, names, offsets, indices = self._lists
        task = self._maker.store.tasks[tasks[place]]
        classes = names[offsets[place] : offsets[place + 1]]
        is_gold = self._maker.is_gold[tasks[place]]
        return Origin(task.name, task.teacher, task.language, is_gold, classes, indices[place])

    @cached_property
    def _lists(self) -> tuple[list[int], tuple[str, ...], list[int], list[int]]:
        _, tasks, classes, slots = self._drawn
        names = tuple(map(self._maker.store.class_names.__getitem__, classes.tolist()))
        return tasks.tolist(), names, slots.offsets.tolist(), self._indices.tolist()


class _Outlines(Sequence[Outline]):
    """A batch's outlines, worked out only for those who take the batch apart."""

    def __init__(self, block: EpisodeBlock, places: range) -> None:
        self._block, self._places = block, places

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, place: Any) -> Any:
        return self._block.outline(self._places[place])

    def __iter__(self) -> Iterator[Outline]:
        return map(self._block.outline, self._places)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)
