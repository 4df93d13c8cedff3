"""`Episode` and `EpisodeBatch`: support and query samples, with where they came from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import register_pytree_node

from episodic.columns import Array
from episodic.tensors.container import Container
from episodic.tensors.samples import TEACHER_LOGITS, About, Samples


class Origin(NamedTuple):
    """The fields of an `Episode` that are not tensors."""

    task: str
    teacher: str | None
    language: str | None
    is_gold: bool
    classes: tuple[str, ...]
    index: int  # type: ignore[assignment]


class Extent(NamedTuple):
    """The part of a batch that one side of one episode fills.

    Attributes:
        cuts: For each input, the slices of its rows and positions.
        rows: The slice of its rows alone.
        about: Its own number of ways, and the like.
    """

    cuts: dict[str, tuple[slice, ...]]
    rows: slice
    about: About


Outline = tuple[Origin, Extent, Extent]


@dataclass(frozen=True, eq=False)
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
    """

    support: Samples
    query: Samples
    task: str
    teacher: str | None
    language: str | None
    is_gold: bool
    classes: tuple[str, ...]
    index: int


@dataclass(frozen=True, eq=False, repr=False)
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
    outlines: Sequence[Outline]

    def __len__(self) -> int:
        return len(self.outlines)

    def __repr__(self) -> str:
        return f"EpisodeBatch(support={self.support}, query={self.query})"

    def __iter__(self) -> Iterator[Episode]:
        support, query = _Stack(self.support), _Stack(self.query)
        for place, (origin, in_support, in_query) in enumerate(self.outlines):
            yield Episode(support.cut(place, in_support), query.cut(place, in_query), *origin)

    def __getitem__(self, place: int) -> Episode:
        origin, in_support, in_query = self.outlines[place]
        support, query = _Stack(self.support), _Stack(self.query)
        return Episode(support.cut(place, in_support), query.cut(place, in_query), *origin)


class _Stack:
    """One side of a batch, ready to be cut into episodes."""

    def __init__(self, samples: Samples) -> None:
        tensors = [*samples.inputs.values(), samples.labels, samples.sample_ids]
        tensors += samples.extras.values()
        self._finish: Any
        try:
            # NumPy slices several times faster than torch does, and shares the memory.
            self._arrays: list[Any] = [tensor.numpy() for tensor in tensors]
            self._finish = _contiguous_tensor
        except (TypeError, RuntimeError):  # On a device, or with gradients.
            self._arrays, self._finish = tensors, Tensor.contiguous
        self._inputs, self._extras = list(samples.inputs), list(samples.extras)

    def cut(self, place: int, extent: Extent) -> Samples:
        cuts, rows, about = extent
        finish, arrays = self._finish, iter(self._arrays)
        inputs = {name: finish(next(arrays)[place][cuts[name]]) for name in self._inputs}
        labels, sample_ids = finish(next(arrays)[place, rows]), finish(next(arrays)[place, rows])
        extras = {}
        for name in self._extras:
            values = next(arrays)[place, rows]
            extras[name] = finish(values[:, : about.ways] if name == TEACHER_LOGITS else values)
        return Samples(inputs, labels, sample_ids, extras, about)


def _contiguous_tensor(array: Array) -> Tensor:
    return torch.from_numpy(array.copy())


register_pytree_node(
    Episode,
    lambda e: (
        [e.support, e.query],
        (e.task, e.teacher, e.language, e.is_gold, e.classes, e.index),
    ),
    lambda sides, origin: Episode(*sides, *origin),
    serialized_type_name="episodic.Episode",
)
register_pytree_node(
    EpisodeBatch,
    lambda batch: ([batch.support, batch.query], (batch.global_size, batch.outlines)),
    lambda sides, rest: EpisodeBatch(*sides, *rest),
    serialized_type_name="episodic.EpisodeBatch",
)
