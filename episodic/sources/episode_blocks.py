"""Turn a block of drawn episodes into `Episode` and `EpisodeBatch` objects."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np

from episodic.columns import Array
from episodic.corpus.view import View
from episodic.plans.episodes import EpisodeDraw
from episodic.rng import Ints
from episodic.sources.ahead import row_weight
from episodic.store.format import Store
from episodic.tensors.episodes import Episode, EpisodeBatch, Origin, Outline
from episodic.tensors.gather import Block, Gather
from episodic.tensors.logits import LabelLogits, TeacherLogits
from episodic.tensors.samples import Metadata


class Plan(Protocol):
    def draw(self, indices: Ints) -> EpisodeDraw: ...


class Maker(NamedTuple):
    """Makes blocks of the episodes of one store."""

    store: Store
    plan: Plan
    gather: Gather
    logits: TeacherLogits | LabelLogits | None
    is_gold: list[bool]

    @staticmethod
    def of(
        view: View,
        plan: Plan,
        *,
        pad_to: int,
        open_set: bool,
        labels_only: Collection[str],
        is_gold: Array,
    ) -> "Maker":
        """Return the maker for a plan. The tasks in `labels_only` ignore their teacher."""
        store, adjustments = view.store, view.serving.adjustments
        named = np.array([task.name in labels_only for task in store.tasks])
        return Maker(
            store=store,
            plan=plan,
            gather=Gather(store, pad_to, open_set=open_set, adjustments=adjustments),
            logits=TeacherLogits(view, named) if store.has_teacher else None,
            is_gold=(named | is_gold).tolist(),
        )

    @property
    def is_open_set(self) -> bool:
        return self.gather.open_set

    def block(self, indices: Ints) -> "EpisodeBlock":
        return EpisodeBlock(self, indices)


class EpisodeBlock:
    """Episodes that are drawn and looked up, but not yet tensors.

    Attributes:
        size: How many episodes there are.
        ways: The ways of each.
        samples: One segment for each episode's queries, then one for each episode's support.
        rows: Its size in rows, for planning ahead.
    """

    def __init__(self, maker: Maker, indices: Ints) -> None:
        self._maker, self._indices, self.size = maker, indices, len(indices)
        self._drawn = draw, query_tasks, classes, slots, support_classes = maker.plan.draw(indices)
        self.ways: list[int] = slots.counts.tolist()
        widest, store = max(self.ways), maker.store
        support_tasks = query_tasks
        if support_classes is not classes:
            support_tasks = store.task_of_class[support_classes[slots.offsets[:-1]]]
        self._tasks = tasks = np.concatenate([query_tasks, support_tasks])
        has_equal_ways = len(classes) == self.size * widest
        logits = None
        if maker.logits:
            numbers = store.class_numbers.take(np.concatenate([classes, support_classes]))
            if not has_equal_ways:
                padded = np.full((2, self.size, widest), -1)
                padded[:, slots.owner, slots.rank] = numbers.reshape(2, -1)
                numbers = padded
            logits = maker.logits.of(draw, tasks, numbers.reshape(-1, widest))
        self.samples = Block(maker.gather, draw, logits)
        self.rows = len(draw.rows) * row_weight(widest if maker.logits else 0)
        self._lacks_logits = bool(maker.logits and maker.logits.why_not(tasks))
        is_alike = has_equal_ways and not self._lacks_logits
        self._shared_metadata = maker.gather.metadata(widest) if is_alike else None

    def episode(self, place: int) -> Episode:
        metadata = self._shared_metadata or self._metadata(place, place + 1)
        support = self.samples.one(self.size + place, metadata)
        return Episode(support, self.samples.one(place, metadata), *self._origins[place])

    def batch(self, first: int, stop: int, global_size: int) -> EpisodeBatch:
        metadata = self._shared_metadata or self._metadata(first, max(stop, first + 1))
        support = self.samples.stacked(self.size + first, self.size + stop, metadata)
        query = self.samples.stacked(first, stop, metadata)
        return EpisodeBatch(support, query, global_size, LazyOutlines(self, first, stop))

    @cached_property
    def outlines(self) -> list[Outline]:
        size, extents = self.size, self.samples.extents()
        metadata = (
            self._shared_metadata or self._metadata(place, place + 1) for place in range(size)
        )
        return list(zip(self._origins, metadata, extents[size:], extents[:size], strict=True))

    def why_no_logits(self, first: int, stop: int) -> str | None:
        """Return why some of these episodes cannot have their teacher's logits, if that is so."""
        if not (self._lacks_logits and self._maker.logits):
            return None
        return self._maker.logits.why_not(self._tasks.reshape(2, -1)[:, first:stop].ravel())

    def _metadata(self, first: int, stop: int) -> Metadata:
        ways = max(self.ways[first:stop])
        return self._maker.gather.metadata(ways, self.why_no_logits(first, stop))

    @cached_property
    def _origins(self) -> list[Origin]:
        store, is_gold = self._maker.store, self._maker.is_gold
        names = tuple(map(store.class_names.__getitem__, self._drawn.classes.tolist()))
        query_tasks, support_tasks = self._tasks.reshape(2, -1).tolist()
        bounds = pairwise(self._drawn.ways.offsets.tolist())
        origins: list[Origin] = []
        for number, support_number, (start, stop), index in zip(
            query_tasks, support_tasks, bounds, self._indices.tolist(), strict=True
        ):
            task, support_task = store.tasks[number], store.tasks[support_number].name
            classes, gold = names[start:stop], is_gold[number]
            origins.append(
                (task.name, task.teacher, task.language, gold, classes, index, support_task)
            )
        return origins


class _HasOutlines(Protocol):
    @property
    def outlines(self) -> list[Outline]: ...


class LazyOutlines(Sequence[Outline]):
    """A batch's outlines, worked out only if the batch is taken apart."""

    def __init__(self, block: _HasOutlines, first: int, stop: int) -> None:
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
