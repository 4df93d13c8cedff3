"""Lay out the rows of some episodes before anything is drawn. Only their shapes matter here."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from episodic.plans.draws import SHUFFLE_SPAN, Lanes, Slots
from episodic.rng import Ints


class Ways(NamedTuple):
    """The ways of some episodes, and their lanes for a draw among all classes."""

    slots: Slots
    lanes: Lanes

    @staticmethod
    def of(counts: Ints, classes: int) -> "Ways":
        slots = Slots.of(counts)
        return Ways(slots, Lanes.of(slots.owner, len(counts), classes))


class RowLayout(NamedTuple):
    """The rows of some episodes: all their queries, then all their support, class by class.

    Queries are drawn first, so that more shots only lengthen each shuffle and change no query.

    Attributes:
        way: The way that each row belongs to, counted across the episodes.
        stretch: Its place in a flattened `[2, ways]` table of query and support bounds.
        step: Which step of that stretch's shuffle draws it.
        counter: Which of its way's random words it takes.
        labels: Its label.
        offsets: Where each episode's queries begin, then each one's support, then the end.
        lanes: The lanes for drawing the rows.
        query_lanes: The lanes for shuffling the queries.
    """

    way: Ints
    stretch: Ints
    step: Ints
    counter: Ints
    labels: Ints
    offsets: Ints
    lanes: Lanes
    query_lanes: Lanes

    @staticmethod
    def of(ways: Slots, shots: Ints, queries: Ints, pooled: bool, rows: int) -> "RowLayout":
        """Return the layout for `shots` and `queries` of each way, out of so many `rows`."""
        layout, count = Slots.of(np.concatenate([queries, shots])), len(shots)
        asked = layout.offsets[count]
        way, step, counter = layout.owner.copy(), layout.rank.copy(), 2 * layout.rank
        way[asked:] -= count
        counter[asked:] += 1
        if not pooled:
            step[asked:] += queries.take(way[asked:])
        episode, episodes = ways.owner.take(way), len(ways.counts)
        return RowLayout(
            way=way,
            stretch=layout.owner,
            step=step,
            counter=counter,
            labels=ways.rank.take(way),
            offsets=layout.offsets[np.concatenate([ways.offsets[:-1], ways.offsets + count])],
            lanes=Lanes.of(episode, episodes, rows),
            query_lanes=Lanes.of(episode[:asked], episodes, SHUFFLE_SPAN),
        )


# Episodes of one shape have the same layout every time.
@lru_cache(maxsize=16)
def even_ways(episodes: int, ways: int, classes: int) -> Ways:
    return Ways.of(np.full(episodes, ways), classes)


@lru_cache(maxsize=16)
def even_layout(
    episodes: int, ways: int, shots: int, queries: int, pooled: bool, rows: int
) -> RowLayout:
    each = np.ones(episodes * ways, np.int64)
    return RowLayout.of(
        Slots.of(np.full(episodes, ways)), shots * each, queries * each, pooled, rows
    )
