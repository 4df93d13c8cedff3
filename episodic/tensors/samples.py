"""`Samples`: padded model inputs with their labels."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.reduction import ForkingPickler
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import register_pytree_node

from episodic.columns import MASK, Axis
from episodic.errors import DataError, EpisodicError
from episodic.store.teacher import FLOOR
from episodic.tensors.container import REQUIRED, Container, NotAField
from episodic.tensors.provenance import Provenance

TEACHER_LOGITS = "teacher_logits"
# Smaller tensors go to another process as bytes, and larger ones through shared memory.
SHARED_BYTES = 2**19
# The most by which a cast to bfloat16 can move FLOOR.
_FLOOR_ROUNDING = abs(float(FLOOR)) / 256


class Metadata(NamedTuple):
    """What samples know that is not a tensor.

    Attributes:
        ways: How many classes the labels choose from.
        axes: The inputs that are padded, each with the axis it is padded along.
        provenance: The store of each row, for its raw text and for display.
        no_logits: Why the teacher's logits cannot be given, if there is a teacher.
        open_set: Whether rows without a label are from classes outside the episode.
        global_size: For a batch from a `Loader`, the rows of this step on all ranks.
        per_step: The labels and extras that have a value for each step, or for the last steps.
        zero: The value that the main input is padded with.
    """

    ways: int
    axes: tuple[tuple[str, Axis], ...]
    provenance: Provenance
    no_logits: str | None = None
    global_size: int | None = None
    open_set: bool = False
    per_step: frozenset[str] = frozenset()
    zero: float = 0


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Samples(Container):
    """Rows ready for a model. Every input and extra is also an attribute, as in `.input_ids`.

    Shapes begin with `[n]`, or with `[batch, n]` in an `EpisodeBatch`.

    Attributes:
        inputs: The arguments for `model(**inputs)`.
        labels: From 0 to ways - 1. Filler and unlabelled rows have -100.
        sample_ids: Each row's id in the corpus. Filler rows have -1.
        extras: Further tensors by name, such as `teacher_logits`.
    """

    inputs: dict[str, Tensor]
    labels: Tensor
    sample_ids: Tensor
    extras: dict[str, Tensor]
    metadata: NotAField[Metadata] = REQUIRED

    def __init__(
        self,
        inputs: dict[str, Tensor],
        labels: Tensor,
        sample_ids: Tensor,
        extras: dict[str, Tensor],
        metadata: Metadata,
    ) -> None:
        # Three times as fast as the __init__ of a frozen dataclass, and this runs per episode.
        own = self.__dict__
        own["inputs"], own["labels"], own["sample_ids"] = inputs, labels, sample_ids
        own["extras"], own["metadata"] = extras, metadata

    def __getattr__(self, name: str) -> Tensor:
        fields = self.__dict__
        for tensors in (fields.get("inputs", ()), fields.get("extras", ())):
            if name in tensors:
                return tensors[name]
        known = ", ".join([*fields.get("inputs", ()), *fields.get("extras", ())])
        hint = f"They have: {known}." if fields.get("inputs") else "Pass a tokenizer to load."
        raise AttributeError(f"These samples have no {name!r}. {hint}")

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Any) -> "Samples":
        """Return a copy of some rows: a slice, or a list or tensor of places or of Booleans.

        They keep their width. On a side of an `EpisodeBatch`, `rows` indexes `[batch, n]`.
        """
        shape = self.sample_ids.shape
        places = _places(rows, shape)

        def pick(tensor: Tensor) -> Tensor:
            if tensor.shape[: len(shape)] != shape:  # It describes the whole batch, like `reset`.
                return tensor
            return tensor.flatten(0, len(shape) - 1)[places.to(tensor.device)]

        tensors, metadata = _flatten(self)
        provenance = metadata.provenance.of_rows(places, shape.numel())
        return _unflatten(_mapped(pick, tensors), metadata._replace(provenance=provenance))

    # Otherwise Python would iterate through __getitem__. With a real __iter__, frameworks would
    # take the samples for a list of batches.
    __iter__ = None

    def __repr__(self) -> str:
        tensors = {**self.inputs, "labels": self.labels, **self.extras}
        return f"Samples({', '.join(f'{name}={list(t.shape)}' for name, t in tensors.items())})"

    def with_inputs(self, **inputs: Tensor) -> "Samples":
        """Return these samples with some inputs replaced or added."""
        changed = {**self.inputs, **inputs}
        return Samples(changed, self.labels, self.sample_ids, self.extras, self.metadata)

    @property
    def ways(self) -> int:
        """How many classes the labels choose from; in a batch, the most of any episode."""
        return self.metadata.ways

    @property
    def global_size(self) -> int:
        """How many rows this step has on all ranks. Sum the losses, then divide by it."""
        return len(self) if self.metadata.global_size is None else self.metadata.global_size

    @property
    def valid(self) -> Tensor:
        """Which rows are real rather than filler."""
        return self.sample_ids >= 0

    @property
    def texts(self) -> list[Any]:
        """Each row's whole raw text, or both texts of a pair. A filler row has an empty one.

        They are read from the store on each use. A side of a batch has a list for each episode.
        """
        return self.metadata.provenance.texts(self.sample_ids.cpu().numpy())

    @property
    def lengths(self) -> Tensor:
        """How many tokens, frames or steps each row has before its padding."""
        mask = self.inputs.get(MASK, self.extras.get(MASK))
        if mask is not None:
            return mask.sum(-1)
        if "pixel_values" in self.inputs or not self.inputs:
            raise EpisodicError(f"Only sequences have lengths, unlike {self!r}.")
        steps = next(iter(self.inputs.values())).shape[self.sample_ids.dim()]
        return torch.full_like(self.sample_ids, steps)

    @property
    def is_open(self) -> Tensor:
        """Which rows are open-set queries, from outside the episode. Their label is -100."""
        return self.valid & (self.labels < 0) & self.metadata.open_set

    @property
    def teacher_logits(self) -> Tensor | None:
        """Float32 `[n, ways]` logits in label order, or None if the corpus has no teacher."""
        if self.metadata.no_logits:
            raise DataError(self.metadata.no_logits)
        return self.extras.get(TEACHER_LOGITS)

    def targets(self, temperature: float = 1.0) -> Tensor:
        """Return float32 `[n, ways]` probabilities: the teacher's, or else one-hot labels.

        Rows without a target are all zeros, so they add nothing to a summed cross-entropy: filler,
        open-set queries, and rows with neither a label nor a teacher's vector.
        """
        if not temperature > 0:
            raise EpisodicError(f"temperature must be above 0, not {temperature!r}.")
        if self.labels.is_floating_point():  # Mixup has made them probabilities already.
            return self.labels
        logits = self.teacher_logits
        if logits is None:
            classes = torch.arange(self.ways, device=self.labels.device)
            return (self.labels.unsqueeze(-1) == classes).float()
        logits = logits.float()
        is_blank = ((logits - float(FLOOR)).abs() <= _FLOOR_ROUNDING).all(-1)
        has_target = self.valid & ~self.is_open & ~is_blank
        return (logits / temperature).softmax(-1) * has_target.unsqueeze(-1)


def _places(rows: Any, shape: torch.Size) -> Tensor:
    """Return where the `rows` of samples of that shape lie among all, counted row by row."""
    if isinstance(rows, str):
        raise TypeError(f"Samples are indexed by rows. For a tensor, write samples.{rows}.")
    if isinstance(rows, slice):
        rows = list(range(shape[0])[rows])  # Torch takes no negative step.
    device = rows.device if isinstance(rows, Tensor) else "cpu"
    places = torch.arange(shape.numel(), device=device).view(shape)[rows]
    if not places.dim():
        raise TypeError("Samples always have a dimension of rows. For one, write samples[[row]].")
    return places


def _flatten(samples: Samples) -> tuple[list[Any], Metadata]:
    return [samples.inputs, samples.labels, samples.sample_ids, samples.extras], samples.metadata


def _unflatten(tensors: Any, metadata: Metadata) -> Samples:
    inputs, labels, sample_ids, extras = tensors
    return Samples(inputs, labels, sample_ids, extras, metadata)


register_pytree_node(Samples, _flatten, _unflatten, serialized_type_name="episodic.Samples")


def _for_another_process(samples: Samples) -> tuple[Any, ...]:
    """Send small tensors as bytes. Sharing one's memory takes torch a third of a millisecond."""

    def sent(tensor: Tensor) -> Any:
        with suppress(TypeError, RuntimeError):  # On a device, or with gradients.
            if tensor.nbytes < SHARED_BYTES:
                return tensor.numpy()
        return tensor

    return _received, (_mapped(sent, _flatten(samples)[0]), samples.metadata)


def _received(values: list[Any], metadata: Metadata) -> Samples:
    return _unflatten(_mapped(torch.as_tensor, values), metadata)


def _mapped(change: Callable[[Any], Any], parts: list[Any]) -> list[Any]:
    # Not tree_map, which would take longer than the pickling.
    return [
        {name: change(value) for name, value in part.items()}
        if type(part) is dict
        else change(part)
        for part in parts
    ]


ForkingPickler.register(Samples, _for_another_process)
