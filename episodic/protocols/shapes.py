"""The plain protocols: a fixed shape, or ranges."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from episodic.errors import EpisodicError, whole_number
from episodic.protocols.base import ALL, Counts, Dice, Needs, Protocol, Span
from episodic.rng import Ints


@dataclass(frozen=True, kw_only=True)
class Ranges(Protocol):
    """Ways, shots and queries that are each a number, or a range drawn once per episode.

    A range `(low, high)` includes both ends. `ways` is clipped to the classes of the task, and
    may be `"all"`. `queries="all"` takes the rest of each class.
    """

    ways: Span | Literal["all"]
    shots: Span
    queries: Span | Literal["all"]

    def __post_init__(self) -> None:
        for name, least in (("ways", 1), ("shots", 0), ("queries", 0)):
            object.__setattr__(self, name, _checked(name, getattr(self, name), least))
        if self.shots == self.queries == 0:
            raise EpisodicError("An episode needs samples: make shots or queries at least 1.")

    def needs(self, classes: int) -> Needs:
        return Needs(
            ways=2 if self.ways == "all" else _ends(self.ways)[0],
            shots=_ends(self.shots)[1],
            queries=1 if self.queries == "all" else _ends(self.queries)[1],
        )

    def draw_ways(self, classes: Ints, dice: Dice) -> Counts:
        if isinstance(self.ways, tuple):
            return dice.integers(self.ways[0], np.minimum(self.ways[1], classes))
        return _drawn(self.ways, dice)

    def draw_samples(self, sizes: Ints, dice: Dice) -> tuple[Counts, Counts]:
        return _drawn(self.shots, dice), _drawn(self.queries, dice)


@dataclass(frozen=True, kw_only=True)
class Fixed(Ranges):
    """N ways, K shots and Q queries in every episode."""

    ways: int | Literal["all"]
    shots: int
    queries: int | Literal["all"]


def _checked(name: str, value: object, least: int) -> Span | Literal["all"]:
    if isinstance(value, str) and value == "all" and name != "shots":
        return "all"
    if isinstance(value, range) and value and value.step == 1:
        value = value[0], value[-1]
    if isinstance(value, tuple | list) and len(value) == 2:
        low = whole_number(f"The low end of {name}", value[0], least=least)
        high = whole_number(f"The high end of {name}", value[1], least=low)
        return (low, high) if low < high else low
    if isinstance(value, str | tuple | list | range):
        also = "" if name == "shots" else ', or "all"'
        raise EpisodicError(f"{name} must be a number or a range (low, high){also}, not {value!r}.")
    return whole_number(name, value, least=least)


def _ends(span: Span) -> tuple[int, int]:
    return span if isinstance(span, tuple) else (span, span)


def _drawn(span: Span | Literal["all"], dice: Dice) -> Counts:
    if isinstance(span, tuple):
        return dice.integers(*span)
    return ALL if span == "all" else span
