"""Plan many items at once while they are asked for in even strides: NumPy is fast in bulk."""

from collections.abc import Callable
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from episodic.rng import Ints

# A block this size still fits the processor's cache, and makes NumPy's cost per call negligible.
BLOCK_ROWS = 16_384
GROWTH = 8


def row_weight(logits: int) -> int:
    """Return how many plain rows a row with so many teacher's logits counts as."""
    return 1 + logits // 8


class Planned(Protocol):
    @property
    def rows(self) -> int: ...


Plan = TypeVar("Plan", bound=Planned)


class _Block(NamedTuple):
    start: int
    stride: int
    length: int
    requests: int
    plan: object


class ReadAhead(Generic[Plan]):
    """Keeps the last block of plans. This affects only speed, never the items.

    Blocks grow while requests keep one stride, such as every eighth batch for one of eight ranks.
    Any other request is planned alone, so random access wastes no work.
    """

    def __init__(self) -> None:
        self._block = _Block(0, 1, 0, 0, None)

    def find(self, start: int, length: int, make: Callable[[Ints], Plan]) -> tuple[Plan, int]:
        """Return a plan that holds `length` items from `start`, and their place in it."""
        first, stride, held_length, requests, held = self._block
        request, off_stride = divmod(start - first, stride)
        keeps_stride = length == held_length and not off_stride
        plan: Plan = held  # type: ignore[assignment]
        if keeps_stride and 0 <= request < requests:
            return plan, request * length
        if keeps_stride and request == requests:
            requests = min(GROWTH * requests, BLOCK_ROWS * requests // (plan.rows + 1) + 1)
        else:
            requests, stride = 1, min(max(start - first, length), 2**31)
        indices = np.arange(start, start + length)
        if requests > 1:
            indices = (stride * np.arange(requests)[:, None] + indices).ravel()
        plan = make(indices)
        self._block = _Block(start, stride, length, requests, plan)
        return plan, 0
