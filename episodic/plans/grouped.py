"""Draw rows so that no group is on both sides of an episode.

A random run of candidates is drawn from each class, and each side takes the first that it is
allowed. With many groups, the support is drawn freely and its groups are barred from the queries.
With few, that would bar nearly everything, so a coin toss assigns each group to a side first. An
episode with too few rows on a side is drawn again. The last attempt uses the fixed division from
`sides`, which is known to be large enough.
"""

from typing import NamedTuple

import numpy as np

from episodic import rng
from episodic.columns import Array
from episodic.plans.candidates import QUERY, SUPPORT, Candidates
from episodic.plans.draws import Lanes, Slots, distinct
from episodic.plans.sides import Groups
from episodic.rng import Ints, Words

ATTEMPTS = 24
# After this many failures, coins are tossed however many groups there are.
FREE_ATTEMPTS = 6
# Groups are few if a task has at most this many for each support row of the episode.
FEW_PER_SHOT = 2


class Request(NamedTuple):
    """For each way: its episode, its class, its random key and the counts wanted."""

    episode: Ints
    place: Ints
    keys: Words
    shots: Ints
    queries: Ints


def draw_grouped(
    candidates: Candidates, groups: Groups, request: Request, keys: Words
) -> tuple[Ints, Ints, Ints]:
    """Return the places of all queries and then all support, and each way's shots and queries."""
    episodes, sides = len(keys), [QUERY, SUPPORT] if candidates.pooled else [SUPPORT]
    support_rows = np.bincount(request.episode, request.shots, episodes)[request.episode]
    few = groups.in_task[request.place] <= FEW_PER_SHOT * support_rows
    pending = np.arange(len(request.episode))
    found: list[tuple[Ints, Ints]] = []
    for attempt in range(ATTEMPTS + 1):
        episode, place, way_keys, shots, queries = Request._make(part[pending] for part in request)
        tossed = few[pending] | (attempt >= FREE_ATTEMPTS)
        # One run of candidates for each way, or one for each of its sides if they lie apart.
        start, stop = (
            bounds.take(place, 1)[sides].ravel() for bounds in (candidates.starts, candidates.stops)
        )
        reach = stop - start
        if attempt < ATTEMPTS:
            wanted = np.stack([queries, shots]) if candidates.pooled else (shots + queries)[None]
            spare = np.where(tossed, 3 * wanted + 6, wanted + wanted // 4 + 2)
            reach = np.minimum(reach, spare.ravel() << attempt // 3)
        slots = Slots.of(reach)
        run = slots.owner
        way = np.tile(np.arange(len(place)), len(sides))[run]
        salt = rng.key("groups", attempt)
        run_keys = rng.words(rng.words(salt, way_keys), np.array(sides)[:, None]).ravel()
        lanes = Lanes.of(episode[way], episodes, len(candidates.rows))
        offered = distinct(
            rng.words(run_keys[run], slots.rank), start[run] + slots.rank, stop[run], lanes
        )

        may_support = offered >= candidates.starts[SUPPORT, place][way]
        if attempt == ATTEMPTS:
            barred = groups.in_support[offered]
            may_support &= barred
        else:
            tags = rng.words(rng.words(salt, keys)[episode[way]], groups.of_row[offered])
            heads, by_coin = tags & np.uint64(1) == 1, tossed[way]
            may_support &= np.where(by_coin, heads, slots.rank < shots[way])
            barred = np.where(by_coin, heads, _among(tags, tags[may_support & ~by_coin]))
        may_query = ~barred & (offered < candidates.stops[QUERY, place][way])
        is_support, got_shots = _first(may_support, slots, shots)
        is_query, got_queries = _first(may_query, slots, queries)

        short = got_shots < np.minimum(shots, candidates.needs[SUPPORT, place])
        short |= got_queries < np.minimum(queries, candidates.needs[QUERY, place])
        # Fewer than requested will do only if the class has no more to offer.
        has_more = (reach < stop - start).reshape(len(sides), -1).any(0)
        short |= has_more & ((got_shots < shots) | (got_queries < queries))
        failed = np.bincount(episode, short, episodes)[episode] > 0
        for taken, offset in ((is_query, 0), (is_support, len(request.episode))):
            taken &= ~failed[way]
            found.append((pending[way[taken]] + offset, offered[taken]))
        pending = pending[failed]
        if not len(pending):
            break

    stretches, places = (np.concatenate(values) for values in zip(*found, strict=True))
    queries, shots = np.bincount(stretches, minlength=2 * len(request.episode)).reshape(2, -1)
    return places[stretches.argsort(kind="stable")], shots, queries


def _among(tags: Words, others: Words) -> Array:
    """Like `np.isin`, but several times as fast, because the tags are random numbers already."""
    buckets = np.uint64(64 * len(others) | 1)
    marked = np.zeros(buckets, bool)
    marked[(others % buckets).view(np.int64)] = True
    suspects = np.flatnonzero(marked[(tags % buckets).view(np.int64)])
    found = np.zeros(len(tags), bool)
    ordered = np.r_[np.sort(others), np.uint64(0)]
    found[suspects] = ordered[ordered[:-1].searchsorted(tags[suspects])] == tags[suspects]
    return found


def _first(allowed: Array, slots: Slots, counts: Ints) -> tuple[Array, Ints]:
    """Mark the first `counts` allowed slots of each way's runs, and say how many each way has."""
    running = np.r_[0, allowed.cumsum()]
    before = running[slots.offsets]
    limits = (before[:-1].reshape(-1, len(counts)) + counts).ravel()
    got = np.diff(before).reshape(-1, len(counts)).sum(0)
    return allowed & (running[1:] <= limits[slots.owner]), np.minimum(got, counts)
