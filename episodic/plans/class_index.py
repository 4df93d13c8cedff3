"""Index the rows that episodes can come from by class, in one split and task or in a pair."""

from collections.abc import Callable, Iterator
from itertools import pairwise, permutations
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_128_hexdigest

from episodic.columns import Array
from episodic.corpus.links import linked_groups, own_groups
from episodic.corpus.view import View
from episodic.errors import SamplingError, listed, unknown
from episodic.plans.draws import Slots
from episodic.protocols import Needs, Pairing
from episodic.rng import Ints, Words
from episodic.store.format import Store

# For each class name of a task, the class's number and its rows.
_Classes = dict[str, tuple[int, Ints]]
# What a protocol needs of a task with so many classes.
_NeedsOf = Callable[[int], Needs]


class ClassIndex(NamedTuple):
    """Classes with their rows, task by task.

    A protocol may pair two splits or two languages. Each such pair then counts as a task.

    Attributes:
        rows: Sample ids. In each class, those that may be queries come first.
        classes: The store's number of each class, on the query side.
        sizes: How many rows each has.
        for_queries: How many of them may be queries.
        task_of: Each class's place in `task_names`.
        task_names: Names for messages.
        support_classes: In a pair, each class's number on the support side. Rows that
            may be queries then serve only as queries.
        groups: Each row's group, if any row is tied to another.
        links: If copies or translations tie rows that no group does, a digest of those ties.
    """

    rows: Ints
    classes: Ints
    sizes: Ints
    for_queries: Ints
    task_of: Ints
    task_names: list[str]
    support_classes: Ints | None = None
    groups: Words | None = None
    links: str | None = None

    @property
    def is_paired(self) -> bool:
        return self.support_classes is not None

    def class_of_row(self) -> Ints:
        return np.arange(len(self.sizes)).repeat(self.sizes)

    def may_serve(self) -> Array:
        """Return `[2, rows]`: whether each row may be a query, and whether it may be support."""
        slots = Slots.of(self.sizes)
        as_query = slots.rank < self.for_queries[slots.owner]
        return np.stack([as_query, ~(as_query & self.is_paired)])


def index_classes(
    view: View, split: str, pairing: Pairing | None, needs: _NeedsOf | None = None
) -> ClassIndex:
    """Return the index of a split.

    A sample that is on both sides of a pair stays a query. Given `needs`, a class that would then
    lack shots keeps as many such samples as it lacks, and those are no queries.
    """
    store, index = view.store, _ungrouped_index(view, split, pairing, needs)
    across_languages = bool(pairing and pairing.across_languages)
    if not (store.has_copies or across_languages):
        return index._replace(groups=own_groups(view, index.rows) if store.has_groups else None)
    query_split = view.split_named((pairing and pairing.query_split) or split)
    rows = np.union1d(view.rows(split), view.rows(query_split))
    linked = linked_groups(view, rows, translations=across_languages)
    groups = linked[rows.searchsorted(index.rows)]
    if (groups != own_groups(view, index.rows)).any():
        return index._replace(groups=groups, links=xxh3_128_hexdigest(groups.astype("<u8").data))
    return index._replace(groups=groups if store.has_groups else None)


def _ungrouped_index(
    view: View, split: str, pairing: Pairing | None, needs: _NeedsOf | None
) -> ClassIndex:
    store, (rows, classes, sizes, originals) = view.store, view.class_rows(split)
    if not len(rows):
        in_paths = "" if store.kind == "text" else ", or its place in the paths with layout="
        raise SamplingError(
            f"No sample of split {split!r} has a label, and episodes need classes. "
            f"Name the label's column with load(columns={{'label': ...}}){in_paths}."
        )
    if pairing is not None:
        return _paired_index(view, split, pairing, needs)
    names = [task.name for task in store.tasks]
    return ClassIndex(rows, classes, sizes, originals, store.task_of_class[classes], names)


def _paired_index(view: View, split: str, pairing: Pairing, needs: _NeedsOf | None) -> ClassIndex:
    store = view.store
    query_split = view.split_named(pairing.query_split or split)
    if query_split == split and not pairing.across_languages:
        raise SamplingError(
            f"The support and the queries would both be all of split {split!r}. Draw the episodes "
            'from another split, as in Episodes(corpus, "train", ...).'
        )
    supports = _by_task(view, split, copies=True)
    queries = _by_task(view, query_split, copies=False)
    identities, pieces, described = store.identities(), [], []
    names: list[str] = []
    for source, target in _pairs(store, list(supports), list(queries), pairing):
        wanted = queries[target]
        if needs:
            shots = needs(len(wanted.keys() | supports[source].keys())).shots
            wanted = _without_needed_shots(wanted, supports[source], identities, shots)
        asked = identities[np.concatenate([own for _, own in wanted.values()])]
        if not pairing.across_languages:  # A class without queries is too small, not absent.
            wanted = wanted | {
                label: (number, own[:0])
                for label, (number, own) in supports[source].items()
                if label not in wanted
            }
        for label, (number, own) in wanted.items():
            other, offered = supports[source].get(label, (number, own[:0]))
            offered = offered[~np.isin(identities[offered], asked)]
            pieces += [own, offered]
            described.append((number, len(own) + len(offered), len(own), len(names), other))
        names.append(" to ".join(dict.fromkeys(store.tasks[n].name for n in (source, target))))
    classes, sizes, for_queries, task_of, support_classes = np.array(described).T.copy()
    return ClassIndex(
        np.concatenate(pieces), classes, sizes, for_queries, task_of, names, support_classes
    )


def _without_needed_shots(
    queries: _Classes, supports: _Classes, identities: Words, shots: int
) -> _Classes:
    """Return `queries` without the samples that `supports` needs for its `shots`."""
    left = {label: set(identities[own].tolist()) for label, (_, own) in queries.items()}
    asked_under = {identity: label for label, own in left.items() for identity in own}
    needed = []
    for _, own in supports.values():
        shared = [identity for identity in identities[own].tolist() if identity in asked_under]
        lacking = shots - (len(own) - len(shared))
        for identity in shared:
            others = left[asked_under[identity]]
            if lacking > 0 and len(others) > 1:  # Every class keeps a query.
                others.remove(identity)
                needed.append(identity)
                lacking -= 1
    taken = np.array(needed, identities.dtype)
    return {
        label: (number, own[~np.isin(identities[own], taken)])
        for label, (number, own) in queries.items()
    }


def _by_task(view: View, split: str, *, copies: bool) -> dict[int, _Classes]:
    store, (rows, classes, sizes, originals) = view.store, view.class_rows(split)
    tasks: dict[int, _Classes] = {}
    bounds = pairwise([0, *sizes.cumsum().tolist()])
    for number, (start, stop), count in zip(classes.tolist(), bounds, originals, strict=True):
        own = rows[start : stop if copies else start + count]
        task, name = int(store.task_of_class[number]), store.class_names[number]
        tasks.setdefault(task, {})[name] = number, own
    return tasks


def _pairs(
    store: Store, sources: list[int], targets: list[int], pairing: Pairing
) -> Iterator[tuple[int, int]]:
    tasks = store.tasks
    if not pairing.across_languages:
        lacking = [tasks[n].name for n in targets if n not in sources]
        if lacking or not targets:
            raise SamplingError(
                f"The tasks {listed(lacking)} have queries but no support, or no query has a "
                "label. Select tasks that both splits have."
            )
        return ((task, task) for task in targets)
    languages = sorted({tasks[n].language or "" for n in sources} - {""})
    of_support = pairing.support_languages or languages
    of_queries = pairing.query_languages or languages
    if absent := {*of_support, *of_queries} - {*languages}:
        raise SamplingError(unknown("language", min(absent), languages))
    pairs = [
        (a, b)
        for a, b in permutations(sources, 2)
        if tasks[a].translates(tasks[b])
        and (tasks[a].language in of_support and tasks[b].language in of_queries)
    ]
    if not pairs:
        raise SamplingError(
            "Cross-lingual episodes need two different languages of one task and teacher, and the "
            f"tasks {listed([tasks[n].name for n in sources])} have no such pair."
        )
    return iter(pairs)
