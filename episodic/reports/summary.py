"""Describe a corpus or an episode as rows of text, the first of which is the header."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from episodic.columns import Array
from episodic.encoders.text import FULL_LENGTH
from episodic.errors import counted
from episodic.rng import Ints
from episodic.store.corpus import Corpus
from episodic.store.teacher import Kind

if TYPE_CHECKING:
    from episodic.tensors.episodes import Episode

Rows = list[list[str]]


def rows_by_task(corpus: Corpus) -> Iterator[tuple[str, int, Ints]]:
    """Yield each split, each task that it has, and the ids of their samples."""
    store = corpus.view.store
    for split in corpus.splits:
        rows = corpus.sample_ids(split)
        tasks = store.cells["task"][store.arrays["cell"][rows]]
        pieces = np.split(rows[tasks.argsort(kind="stable")], np.bincount(tasks).cumsum())
        yield from ((split, task, own) for task, own in enumerate(pieces) if len(own))


def task_table(corpus: Corpus) -> Rows:
    store = corpus.view.store
    has_tokens = FULL_LENGTH in store.arrays
    table = [["split", "task", "targets", "samples", "classes", "class sizes"]]
    table[0] += ["tokens", "truncated"] * has_tokens
    for split, number, rows in rows_by_task(corpus):
        task, cells = store.tasks[number], store.arrays["cell"][rows]
        classes = store.cells["class"][cells]
        sizes = np.unique(classes[classes >= 0], return_counts=True)[1]
        is_gold = task.kind <= Kind.ONE_HOT or not store.cells["taught"][cells].any()
        targets = "gold" if is_gold else Kind(task.kind).name.lower()
        if not is_gold and task.columns is None:
            targets += " (order unknown)"
        samples = f"{len(rows):,}"
        if unlabelled := int((classes < 0).sum()):
            samples += f" ({unlabelled:,} unlabelled)"
        row = [split, task.name or "-", targets, samples, f"{len(sizes):,}", _spread(sizes)]
        if has_tokens:
            offsets, full = store.arrays["tokens.offsets"], store.arrays[FULL_LENGTH][rows]
            lost = full - (offsets[rows + 1] - offsets[rows])
            cut = np.count_nonzero(lost)
            row += [
                _spread(full),
                f"{cut:,} ({lost.sum() / full.sum():.1%} of tokens)" if cut else "0",
            ]
        table.append(row)
    return table


def class_table(corpus: Corpus) -> Rows:
    store = corpus.view.store
    table = [["split", "task", "class", "samples"]]
    for split, number, rows in rows_by_task(corpus):
        classes = store.cells["class"][store.arrays["cell"][rows]]
        for label, size in zip(*np.unique(classes[classes >= 0], return_counts=True), strict=True):
            table.append(
                [split, store.tasks[number].name or "-", store.class_names[label], f"{size:,}"]
            )
    return table


def episode_title(episode: "Episode") -> str:
    task = f" of task {episode.task}" if episode.task else ""
    return (
        f"Episode {episode.index}{task}: {counted(len(episode.classes), 'way')}, "
        f"{len(episode.support)} support and {len(episode.query)} query samples"
    )


def episode_table(corpus: Corpus, episode: "Episode") -> Rows:
    has_teacher = not episode.is_gold and not episode.query.about.no_logits
    table = [["side", "label", "class", *["teacher"] * has_teacher, "id", "text"]]
    for side, samples in (("support", episode.support), ("query", episode.query)):
        texts, targets = (
            corpus.texts(samples.sample_ids),
            samples.targets() if has_teacher else None,
        )
        for row, (label, text) in enumerate(zip(samples.labels.tolist(), texts, strict=True)):
            belief = [] if targets is None else [f"{targets[row, label]:.0%}"]
            shown = text if isinstance(text, str) else " [SEP] ".join(text)
            sample_id = str(int(samples.sample_ids[row]))
            table.append([side, str(label), episode.classes[label], *belief, sample_id, shown])
    return table


def _spread(values: Array) -> str:
    if not len(values):
        return "-"
    low, high = values.min(), values.max()
    return f"{low:,}" if low == high else f"{low:,} to {high:,}, median {int(np.median(values)):,}"
