"""`Transformed`: a source whose batches go through transforms."""

from functools import cached_property
from typing import Any

import numpy as np

from episodic import rng
from episodic.names import UNSPLIT, is_held_out
from episodic.sources.contract import Source
from episodic.tensors.transforms import (
    Transform,
    Transforms,
    listed_transforms,
    transform_name,
    transformed,
)


class Transformed:
    """A source with transforms, each seeded by the epoch and index of the item it gets.

    Args:
        source: The items.
        transform: One transform, or a list of them.
        augment: Whether random transforms run. By default they do only on the split `train`,
            or on a corpus without splits.
    """

    def __init__(
        self, source: Source[Any], transform: Transforms, augment: bool | None = None
    ) -> None:
        self.steps: list[Transform] = listed_transforms(transform)
        if isinstance(source, Transformed):
            augment = source.augment if augment is None else augment
            self.steps = source.steps + self.steps
            source = source.source
        self.source: Source[Any] = source
        is_training = not is_held_out(getattr(source, "split", UNSPLIT))
        self.augment: bool = is_training if augment is None else augment

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "source":
            raise AttributeError(name)
        return getattr(self.source, name)

    def __len__(self) -> int:
        return len(self.source)  # type: ignore[arg-type]

    def __repr__(self) -> str:
        return f"<{repr(self.source)[1:-1]}, through {', '.join(map(transform_name, self.steps))}>"

    @cached_property
    def fingerprint(self) -> str:
        names = list(map(transform_name, self.steps))
        return rng.digest("transformed", self._stream, names, self.augment)

    @cached_property
    def _stream(self) -> rng.Words:
        return rng.key("transformed", self.source.fingerprint, getattr(self.source, "seed", 0))

    def fetch(self, indices: range, epoch: int, step: range, stack: bool) -> Any:
        return self.finish(self.source.fetch(indices, epoch, step, stack), indices, epoch)

    def finish(self, batch: Any, indices: range, epoch: int) -> Any:
        """Transform what the source gave for `indices`, wherever its tensors are by now."""
        # A batch past the end may still have filler rows.
        places = np.array(indices if indices or self.source.stackable else [-1], np.int64)
        items = rng.words(rng.words(self._stream, np.array([epoch])), places)
        return transformed(batch, self.steps, items, self.augment)
