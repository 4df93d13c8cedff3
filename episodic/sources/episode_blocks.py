"""Turn a block of drawn episodes into `Episode` and `EpisodeBatch` objects."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np

from episodic.plans.episodes import EpisodeDraw
from episodic.rng import Ints
from episodic.store.format import Store
from episodic.tensors.episodes import Episode, EpisodeBatch, Origin, Outline
from episodic.tensors.gather import Block, Gather
from episodic.tensors.logits import TeacherLogits
from episodic.tensors.samples import Metadata


class Plan(Protocol):
    def draw(self, indices: Ints) -> EpisodeDraw: ...


class Maker(NamedTuple):
    """What every block of one `Episodes` needs."""

    store: Store
    plan: Plan
    gather: Gather
    logits: TeacherLogits | None
    is_gold: list[bool]

    def block(self, indices: Ints) -> "EpisodeBlock":
        return EpisodeBlock(self, indices)


class EpisodeBlock:
    """Episodes that are drawn and looked up, but not yet tensors."""

    def __init__(self, maker: Maker, indices: Ints) -> None:
        self._maker, self._indices, self._size = maker, indices, len(indices)
        self._drawn = draw, tasks, classes, slots, in_support = maker.plan.draw(indices)
        self._ways: list[int] = slots.counts.tolist()
        widest, logits, store = max(self._ways), None, maker.store
        is_full = len(classes) == self._size * widest
        of_support = (
            tasks if in_support is classes else store.task_of_class[in_support[slots.offsets[:-1]]]
        )
        self._tasks = tasks = np.concatenate([tasks, of_support])
        if maker.logits:
            numbers = store.class_numbers.take(np.concatenate([classes, in_support]))
            if not is_full:
                padded = np.full((2, self._size, widest), -1)
                padded[:, slots.owner, slots.rank] = numbers.reshape(2, -1)
                numbers = padded
            logits = maker.logits.of(draw, tasks, numbers.reshape(-1, widest))
        self._block = Block(maker.gather, draw, logits)
        self.rows = len(draw.rows) * (1 + widest // 8 * (logits is not None))
        is_alike = is_full and not (maker.logits and maker.logits.why_not(tasks))
        self._shared_metadata = maker.gather.metadata(widest) if is_alike else None

    def episode(self, place: int) -> Episode:
        metadata = self._shared_metadata or self._metadata(place, place + 1)
        support, query = (
            self._block.one(self._size + place, metadata),
            self._block.one(place, metadata),
        )
        return Episode(support, query, *self._origins[place])

    def batch(self, first: int, stop: int, global_size: int) -> EpisodeBatch:
        metadata = self._shared_metadata or self._metadata(first, max(stop, first + 1))
        support = self._block.stacked(self._size + first, self._size + stop, metadata)
        query = self._block.stacked(first, stop, metadata)
        return EpisodeBatch(support, query, global_size, _Outlines(self, first, stop))

    @cached_property
    def outlines(self) -> list[Outline]:
        size, extents = self._size, self._block.extents()
        metadatas = (
            self._shared_metadata or self._metadata(place, place + 1) for place in range(size)
        )
        return list(zip(self._origins, metadatas, extents[size:], extents[:size], strict=True))

    def _metadata(self, first: int, stop: int) -> Metadata:
        logits = self._maker.logits
        no_logits = (
            logits.why_not(self._tasks.reshape(2, -1)[:, first:stop].ravel()) if logits else None
        )
        return self._maker.gather.metadata(max(self._ways[first:stop]), no_logits)

    @cached_property
    def _origins(self) -> list[Origin]:
        classes, slots, store = self._drawn.classes, self._drawn.ways, self._maker.store
        tasks, is_gold = store.tasks, self._maker.is_gold
        names = tuple(map(store.class_names.__getitem__, classes.tolist()))
        numbers, bounds = self._tasks.reshape(2, -1).tolist(), pairwise(slots.offsets.tolist())
        return [
            (t.name, t.teacher, t.language, is_gold[n], names[a:b], index, tasks[support].name)
            for n, support, (a, b), index in zip(
                *numbers, bounds, self._indices.tolist(), strict=True
            )
            for t in [tasks[n]]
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
