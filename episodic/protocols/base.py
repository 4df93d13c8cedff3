"""The base class of protocols, and their source of random numbers."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from episodic import rng
from episodic.errors import EpisodicError
from episodic.rng import Ints, Words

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


class Pairing(NamedTuple):
    """Support and queries from two splits or languages that have the same classes.

    Attributes:
        query_split: The split of the queries, if it is not the support's.
        across_languages: Whether they come from different languages of one teacher.
        support_languages: The languages allowed for the support. None allows all.
        query_languages: The same for the queries.
    """

    query_split: str | None = None
    across_languages: bool = False
    support_languages: list[str] | None = None
    query_languages: list[str] | None = None


class Outsiders(NamedTuple):
    """The open-set classes of an episode, which give queries without a label.

    Attributes:
        ways: How many of the drawn classes, counted from the last, are open-set ones.
        label: The class that is always the open-set one, if any.
        queries: How many queries each gives.
    """

    ways: int = 0
    label: str | None = None
    queries: int = 0


class Dice:
    """The random numbers of some episodes. Every throw is independent of the others."""

    def __init__(self, keys: Words) -> None:
        self._keys = keys
        self._throws = 0

    def integers(self, low: Counts, high: Counts, columns: int = 1) -> Ints:
        """Return `[episodes, columns]` integers, uniform from `low` to `high` inclusive."""
        choices = np.asarray(high - low + 1, np.int64)
        if choices.min() < 1:
            raise EpisodicError("dice.integers needs low <= high, also past an episode's last way.")
        return low + rng.below(self._words(columns), choices)

    def _words(self, columns: int) -> Words:
        # The plan uses an episode's positive counters, so the throws take the negative ones.
        self._throws += 1
        streams = rng.words(self._keys, np.array([-self._throws]))
        return rng.words(streams[:, None], np.arange(columns))


class Protocol(ABC):
    """A rule for the shapes of episodes. Subclasses are frozen dataclasses.

    Both draws handle many episodes at once. A count beyond what there is gets what there is.

    Attributes:
        episodes: How many episodes the rule is scored on, if it says.
        interval: The kind of interval that its scores are published with.
    """

    episodes: ClassVar[int | None] = None
    interval: ClassVar[str] = "t"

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

    def pairing(self) -> Pairing | None:
        """Return where support and queries come from, if not from one task of one split."""
        return None

    def outsiders(self) -> Outsiders:
        """Return which of an episode's ways get no label."""
        return Outsiders()
