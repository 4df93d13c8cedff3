"""Protocols decide the shape of each episode. The one episode plan does the drawing."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from episodic import rng
from episodic.errors import EpisodicError, whole_number
from episodic.rng import Ints, Words

__all__ = ["ALL", "Dice", "Fixed", "Needs", "Protocol", "Ranges"]

# As a count: as many as there are.
ALL = 2**40

# One number for all, or an array with a row per episode and perhaps a column per class.
Counts = int | Ints
Span = int | tuple[int, int]


class Needs(NamedTuple):
    """The fewest classes a task must have, and the fewest samples each must be able to give."""

    ways: int
    shots: int
    queries: int


class Dice:
    """The random numbers of some episodes. Every throw is independent of the others."""

    def __init__(self, keys: Words) -> None:
        self._keys = keys
        self._throws = 0

    def integers(self, low: Counts, high: Counts, columns: int = 1) -> Ints:
        """Return `[episodes, columns]` integers, uniform from `low` to `high` inclusive."""
        return low + rng.below(self._words(columns), np.asarray(high - low + 1, np.int64))

    def _words(self, columns: int) -> Words:
        # The plan uses an episode's positive counters, so the throws take the negative ones.
        self._throws += 1
        streams = rng.words(self._keys, np.array([-self._throws]))
        return rng.words(streams[:, None], np.arange(columns))


class Protocol(ABC):
    """A rule for the shapes of episodes. Subclasses are frozen dataclasses.

    Both draws handle many episodes at once. A count beyond what there is gets what there is.
    """

    @abstractmethod
    def needs(self, classes: int) -> Needs:
        """Return what a task with this many `classes` needs, to be drawn at all."""

    @abstractmethod
    def draw_ways(self, classes: Ints, dice: Dice) -> Counts:
        """Return the number of ways, given how many classes each task has: `[episodes, 1]`."""

    @abstractmethod
    def draw_samples(self, sizes: Ints, dice: Dice) -> tuple[Counts, Counts]:
        """Return the shots and queries of each class, given their sizes: `[episodes, ways]`.

        Episodes with fewer ways than the widest have size 0 in the columns left over.
        """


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
    return dice.integers(*span) if isinstance(span, tuple) else ALL if span == "all" else span
