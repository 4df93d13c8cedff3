"""Protocols that change where the queries come from: unknown classes, or another language."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from episodic.errors import EpisodicError, whole_number
from episodic.protocols.base import Counts, Dice, Needs, Outsiders, Pairing, Protocol
from episodic.protocols.shapes import Ranges
from episodic.rng import Ints
from episodic.schema.names import name_of


@dataclass(frozen=True, kw_only=True)
class OpenSet(Protocol):
    """A fixed shape, plus queries from classes outside the episode. Those have the label -100.

    Attributes:
        open_ways: How many other classes the extra queries come from.
        open_queries: How many come from each. The default is `queries`.
        out_of_scope: A class that gives all the extra queries instead, and is never a way.
    """

    ways: int
    shots: int
    queries: int
    open_ways: int = 1
    open_queries: int | None = None
    out_of_scope: str | None = None

    def __post_init__(self) -> None:
        if self.open_queries is None:
            object.__setattr__(self, "open_queries", self.queries)
        for name in ("ways", "shots", "queries", "open_ways", "open_queries"):
            count = whole_number(name, getattr(self, name), least=0 if name == "shots" else 1)
            object.__setattr__(self, name, count)
        if self.out_of_scope is not None and self.open_ways != 1:
            raise EpisodicError("out_of_scope is the one open class. Leave out open_ways.")

    def outsiders(self) -> Outsiders:
        return Outsiders(self.open_ways, name_of(self.out_of_scope), self.open_queries or 0)

    def needs(self, classes: int) -> Needs:
        as_outsider = 0 if self.out_of_scope is not None else self.outsiders().queries
        return Needs(self.ways + self.open_ways, self.shots, max(self.queries, as_outsider))

    def draw_ways(self, classes: Ints, dice: Dice) -> Counts:
        return self.ways + self.open_ways

    def draw_samples(self, sizes: Ints, dice: Dice) -> tuple[Counts, Counts]:
        is_inside = np.arange(sizes.shape[1]) < self.ways
        queries = np.where(is_inside, self.queries, self.outsiders().queries)
        return np.where(is_inside, self.shots, 0), queries


@dataclass(frozen=True, kw_only=True)
class CrossLingual(Ranges):
    """Support in one language and queries in another, for the same teacher and classes.

    Translations stay on one side if they share an `id` or a `group`.

    Attributes:
        support_language: One language or several. The default is any.
        query_language: The same. Every pair of two different languages is equally likely.
    """

    support_language: str | Sequence[str] | None = None
    query_language: str | Sequence[str] | None = None

    def pairing(self) -> Pairing:
        return Pairing(
            across_languages=True,
            support_languages=_as_list(self.support_language),
            query_languages=_as_list(self.query_language),
        )


def _as_list(names: str | Sequence[str] | None) -> list[str] | None:
    if names is None:
        return None
    return [names] if isinstance(names, str) else list(names)
