"""The protocols of published benchmarks, in integer arithmetic so that every platform agrees."""

from dataclasses import dataclass
from decimal import Context, Decimal
from functools import cache
from typing import ClassVar

import numpy as np

from episodic.errors import whole_number
from episodic.protocols.base import ALL, Counts, Dice, Needs, Pairing, Protocol
from episodic.rng import Ints

# A real number from 0 to 1 is thrown as an integer below this.
ONE = 2**30


def _check_counts(protocol: Protocol, **least: int) -> None:
    for name, lowest in least.items():
        count = whole_number(name, getattr(protocol, name), least=lowest)
        object.__setattr__(protocol, name, count)


def _smallest(sizes: Ints) -> Ints:
    return np.where(sizes > 0, sizes, ALL).min(1, keepdims=True)


@dataclass(frozen=True, kw_only=True)
class ShotBudget(Protocol):
    """About 16 support samples, however many classes the task has."""

    queries: int

    def __post_init__(self) -> None:
        _check_counts(self, queries=0)

    def needs(self, classes: int) -> Needs:
        return Needs(2, int(_BUDGET_SHOTS[1, min(max(classes, 2), 7)]), self.queries)

    def draw_ways(self, classes: Ints, dice: Dice) -> Counts:
        return dice.integers(np.minimum(classes, 7), np.minimum(classes, 19))

    def draw_samples(self, sizes: Ints, dice: Dice) -> tuple[Counts, Counts]:
        low, high = _BUDGET_SHOTS[:, np.count_nonzero(sizes, axis=1, keepdims=True)]
        return dice.integers(low, high), self.queries


# The fewest and the most shots, by the number of ways.
_BUDGET_SHOTS = np.array(
    [
        [0, 0, 8, 4, 4, 3, 2, 2, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1],
        [0, 0, 8, 6, 5, 4, 3, 2, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1],
    ]
)


@dataclass(frozen=True, kw_only=True)
class MetaDataset(Protocol):
    """5 to 50 ways, and up to 500 support samples shared unevenly (Triantafillou et al., 2020)."""

    episodes: ClassVar[int] = 600

    def needs(self, classes: int) -> Needs:
        return Needs(5, 1, 1)

    def draw_ways(self, classes: Ints, dice: Dice) -> Counts:
        return dice.integers(5, np.minimum(classes, 50))

    def draw_samples(self, sizes: Ints, dice: Dice) -> tuple[Counts, Counts]:
        drawn, queries = sizes > 0, np.minimum(_smallest(sizes) // 2, 10)
        spare = sizes - queries
        wanted = (dice.integers(0, ONE - 1) * np.minimum(spare, 100) // ONE + 1) * drawn
        total = np.minimum(wanted.sum(1, keepdims=True), 500)
        noise = _from_half_to_double()
        weights = sizes * noise[dice.integers(0, len(noise) - 1, sizes.shape[1])]
        shared = total - drawn.sum(1, keepdims=True)
        return np.minimum(weights * shared // weights.sum(1, keepdims=True) + 1, spare), queries


@cache
def _from_half_to_double(steps: int = 1024) -> Ints:
    """Return exp(a), scaled to integers, for evenly spaced a between ln 1/2 and ln 2."""
    exact = Context(prec=12)
    powers = (exact.power(2, Decimal((2 * step + 1) / steps + 17)) for step in range(steps))
    return np.array([int(power) for power in powers])


@dataclass(frozen=True, kw_only=True)
class Flex(Protocol):
    """5 ways or more, with 1 to 5 shots that differ between classes (Bragg et al., 2021).

    Attributes:
        all_classes: For a task with a fixed set of labels. One with under 5 gets all in any case.
        zero_shot: No support: the label texts, `episode.classes`, are all there is to go by.
            No samples are held back for it, so the smallest class is asked whole, up to 110.
    """

    all_classes: bool = False
    zero_shot: bool = False
    episodes: ClassVar[int] = 90
    interval: ClassVar[str] = "bootstrap"

    def __post_init__(self) -> None:
        if self.zero_shot:
            # Fingerprints digest vars(self). This refuses loader states of the first revision,
            # whose zero-shot episodes had half the queries.
            object.__setattr__(self, "revision", 2)

    def needs(self, classes: int) -> Needs:
        return Needs(2, 0 if self.zero_shot else 1, 1)

    def draw_ways(self, classes: Ints, dice: Dice) -> Counts:
        return ALL if self.all_classes else dice.integers(np.minimum(classes, 5), classes)

    def draw_samples(self, sizes: Ints, dice: Dice) -> tuple[Counts, Counts]:
        if self.zero_shot:
            return 0, np.minimum(_smallest(sizes), 110)
        queries = np.clip(_smallest(sizes) // 2, 1, 110)
        return dice.integers(1, np.clip(sizes - queries, 1, 5), sizes.shape[1]), queries


@dataclass(frozen=True, kw_only=True)
class Leopard(Protocol):
    """All classes, with the whole of another split as queries (Bansal et al., 2020).

    The paper uses 4, 8 and 16 `shots`.
    """

    shots: int
    query_split: str = "test"
    episodes: ClassVar[int] = 10

    def __post_init__(self) -> None:
        _check_counts(self, shots=1)

    def needs(self, classes: int) -> Needs:
        return Needs(2, self.shots, 1)

    def draw_ways(self, classes: Ints, dice: Dice) -> Counts:
        return ALL

    def draw_samples(self, sizes: Ints, dice: Dice) -> tuple[Counts, Counts]:
        return self.shots, ALL

    def pairing(self) -> Pairing:
        return Pairing(query_split=self.query_split)


@dataclass(frozen=True, kw_only=True)
class Imbalanced(Protocol):
    """Queries in class proportions drawn from a Dirichlet distribution (Veilleux et al., 2021).

    What a class is too small to give goes to the classes that have some left.

    Attributes:
        total_queries: The queries of all classes together.
        concentration: The distribution's parameter, a whole number. More is closer to balanced.
    """

    ways: int = 5
    shots: int
    total_queries: int = 75
    concentration: int = 2

    def __post_init__(self) -> None:
        _check_counts(self, ways=1, shots=0, total_queries=1, concentration=1)

    def needs(self, classes: int) -> Needs:
        return Needs(self.ways, self.shots, -(-self.total_queries // self.ways))

    def draw_ways(self, classes: Ints, dice: Dice) -> Counts:
        return self.ways

    def draw_samples(self, sizes: Ints, dice: Dice) -> tuple[Counts, Counts]:
        # The gaps between every c-th of some sorted uniform numbers are Dirichlet(c).
        points = np.sort(dice.integers(0, ONE, self.ways * self.concentration - 1), axis=1)
        cuts = points[:, self.concentration - 1 :: self.concentration]
        counts, rest = np.divmod(np.diff(cuts, prepend=0, append=ONE) * self.total_queries, ONE)
        missing = self.total_queries - counts.sum(1, keepdims=True)
        counts += (-rest).argsort(1, kind="stable").argsort(1) < missing

        room = sizes - self.shots
        counts = np.minimum(counts, room)
        left, missing = room - counts, self.total_queries - counts.sum(1, keepdims=True)
        return self.shots, counts + np.clip(missing - (left.cumsum(1) - left), 0, left)
