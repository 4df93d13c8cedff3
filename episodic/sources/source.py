"""`Source`: the base class of everything that a `Loader` serves."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, ClassVar, Generic, Self, TypeVar

from episodic import rng
from episodic.corpus.corpus import Corpus
from episodic.schema.names import UNSPLIT
from episodic.tensors.transforms import Transform, Transforms, stable_name

Item = TypeVar("Item")


class Source(ABC, Generic[Item]):
    """A sequence of items, each a pure function of its epoch and its index.

    Attributes:
        stackable: Whether several items can make a batch. If not, each is a batch already.
        split: The split that it serves.
        is_training: Whether random transforms run on it, or None if nothing says.
        seed: Joins the fingerprint in seeding its transforms.
        drop_last: Whether a last step that cannot fill all ranks is left out.
        pad_last: Whether a last batch is filled up with filler rows.
        transforms: The transforms that `finish` runs.
        in_fingerprint: The arguments of the constructor that `fingerprint` covers. Every other
            one is part of `settings_digest` without being listed, so none can be forgotten.
    """

    stackable = False
    split = UNSPLIT
    is_training: bool | None = True
    seed = 0
    drop_last = False
    pad_last = False
    transforms: tuple[Transform, ...] = ()
    in_fingerprint: ClassVar[tuple[str, ...]] = ()

    _arguments: dict[str, Any]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        source = super().__new__(cls)
        signature = inspect.signature(cls.__init__)
        with suppress(TypeError):  # For a wrong call, __init__ gives the better message.
            _, *given = signature.bind_partial(source, *args, **kwargs).arguments.items()
            # Defaults are left out, so that adding an argument does not outdate saved states.
            source._arguments = {
                name: value
                for name, value in given
                if name not in cls.in_fingerprint
                and not _is_default(value, signature.parameters[name])
            }
        return source

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """A digest of the samples and how they are drawn. Transforms are seeded by it."""

    @abstractmethod
    def count_of(self, epoch: int) -> int | None:
        """Return how many items an epoch has, or None if it is endless. Epochs count from 0."""

    @abstractmethod
    def fetch(self, indices: range, epoch: int, step: range, stack: bool) -> Item:
        """Return the items at `indices`, which may be none.

        Args:
            indices: This rank's part of `step`.
            epoch: The number of the pass.
            step: The indices that all ranks take together.
            stack: Whether to stack the items. If not, there is at most one.
        """

    @property
    def untransformed(self) -> "Source[Item]":
        """This source without its `transforms`.

        A `Loader` fetches from that, moves each item to its device, and calls `finish` there.
        """
        return self

    def finish(self, item: Item, indices: range, epoch: int) -> Item:
        """Run `transforms` on the item that `untransformed` gave for `indices`."""
        return item

    @property
    def augment(self) -> bool | None:
        """Whether random transforms run, or None if nothing says."""
        return self.is_training

    def transformed(self, transform: Transforms, augment: bool | None = None) -> "Source[Item]":
        """Return this source with further transforms. `augment` is as for `Loader`."""
        from episodic.sources.transformed import Transformed  # It is a subclass of this class.

        return Transformed(self, transform, augment)

    def for_ranks(self, world_size: int) -> "Source[Item]":
        """Return the source to use with so many ranks.

        That is another one only if a batch continues the one before, as streams and windows do.
        """
        return self

    @cached_property
    def settings_digest(self) -> str:
        """A digest of whatever else changes the items: the other settings, and the targets."""
        return rng.digest(_described(self._arguments))

    def order_digest(self, epoch: int) -> str | None:
        """Return a digest of an epoch's samples, if a function of the user's chooses them."""
        return None


def _is_default(value: object, parameter: inspect.Parameter) -> bool:
    return type(value) is type(parameter.default) and value == parameter.default


def _described(value: object) -> object:
    """Return an argument as something that is the same in every process."""
    if isinstance(value, Source):
        return value.settings_digest
    if isinstance(value, Corpus):
        return value.view.targets_digest
    if isinstance(value, Mapping):
        return {str(name): _described(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_described(item) for item in value]
    return stable_name(value.tolist() if hasattr(value, "tolist") else value)
