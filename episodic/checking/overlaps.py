"""Find samples, classes and groups that are in two places."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from episodic.checking.findings import Finding, Severity, described, first_few, sets_that_differ
from episodic.columns import LABELS, Array
from episodic.corpus.links import linked_groups, translation_links
from episodic.corpus.selecting import field_of
from episodic.corpus.view import View
from episodic.errors import counted
from episodic.rng import Ints, Words, words

# Examples of what an encoder drops, by the kind of sample.
_DROPPED = {
    "text": "case or spacing",
    "images": "size or colour",
    "audio": "loudness or the end of a clip",
}


class _Clash(NamedTuple):
    """A finding for samples `among` a view's that have the same `keys` and other `values`."""

    check: str
    severity: Severity
    message: str
    among: Array
    keys: Array
    values: Array


def overlaps(view: View) -> Iterator[Finding]:
    rows = view.rows()
    linked = linked_groups(view, rows, translations=True)
    for clashes in (
        _equal_samples(view, rows),
        _equal_inputs(view, rows, linked),
        _related_samples(view, rows, linked),
    ):
        for check, severity, message, among, keys, values in clashes:
            count, sets = sets_that_differ(rows[among], keys[among], values[among])
            if count:
                examples = first_few(described(view, own) for own in sets)
                yield Finding(check, severity, count, message, examples)
    yield from _partly_grouped(view)
    yield from _shared_classes(view, rows)


def _equal_samples(view: View, rows: Ints) -> Iterator[_Clash]:
    store, splits = view.store, view.split_of_row[rows].astype(np.int64)
    identities, classes = store.identities(rows), store.classes_of(rows)
    in_task, everything = words(identities, store.tasks_of(rows)), np.ones(len(rows), bool)
    yield _Clash(
        "texts-in-two-splits",
        "error",
        "The same sample is in more than one split, so a score on one can come from the other.",
        among=everything,
        keys=identities,
        values=splits,
    )
    yield _Clash(
        "texts-in-two-classes",
        "error",
        "The same sample has more than one label in a task. Episodes use only one of them.",
        among=classes >= 0,
        keys=in_task,
        values=classes,
    )
    # The text of an image or a clip is its transcript, and no part of its identity.
    targets = store.hashes([LABELS] if store.kind == "text" else [LABELS, "text"], rows)
    fields = "logits or groups" if store.kind == "text" else "transcripts, targets or groups"
    yield _Clash(
        "copies-that-differ",
        "warning",
        f"Equal samples have different {fields}. Episodes use only one of them.",
        among=everything,
        keys=words(words(in_task, splits), classes),
        values=words(words(store.teacher_hashes(rows), store.groups(rows)), targets),
    )


def _equal_inputs(view: View, rows: Ints, linked: Words) -> Iterator[_Clash]:
    """Compare different samples by what the model would see of them."""
    store, splits = view.store, view.split_of_row[rows].astype(np.int64)
    served = [column.name for column in store.columns if column.served_as and not column.is_extra]
    if not served:
        return
    inputs, classes = store.hashes(served, rows), store.classes_of(rows)
    # Equal samples are reported as such, so here the first of them stands for all.
    is_first = np.zeros(len(rows), bool)
    is_first[np.unique(store.identities(rows), return_index=True)[1]] = True
    dropped = "what the encoder drops"
    if store.kind in _DROPPED:
        dropped += f", such as {_DROPPED[store.kind]}"
    yield _Clash(
        "same-input-in-two-splits",
        "error",
        f"Samples in different splits differ only in {dropped}, so a score on one can come from "
        "the other.",
        among=is_first,
        keys=inputs,
        values=splits,
    )
    yield _Clash(
        "same-input-in-two-classes",
        "error",
        "Samples that the encoder makes equal have different labels in a task.",
        among=is_first & (classes >= 0),
        keys=words(inputs, store.tasks_of(rows)),
        values=classes,
    )
    yield _Clash(
        "same-input-twice",
        "warning",
        "Samples of a class differ only in what the encoder drops, so one can be in the support "
        "and the other among the queries. Keep one, or give them one group.",
        among=is_first & (classes >= 0),
        keys=words(words(inputs, splits), classes),
        values=linked,
    )


def _related_samples(view: View, rows: Ints, linked: Words) -> Iterator[_Clash]:
    """Compare samples that share a group, an id or the first text of a pair."""
    store, splits = view.store, view.split_of_row[rows].astype(np.int64)
    groups, ids = store.groups(rows), store.given_ids(rows)
    yield _Clash(
        "groups-in-two-splits",
        "warning",
        f"A group is in more than one split. {_new_split('group')} keeps groups whole.",
        among=groups != 0,
        keys=groups,
        values=splits,
    )
    translations = translation_links(view, rows)
    yield _Clash(
        "translations-in-two-splits",
        "warning",
        "Samples share an id across languages and splits. If they are translations, a score on "
        f"one can come from the other; {_new_split('sample')} keeps them together.",
        among=translations != 0,
        keys=translations,
        values=splits,
    )
    # Data sets that were joined as tasks each count their ids from 0.
    task_fields = np.unique([task.task_field or "" for task in store.tasks], return_inverse=True)[1]
    yield _Clash(
        "repeated-ids",
        "warning",
        "Different samples of one language share an id but no group. If they are variants, name "
        "the id's column with columns={'group': ...}, to keep them on one side of an episode.",
        among=ids != 0,
        keys=words(words(ids, splits), task_fields[store.tasks_of(rows)]),
        values=linked,
    )
    is_pair, premises = store.lengths("text_pair", rows) > 0, np.zeros(len(rows), np.uint64)
    premises[is_pair] = store.hashes(["text"], rows[is_pair])
    yield _Clash(
        "repeated-premises",
        "warning",
        "Pairs share their first text but no group, so it can be in both support and query. "
        "Name its column with columns={'group': ...}.",
        among=is_pair,
        keys=words(words(premises, store.tasks_of(rows)), splits),
        values=linked,
    )


def _partly_grouped(view: View) -> Iterator[Finding]:
    store, ungrouped = view.store, []
    for split in view.splits:
        rows = view.rows(split)
        rows = rows[~store.is_copy(rows)]  # A copy stays with its original in any case.
        has_group = store.groups(rows) != 0
        if has_group.any():
            ungrouped.append(rows[~has_group])
    if count := sum(map(len, ungrouped)):
        message = (
            "Samples have no group, while others of their split have one. If they belong to a "
            "group, they can be on the other side of an episode from it. Give each a group; one "
            "that belongs with no other can have a group of its own."
        )
        examples = first_few(described(view, row) for row in np.concatenate(ungrouped)[:, None])
        yield Finding("missing-groups", "warning", count, message, examples)


def _shared_classes(view: View, rows: Ints) -> Iterator[Finding]:
    labels, splits = field_of(view, "label", rows), len(view.splits)
    pairs = np.unique((labels.of_row * splits + view.split_of_row[rows])[labels.of_row >= 0])
    shared = np.flatnonzero(np.bincount(pairs // splits) > 1)
    if len(shared):
        message = (
            f"{counted(len(shared), 'class')} of {len(labels.names):,} in more than one split. "
            f"To test on unseen classes, use {_new_split('class')}."
        )
        examples = first_few(labels.names[number] for number in shared)
        yield Finding("classes-in-two-splits", "warning", len(shared), message, examples)


def _new_split(by: str) -> str:
    return f'split(by="{by}", train=0.5, test=0.5, merge=True)'
