"""Find texts, classes and groups that stand in two places."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from episodic import rng
from episodic.checking.findings import Finding, described, first_few, sets_that_differ
from episodic.columns import Array
from episodic.corpus.links import linked_groups, translation_links
from episodic.corpus.selecting import field_of
from episodic.corpus.view import View
from episodic.errors import counted
from episodic.store.parts import hashes


def overlaps(view: View) -> Iterator[Finding]:
    store, rows = view.store, view.rows()
    identity, group, given_id, vector, cells = (
        store.arrays[name][rows]
        for name in ("identity", "group", "given_id", "teacher_hash", "cell")
    )
    split, task = view.split_of_row[rows].astype(np.int64), store.cells["task"][cells]
    label = store.cells["class"][cells]
    in_task = rng.words(identity, task)

    def finding(
        check: str,
        severity: Literal["error", "warning"],
        among: Array,
        keys: Array,
        values: Array,
        message: str,
    ) -> Iterator[Finding]:
        count, sets = sets_that_differ(rows[among], keys[among], values[among])
        if count:
            yield Finding(
                check, severity, count, message, first_few(described(view, s) for s in sets)
            )

    everything = np.ones(len(rows), bool)
    yield from finding(
        "texts-in-two-splits", "error", everything, identity, split,
        "The same sample is in more than one split, so a score on one can come from the other.",
    )  # fmt: skip
    yield from finding(
        "texts-in-two-classes", "error", label >= 0, in_task, label,
        "The same sample has more than one label in a task. Episodes use only one of them.",
    )  # fmt: skip
    served = [c.name for c in store.columns if c.served_as and not c.is_extra]
    # Of samples that are equal, which the checks above report, one stands for all.
    is_first = np.zeros(len(rows), bool)
    is_first[np.unique(identity, return_index=True)[1]] = bool(served)
    encoded = store.hashes(served, rows)
    yield from finding(
        "same-input-in-two-splits", "error", is_first, encoded, split,
        "Samples in different splits differ only in what the encoder drops, such as case or "
        "spacing, so a score on one can come from the other.",
    )  # fmt: skip
    yield from finding(
        "same-input-in-two-classes", "error", is_first & (label >= 0), rng.words(encoded, task),
        label, "Samples that the encoder makes equal have different labels in a task.",
    )  # fmt: skip
    unit = linked_groups(view, rows, translations=True)
    yield from finding(
        "same-input-twice", "warning", is_first & (label >= 0),
        rng.words(rng.words(encoded, split), label), unit,
        "Samples of a class differ only in what the encoder drops, so one can be in the support "
        "and the other among the queries. Keep one, or give them one group.",
    )  # fmt: skip
    yield from finding(
        "copies-that-differ", "warning", everything,
        rng.words(rng.words(in_task, split), label), rng.words(vector, group),
        "Equal samples have different logits or groups. Episodes use only one of them.",
    )  # fmt: skip
    yield from finding(
        "groups-in-two-splits", "warning", group != 0, group, split,
        'A group is in more than one split. split(by="group") keeps groups whole.',
    )  # fmt: skip

    translations = translation_links(view, rows)
    yield from finding(
        "translations-in-two-splits", "warning", translations != 0, translations, split,
        "Samples share an id across languages and splits. If they are translations, a score on "
        'one can come from the other; split(by="sample") keeps them together.',
    )  # fmt: skip
    yield from finding(
        "repeated-ids", "warning", given_id != 0, rng.words(given_id, split), unit,
        "Different samples of one language share an id but no group. If they are variants, name "
        "the id's column with columns={'group': ...}, to keep them on one side of an episode.",
    )  # fmt: skip
    is_pair, premise = store.lengths("text_pair", rows) > 0, np.zeros(len(rows), np.uint64)
    texts = (store.strings("text", piece) for piece in store.in_pieces(rows[is_pair]))
    premise[is_pair] = np.concatenate(
        [premise[:0], *(hashes([*map(str.encode, t)]) for t in texts)]
    )
    yield from finding(
        "repeated-premises", "warning", is_pair, rng.words(rng.words(premise, task), split), unit,
        "Pairs share their first text but no group, so it can be in both support and query. "
        "Name its column with columns={'group': ...}.",
    )  # fmt: skip

    names = field_of(view, "label", rows)
    pairs = np.unique((names.of_row * len(view.splits) + split)[names.of_row >= 0])
    shared = np.flatnonzero(np.bincount(pairs // len(view.splits)) > 1)
    if len(shared):
        yield Finding(
            "classes-in-two-splits",
            "warning",
            len(shared),
            f"{counted(len(shared), 'class')} of {len(names.names):,} in more than one split. That "
            'is no test on unseen classes; for one, use split(by="class").',
            first_few(names.names[number] for number in shared),
        )
