"""`Episode` and `EpisodeBatch`: support and query samples, with where they came from."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import register_pytree_node

from episodic._util.markup import html_table
from episodic.columns import Axis
from episodic.errors import listed
from episodic.tensors.container import REQUIRED, Container, NotAField
from episodic.tensors.samples import TEACHER_LOGITS, Metadata, Samples
from episodic.tensors.summary import episode_table, episode_title

# An episode's fields that are not tensors, in order.
Origin = tuple[str, str | None, str | None, bool, tuple[str, ...], int, str]
# The part of a batch that one side of an episode fills: its rows, then its positions on each axis.
Extent = tuple[slice, ...]
# What it takes to cut an episode out of a batch. The extents are the support's and the query's.
Outline = tuple[Origin, Metadata, Extent, Extent]


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Episode(Container):
    """One few-shot problem. It has no filler rows.

    Attributes:
        support: The samples to learn from, class by class.
        query: The samples to predict, shuffled.
        task: The name of its task, `teacher/language`.
        teacher: The task's teacher, if it has one.
        language: The task's language, if it has one.
        is_gold: Whether its targets are labels rather than a model's opinion.
        classes: The name of each label.
        index: Its place in the stream, by which it can be replayed.
        support_task: The task of its support, which in a cross-lingual episode is not `task`.
    """

    support: Samples
    query: Samples
    task: str
    teacher: str | None
    language: str | None
    is_gold: bool
    classes: tuple[str, ...]
    index: int
    support_task: str

    def __init__(
        self,
        support: Samples,
        query: Samples,
        task: str,
        teacher: str | None,
        language: str | None,
        is_gold: bool,
        classes: tuple[str, ...],
        index: int,
        support_task: str,
    ) -> None:
        own = self.__dict__  # For speed, as in Samples.
        own["support"], own["query"], own["task"], own["teacher"] = support, query, task, teacher
        own["language"], own["is_gold"] = language, is_gold
        own["classes"], own["index"], own["support_task"] = classes, index, support_task

    @property
    def origin(self) -> Origin:
        """The fields that are not tensors, in order."""
        task = self.task, self.teacher, self.language, self.is_gold
        return *task, self.classes, self.index, self.support_task

    def __repr__(self) -> str:
        return f"<{episode_title(self)}; classes {listed(self.classes)}>"

    def _repr_html_(self) -> str:
        return html_table(episode_table(self), caption=episode_title(self))


@dataclass(frozen=True, init=False, eq=False, repr=False)
class EpisodeBatch(Container):
    """Episodes stacked to `[batch, n, ...]`. Iterating gives each without the batch's padding.

    Attributes:
        support: The support samples. Where shapes differ, `support.valid` marks the real rows.
        query: The same for the queries.
        global_size: The episodes of this step on all ranks. Sum the losses, then divide by it.
    """

    support: Samples
    query: Samples
    global_size: int
    outlines: NotAField[Sequence[Outline]] = REQUIRED

    def __init__(
        self, support: Samples, query: Samples, global_size: int, outlines: Sequence[Outline]
    ) -> None:
        own = self.__dict__
        own["support"], own["query"] = support, query
        own["global_size"], own["outlines"] = global_size, outlines

    def __len__(self) -> int:
        return len(self.outlines)

    def __repr__(self) -> str:
        return f"EpisodeBatch(support={self.support}, query={self.query})"

    def __iter__(self) -> Iterator[Episode]:
        return self._episodes(enumerate(self.outlines))

    def __getitem__(self, place: int) -> Episode:
        return next(self._episodes([(place, self.outlines[place])]))

    def _episodes(self, outlines: Iterable[tuple[int, Outline]]) -> Iterator[Episode]:
        support, query = _cutter(self.support), _cutter(self.query)
        for place, (origin, metadata, in_support, in_query) in outlines:
            yield Episode(
                support(place, in_support, metadata), query(place, in_query, metadata), *origin
            )


def _cutter(stack: Samples) -> Callable[[int, Extent, Metadata], Samples]:
    """Return a function that cuts one episode's samples out of a side of a batch."""
    tensors = [stack.labels, stack.sample_ids, *stack.inputs.values(), *stack.extras.values()]
    arrays: list[Any]
    pack: Callable[[Any], Any]
    wrap: Callable[[Any], Tensor]
    try:
        # NumPy slices several times as fast as torch does, and shares the memory.
        arrays, pack, wrap = [t.numpy() for t in tensors], np.ascontiguousarray, torch.from_numpy
    except (TypeError, RuntimeError):  # On a device, or with gradients.
        arrays, pack, wrap = tensors, Tensor.contiguous, torch.as_tensor
    labels, sample_ids, *rest = arrays
    input_arrays, extra_arrays = rest[: len(stack.inputs)], rest[len(stack.inputs) :]
    numbers = _axis_numbers(stack.metadata.axes)
    inputs = list(zip(stack.inputs, input_arrays, map(numbers.get, stack.inputs), strict=True))
    time_last = {name for name, axis in stack.metadata.axes if axis.is_last}
    extras = list(zip(stack.extras, extra_arrays, strict=True))

    def cut(place: int, extent: Extent, metadata: Metadata) -> Samples:
        rows, own_inputs, own_extras = extent[0], {}, {}
        for name, values, axis in inputs:
            if axis and name in time_last:
                own_inputs[name] = wrap(pack(values[place, rows, ..., extent[axis]]))
            else:
                own_inputs[name] = wrap(pack(values[place, rows, extent[axis] if axis else ...]))
        for name, values in extras:
            if name in numbers:
                columns: Any = extent[numbers[name]]
            else:
                columns = slice(metadata.ways) if name == TEACHER_LOGITS else ...
            own_extras[name] = wrap(pack(values[place, rows, columns]))
        own_labels, own_ids = wrap(labels[place, rows]), wrap(sample_ids[place, rows])
        return Samples(own_inputs, own_labels, own_ids, own_extras, metadata)

    return cut


def _axis_numbers(axes: tuple[tuple[str, Axis], ...]) -> dict[str, int]:
    """Return where in an `Extent` each padded input finds its positions."""
    numbers: dict[str, int] = {}
    return {name: numbers.setdefault(axis.name, len(numbers) + 1) for name, axis in axes}


register_pytree_node(
    Episode,
    lambda episode: ([episode.support, episode.query], episode.origin),
    lambda sides, origin: Episode(*sides, *origin),
    serialized_type_name="episodic.Episode",
)
register_pytree_node(
    EpisodeBatch,
    lambda batch: ([batch.support, batch.query], (batch.global_size, batch.outlines)),
    lambda sides, rest: EpisodeBatch(*sides, *rest),
    serialized_type_name="episodic.EpisodeBatch",
)
