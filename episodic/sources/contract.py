"""What `Loader` needs of a source."""

from typing import Protocol, TypeVar

Item = TypeVar("Item", covariant=True)


class Source(Protocol[Item]):
    """A sequence of items, each a pure function of its epoch and index.

    One that is for evaluation has `is_training = False`, and is not augmented.
    """

    @property
    def stackable(self) -> bool:
        """Whether several items can make a batch. If not, each is a batch already."""

    @property
    def count(self) -> int | None:
        """How many items an epoch has, or None if it is endless."""

    @property
    def fingerprint(self) -> str:
        """Differs whenever the items could."""

    def fetch(self, indices: range, epoch: int, step: range, stack: bool) -> Item:
        """Return the items at `indices`, which may be none.

        Args:
            indices: This rank's part of `step`.
            epoch: The number of the pass, from 0.
            step: The indices that all ranks take together.
            stack: Whether to stack the items. If not, there is at most one.
        """
