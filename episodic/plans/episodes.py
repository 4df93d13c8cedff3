"""The one episode plan: from indices to the tasks, classes and rows of their episodes.

Episode `i` takes its key from the stream and `i`, each of its ways takes a key from that, and
each row takes a word from its way's. So an episode is the same whichever are drawn with it.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from episodic import rng
from episodic.columns import IGNORED
from episodic.errors import EpisodicError
from episodic.plans.candidates import QUERY, SUPPORT, Candidates
from episodic.plans.draws import (
    SHUFFLE_SPAN,
    Draw,
    Lanes,
    Slots,
    distinct,
    shuffled,
    weighted_distinct,
)
from episodic.plans.grouped import Request, draw_grouped
from episodic.plans.row_layout import RowLayout, Ways, even_layout, even_ways
from episodic.protocols import Counts, Dice, Outsiders, Protocol
from episodic.rng import Ints, Words


class EpisodeDraw(NamedTuple):
    """Some episodes, as numbers.

    Attributes:
        draw: One segment for each episode's queries, then one for each episode's support.
        tasks: Each episode's task.
        classes: The classes of all episodes, each episode's in label order.
        ways: Which episode each of `classes` belongs to.
        support_classes: The same classes in the support's task, which may be another.
    """

    draw: Draw
    tasks: Ints
    classes: Ints
    ways: Slots
    support_classes: Ints


class _ChosenClasses(NamedTuple):
    """The classes of some episodes.

    Attributes:
        task: Each episode's place among the candidates' tasks.
        even: The number of ways, if every episode is sure to have as many, else 0.
        slots: Which episode each way belongs to.
        way_keys: Each way's key.
        places: Each way's place among the candidates' classes.
        is_inside: Picks the ways that are not open-set ones.
        inside: Which episode each of those belongs to.
    """

    task: Ints
    even: int
    slots: Slots
    way_keys: Words
    places: Ints
    is_inside: Any
    inside: Slots


@dataclass(frozen=True, kw_only=True)
class EpisodePlan:
    """Draws episodes from the candidates.

    Attributes:
        candidates: What can be drawn.
        protocol: The rule for shapes.
        stream: The key of this seed and split.
        task_ends: The running total of the candidates' task weights.
        class_ends: The same for its classes, unless they are drawn uniformly.
        label_order: If labels are not to be shuffled, the rank of each class of the candidates.
    """

    candidates: Candidates
    protocol: Protocol
    stream: Words
    task_ends: Ints
    class_ends: Ints | None
    label_order: Ints | None

    def draw(self, indices: Ints) -> EpisodeDraw:
        candidates = self.candidates
        keys = rng.words(self.stream, indices)
        dice = Dice(keys)
        chosen = self._choose_classes(keys, dice)
        drawn, layout, random = self._draw_rows(chosen, keys, *self._counts(chosen, dice))

        order = shuffled(random[: len(layout.query_lanes.tags)], layout.query_lanes)
        drawn[: len(order)] = drawn.take(order)
        labels = np.concatenate([layout.labels.take(order), layout.labels[len(order) :]])
        places = chosen.places
        if self._outsiders.ways:
            labels[: len(order)][~chosen.is_inside[layout.way[: len(order)].take(order)]] = IGNORED
            places = places[chosen.is_inside]
        classes = candidates.classes.take(places)
        in_support = (
            classes if candidates.support_classes is None else candidates.support_classes[places]
        )
        draw = Draw(candidates.rows.take(drawn), labels, layout.offsets)
        return EpisodeDraw(
            draw, candidates.tasks.take(chosen.task), classes, chosen.inside, in_support
        )

    def _choose_classes(self, keys: Words, dice: Dice) -> _ChosenClasses:
        """Choose each episode's task and classes."""
        candidates = self.candidates
        task = self.task_ends[1:].searchsorted(rng.below(keys, self.task_ends[-1:]), "right")
        classes = self._class_counts.take(task)[:, None]
        asked = self._checked(self.protocol.draw_ways(classes, dice), classes, "draw_ways", 1)
        even = asked if isinstance(asked, int) and asked <= self._fewest_classes else 0
        if even:
            ways = even_ways(len(keys), even, len(candidates.classes))
        else:
            ways = Ways.of(np.minimum(asked, classes).ravel(), len(candidates.classes))
        slots = ways.slots

        way_keys = rng.words(keys.take(slots.owner), slots.rank)
        outside, out_of_scope, _ = self._outsiders
        is_inside = slots.rank < (slots.counts - outside)[slots.owner] if outside else slice(None)
        inside = Ways.of(slots.counts - outside, len(candidates.classes)) if outside else ways
        if out_of_scope is None:
            places = self._classes(way_keys, task, ways)
        else:
            places = candidates.task_offsets[task + 1][slots.owner] - 1
            places[is_inside] = self._classes(way_keys[is_inside], task, inside)
        if self.label_order is not None:
            own = places[is_inside]
            places[is_inside] = own[np.lexsort((self.label_order[own], inside.slots.owner))]
        return _ChosenClasses(task, even, slots, way_keys, places, is_inside, inside.slots)

    def _counts(self, chosen: _ChosenClasses, dice: Dice) -> tuple[Counts, Counts]:
        """Return the shots and the queries that the protocol asks of each episode's classes."""
        episodes, slots = len(chosen.task), chosen.slots
        if chosen.even:
            sizes = self.candidates.sizes.take(chosen.places).reshape(episodes, -1)
        else:
            sizes = np.zeros((episodes, slots.counts.max()), np.int64)
            sizes[slots.owner, slots.rank] = self.candidates.sizes.take(chosen.places)
        both = self.protocol.draw_samples(sizes, dice)
        if not isinstance(both, tuple) or len(both) != 2:
            raise EpisodicError(f"{self.protocol}: draw_samples must return (shots, queries).")
        shots = self._checked(both[0], sizes, "draw_samples", 0)
        return shots, self._checked(both[1], sizes, "draw_samples", 0)

    def _draw_rows(
        self, chosen: _ChosenClasses, keys: Words, shots: Counts, queries: Counts
    ) -> tuple[Ints, RowLayout, Words]:
        """Return the candidates' row for each place, the layout, and the random word of each."""
        candidates, slots, places = self.candidates, chosen.slots, chosen.places
        is_regular = chosen.even and not candidates.groups
        if is_regular and (sure := self._always_available(shots, queries)):
            layout = even_layout(
                len(keys), chosen.even, *sure, candidates.pooled, len(candidates.rows)
            )
        else:
            shape = len(keys), slots.counts.max()
            counts = (np.broadcast_to(c, shape)[slots.owner, slots.rank] for c in (shots, queries))
            shots, queries = self._available(places, *counts)
            if candidates.groups:
                request = Request(slots.owner, places, chosen.way_keys, shots, queries)
                drawn, shots, queries = draw_grouped(candidates, candidates.groups, request, keys)
            layout = RowLayout.of(slots, shots, queries, candidates.pooled, len(candidates.rows))

        random = rng.words(chosen.way_keys.take(layout.way), layout.counter)
        if not candidates.groups:
            position = candidates.starts.take(places, 1).take(layout.stretch)
            position += layout.step
            stop = candidates.stops.take(places, 1).take(layout.stretch)
            drawn = distinct(random, position, stop, layout.lanes)
        return drawn, layout, random

    def _classes(self, way_keys: Words, task: Ints, ways: Ways) -> Ints:
        """Return each way's place among the candidates' classes."""
        slots, offsets = ways.slots, self.candidates.task_offsets
        if self.class_ends is None:
            of_way = task.take(slots.owner)
            position = offsets.take(of_way) + slots.rank
            places = distinct(way_keys, position, self._task_stops.take(of_way), ways.lanes)
        else:
            first, stop = offsets[task], self._task_stops[task]
            places = weighted_distinct(way_keys, slots, first, stop, self.class_ends)
            # Heavy classes tend to be drawn first, and unshuffled would get the low labels.
            random = rng.words(way_keys, np.array([-1]))
            places = places[shuffled(random, Lanes.of(slots.owner, len(task), SHUFFLE_SPAN))]
        return places

    def _checked(self, counts: Counts, given: Ints, method: str, least: int) -> Counts:
        """Return what the protocol drew, or refuse it unless it has a count for all `given`."""
        if type(counts) is int and counts >= least:
            return counts
        with suppress(ValueError):
            spread = np.broadcast_to(counts, given.shape)
            # Past an episode's last way, anything goes.
            if spread.dtype.kind in "iu" and not ((spread < least) & (given > 0)).any():
                return spread.astype(np.int64, copy=False)
        raise EpisodicError(
            f"{self.protocol}: {method} must return whole numbers from {least} up, each a number "
            f"or an array that fits the shape of its argument, not {counts!r:.80}."
        )

    def _always_available(self, shots: Counts, queries: Counts) -> tuple[int, int] | None:
        """Return the counts if they are the same for all classes, and every class has them."""
        if not (isinstance(shots, int) and isinstance(queries, int)):
            return None
        sure_queries, sure_shots = self._sure_counts
        return (shots, queries) if shots <= sure_shots and queries <= sure_queries else None

    def _available(self, places: Ints, shots: Ints, queries: Ints) -> tuple[Ints, Ints]:
        """Cut counts down to what each class has. Each side keeps what the protocol needs."""
        room = self.candidates.stops.take(places, 1) - self.candidates.starts.take(places, 1)
        queries = np.minimum(queries, room[QUERY])
        if self.candidates.pooled:
            return np.minimum(shots, room[SUPPORT]), queries
        shots = np.minimum(
            shots, room[SUPPORT] - np.minimum(queries, self.candidates.needs[QUERY, places])
        )
        return shots, np.minimum(queries, room[SUPPORT] - shots)

    @cached_property
    def _sure_counts(self) -> list[int]:
        return self.candidates.needs.min(1).tolist()

    @cached_property
    def _outsiders(self) -> Outsiders:
        return self.protocol.outsiders()

    @cached_property
    def _task_stops(self) -> Ints:
        """Where each task's classes end, before any out-of-scope one."""
        return self.candidates.task_offsets[1:] - (self._outsiders.label is not None)

    @cached_property
    def _class_counts(self) -> Ints:
        return np.diff(self.candidates.task_offsets)

    @cached_property
    def _fewest_classes(self) -> int:
        return int(self._class_counts.min())
