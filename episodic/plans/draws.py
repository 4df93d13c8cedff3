"""Draw without replacement for many episodes at once, at a cost set by the number drawn."""

from typing import NamedTuple

import numpy as np

from episodic.errors import SamplingError
from episodic.rng import Ints, Words, below

# A shuffle sorts by 26 random bits. Ties are rare, and keep their order.
SHUFFLE_SPAN = 2**26
_DROPPED_BITS = np.array(64 - 26, np.uint64)


class Draw(NamedTuple):
    """What a plan returns: sample ids and their labels, cut into segments at `offsets`."""

    rows: Ints
    labels: Ints
    offsets: Ints


class Slots(NamedTuple):
    """A flat numbering of ragged counts. Slot `s` is number `rank[s]` of owner `owner[s]`.

    >>> Slots.of(np.array([2, 0, 3]))[2:]
    (array([0, 0, 2, 2, 2]), array([0, 1, 0, 1, 2]))
    """

    counts: Ints
    offsets: Ints
    owner: Ints
    rank: Ints

    @staticmethod
    def of(counts: Ints) -> "Slots":
        offsets = np.zeros(len(counts) + 1, np.int64)
        counts.cumsum(out=offsets[1:])
        owner = np.arange(len(counts)).repeat(counts)
        return Slots(counts, offsets, owner, np.arange(len(owner)) - offsets.take(owner))


class Lanes(NamedTuple):
    """What lets one flat sort do the work of many: it orders by lane, then value, then slot.

    A slot's sort key is `(value << bits) + tags[slot]`, whose low `bits` are the slot's number.
    """

    tags: Ints
    bits: int

    @staticmethod
    def of(lane: Ints, lanes: int, span: int) -> "Lanes":
        """Return the tags of slots in the given lanes, for values below `span`."""
        bits = len(lane).bit_length()
        if lanes * span << bits >= 2**63:
            raise SamplingError(
                f"Cannot draw {len(lane):,} samples in one go. Use smaller batches or episodes."
            )
        return Lanes(lane * (span << bits) + np.arange(len(lane)), bits)


def distinct(random: Words, position: Ints, stop: Ints, lanes: Lanes) -> Ints:
    """Return what the steps of a Fisher-Yates shuffle of 0, 1, 2... would draw, in each lane.

    A step swaps `position` with a random place from there up to `stop`, and draws what lands on
    `position`. It depends only on earlier steps, so a longer draw begins with the shorter.

    No array is shuffled. A step simply draws the place it hits, unless an earlier step hit that
    place too and left its own position's value there. One sort finds those cases.
    """
    tags, bits = lanes
    drawn = position + below(random, stop - position)
    hits = drawn << bits
    hits += tags
    hits.sort()
    places = hits >> bits
    again = (places[1:] == places[:-1]).nonzero()[0]
    if len(again):
        slot = (1 << bits) - 1
        steps, earlier = hits[1:][again] & slot, hits[again] & slot
        while len(steps):
            drawn[steps] = value = position[earlier]
            # That position may itself have been hit, before the earlier step moved its value.
            wanted = (value << bits) + tags[earlier]
            latest = hits[hits.searchsorted(wanted) - 1]
            was_hit = (latest < wanted) & (latest ^ wanted <= slot)
            steps, earlier = steps[was_hit], latest[was_hit] & slot
    return drawn


def shuffled(random: Words, lanes: Lanes) -> Ints:
    """Return the order that shuffles each lane's slots. The lanes must span `SHUFFLE_SPAN`."""
    keys = (random >> _DROPPED_BITS).view(np.int64)
    keys <<= lanes.bits
    keys += lanes.tags
    keys.sort()
    keys &= (1 << lanes.bits) - 1
    return keys


def weighted_distinct(random: Words, slots: Slots, first: Ints, stop: Ints, ends: Ints) -> Ints:
    """Return distinct items of each owner's `[first, stop)`, each in proportion to its weight.

    Item `i` covers `[ends[i], ends[i + 1])` of a line. Each round picks a point on what is left
    of the line, and steps over the stretches that are already taken.
    """
    drawn = np.empty(len(random), np.int64)
    owners, rounds = len(first), int(slots.counts.max(initial=0))
    # For each taken item: where it would begin with all taken stretches cut out, and its weight.
    gaps, weights = np.zeros((2, rounds, owners), np.int64)
    start, left = ends[first], ends[stop] - ends[first]
    for taken in range(rounds):
        live = np.flatnonzero(slots.counts > taken)
        at = slots.offsets[live] + taken
        point = start[live] + below(random[at], left[live])
        passed = gaps[:taken, live] <= point
        skipped = (weights[:taken, live] * passed).sum(0)
        drawn[at] = item = ends.searchsorted(point + skipped, side="right") - 1
        weight = ends[item + 1] - ends[item]
        gaps[:taken, live] -= weight * ~passed
        gaps[taken, live], weights[taken, live] = ends[item] - skipped, weight
        left[live] -= weight
    return drawn
