"""Draw rows so that no group is on both sides of an episode.

Each class offers a random run of candidates, and each side takes the first ones it may. With
many groups, the support is drawn freely and bars its groups from the queries. With few, that
would bar nearly everything, so a coin gives each group its side first. An episode with a side
too small is drawn again, and in the end falls back on a division known to be large enough.
"""

from typing import NamedTuple

import numpy as np

from episodic import rng
from episodic.columns import Array
from episodic.plans.draws import Lanes, Slots, distinct
from episodic.plans.sides import Groups
from episodic.plans.table import QUERY, SUPPORT, Table
from episodic.rng import Ints, Words

ATTEMPTS = 24
# After this many failures, coins are tossed however many groups there are.
FREE_ATTEMPTS = 6
# Groups are few if a task has at most this many for each support row of the episode.
FEW_PER_SHOT = 2


class Wish(NamedTuple):
    """For each way: its episode, its class in the table, its random key and the counts wanted."""

    episode: Ints
    place: Ints
    keys: Words
    shots: Ints
    queries: Ints


def draw_grouped(
    table: Table, groups: Groups, wish: Wish, keys: Words, tasks: Ints
) -> tuple[Ints, Ints, Ints]:
    """Return the places of all queries and then all support, and each way's shots and queries."""
    episodes = len(keys)
    few = groups.per_task[tasks] <= FEW_PER_SHOT * np.bincount(wish.episode, wish.shots, episodes)
    pending = np.arange(len(wish.episode))
    found: list[tuple[Ints, Ints]] = []
    for attempt in range(ATTEMPTS + 1):
        episode, place, way_keys, shots, queries = Wish._make(part[pending] for part in wish)
        start, stop = table.starts[SUPPORT, place], table.stops[SUPPORT, place]
        reach = stop - start
        if attempt < ATTEMPTS:
            reach = np.minimum(reach, (shots + queries + 2) * (3 << attempt // 6))
        slots = Slots.of(reach)
        way = slots.owner
        salt = rng.key("groups", attempt)
        random = rng.words(rng.words(salt, way_keys)[way], slots.rank)
        lanes = Lanes.of(episode[way], episodes, len(table.rows))
        candidates = distinct(random, start[way] + slots.rank, stop[way], lanes)

        if attempt == ATTEMPTS:
            may_support = groups.in_support[candidates]
            barred = may_support
        else:
            tags = rng.words(rng.words(salt, keys)[episode[way]], groups.of_row[candidates])
            tossed = few[episode[way]] | (attempt >= FREE_ATTEMPTS)
            may_support = np.where(tossed, tags & np.uint64(1) == 1, slots.rank < shots[way])
            barred = np.isin(tags, tags[may_support])
        may_query = ~barred & (candidates < table.stops[QUERY, place][way])
        is_support, got_shots = _first(may_support, slots, shots)
        is_query, got_queries = _first(may_query, slots, queries)

        short = got_shots < np.minimum(shots, table.needs[SUPPORT, place])
        short |= got_queries < np.minimum(queries, table.needs[QUERY, place])
        failed = np.bincount(episode, short, episodes)[episode] > 0
        for taken, offset in ((is_query, 0), (is_support, len(wish.episode))):
            taken &= ~failed[way]
            found.append((pending[way[taken]] + offset, candidates[taken]))
        pending = pending[failed]
        if not len(pending):
            break

    stretches, places = (np.concatenate(values) for values in zip(*found, strict=True))
    queries, shots = np.bincount(stretches, minlength=2 * len(wish.episode)).reshape(2, -1)
    return places[stretches.argsort(kind="stable")], shots, queries


def _first(allowed: Array, slots: Slots, counts: Ints) -> tuple[Array, Ints]:
    """Mark each owner's first `counts` allowed slots, and say how many it has."""
    running = np.r_[0, allowed.cumsum()]
    before = running[slots.offsets]
    taken = allowed & (running[1:] <= (before[:-1] + counts)[slots.owner])
    return taken, np.minimum(np.diff(before), counts)
