"""Frozen episodes: saved by the content of their samples, and opened against any copy of them."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from episodic import rng
from episodic.errors import DataError, EpisodicError, bulleted, counted, whole_number
from episodic.plans.draws import IGNORED, Draw, Slots
from episodic.plans.episodes import EpisodeDraw
from episodic.rng import Ints
from episodic.sources.base import PlannedEpisodes
from episodic.sources.episode_blocks import Maker
from episodic.sources.episodes import Episodes
from episodic.sources.frozen_file import Entry, read_frozen, write_frozen
from episodic.store.corpus import Corpus
from episodic.store.teacher import Kind
from episodic.store.view import View
from episodic.tensors.gather import Gather
from episodic.tensors.logits import TeacherLogits

SIDES = ("query", "support")


def freeze(episodes: PlannedEpisodes, path: str | os.PathLike[str], *, texts: bool = False) -> None:
    """Write finite `episodes` to a small file that `open_frozen` reads.

    With `texts`, the file holds the samples' texts too, for code that does not use this package.
    """
    if not isinstance(episodes, PlannedEpisodes):
        raise EpisodicError(
            f"freeze needs the Episodes of one corpus, not a {type(episodes).__name__}."
        )
    episodes = episodes.finite()
    store = episodes.maker.store

    def entries() -> Iterator[Entry]:
        for episode in episodes:
            entry: Entry = {"task": episode.task, "classes": episode.classes}
            if episode.support_task != episode.task:
                entry["support_task"] = episode.support_task
            for side, samples in (("support", episode.support), ("query", episode.query)):
                rows = samples.sample_ids.numpy()
                entry[side] = [f"{name:016x}" for name in store.arrays["identity"][rows].tolist()]
                entry[f"{side}_labels"] = samples.labels.tolist()
                if texts:
                    entry[f"{side}_texts"] = store.texts(rows)
            yield entry

    settings = {"gold_tasks": _gold(episodes), "interval": episodes.interval}
    write_frozen(Path(path), list(entries()), repr(episodes)[1:-1], settings)


def _gold(episodes: PlannedEpisodes) -> list[str]:
    if isinstance(episodes, Episodes):
        return episodes.options.gold_tasks or []
    return getattr(episodes, "gold_tasks", [])


def open_frozen(
    path: str | os.PathLike[str], corpus: Corpus, *, pad_to: int | None = None
) -> "Frozen":
    """Return the episodes saved at `path`, made of the samples of `corpus`.

    The corpus may have any format, order, splits and tokenizer. If it lacks a sample or has it
    under another class, the `DataError` names each, and lists all in its `problems`.
    """
    if not isinstance(corpus, Corpus):
        raise EpisodicError(f"open_frozen needs a corpus from episodic.load, not {corpus!r:.80}.")
    header, entries = read_frozen(Path(path))
    return Frozen(corpus, header, _FrozenPlan(corpus.view, entries, os.fspath(path)), pad_to)


class Frozen(PlannedEpisodes):
    """Saved episodes, to be indexed, loaded and evaluated like `Episodes`."""

    def __init__(
        self, corpus: Corpus, header: dict[str, Any], plan: "_FrozenPlan", pad_to: int | None
    ) -> None:
        self.corpus, self.count, self._header, self._plan = corpus, header["episodes"], header, plan
        self.gold_tasks: list[str] = header["settings"]["gold_tasks"]
        self.interval = header["settings"]["interval"]
        self._pad_to = 1 if pad_to is None else whole_number("pad_to", pad_to, least=1)
        self._prepare()

    @cached_property
    def fingerprint(self) -> str:
        return rng.digest("frozen", self.corpus.fingerprint, self._header["checksum"])

    @property
    def sample_ids(self) -> Ints:
        """The ids of the samples that these episodes use."""
        return np.unique(self._plan.all.rows)

    def __repr__(self) -> str:
        return f"<Frozen {self._header['about']!r}>"

    def _make(self) -> Maker:
        store, plan = self.corpus.view.store, self._plan
        named = np.array([task.name in self.gold_tasks for task in store.tasks])
        kinds = np.zeros(len(store.tasks), np.int8)
        asked = plan.all.rows[: plan.all.offsets[self.count]]
        tasks = store.cells["task"][store.arrays["cell"][asked]]
        np.maximum.at(kinds, tasks, store.arrays["teacher_kind"][asked])
        return Maker(
            store=store,
            plan=plan,
            gather=Gather(store, self._pad_to, open_set=bool((plan.all.labels < 0).any())),
            logits=TeacherLogits(store, named) if store.has_teacher else None,
            is_gold=(named | (kinds <= Kind.ONE_HOT)).tolist(),
        )


class _FrozenPlan:
    """Finds the rows that the entries name, and serves them as a plan would."""

    def __init__(self, view: View, entries: list[Entry], path: str) -> None:
        store = view.store
        places = _places(view, {int(n, 16) for e in entries for side in SIDES for n in e[side]})
        numbers = {
            (store.tasks[task].name, name): number
            for number, (task, name) in enumerate(
                zip(store.task_of_class, store.class_names, strict=True)
            )
        }
        rows: list[int] = []
        classes: list[int] = []
        problems: dict[tuple[str, str], str] = {}
        for side in SIDES:
            for index, entry in enumerate(entries):
                task = entry.get(f"{side}_task") or entry["task"]
                for name in entry["classes"]:
                    classes.append(numbers.get((task, name), -1))
                    if classes[-1] < 0:
                        problems[task, name] = f"missing: class {name!r} of task {task!r}"
                for at, (name, label) in enumerate(
                    zip(entry[side], entry[f"{side}_labels"], strict=True)
                ):
                    wanted = None if label == IGNORED else entry["classes"][label]
                    found = places.get(int(name, 16), {})
                    fitting = [
                        r for (t, c), r in found.items() if t == task and wanted in (c, None)
                    ]
                    rows += fitting[:1]
                    if not fitting:
                        text = (
                            f" {entry[f'{side}_texts'][at]!r:.80}"
                            if f"{side}_texts" in entry
                            else ""
                        )
                        sample = (
                            f"{name}{text} of task {task!r}, class {wanted!r} (episode {index})"
                        )
                        now = " and ".join(f"task {t!r}, class {c!r}" for t, c in found)
                        problem = (
                            f"changed: {sample} is now in {now}" if now else f"missing: {sample}"
                        )
                        problems.setdefault((task, name), problem)
        if problems:
            error = DataError(
                f"The corpus is not the one that {path!r} was frozen from. It has "
                f"{counted(len(problems), 'difference')}:{bulleted(list(problems.values()))}"
                "A sample whose text was edited counts as missing. Load the original data."
            )
            error.problems = list(problems.values())  # type: ignore[attr-defined]
            raise error
        labels = [label for side in SIDES for entry in entries for label in entry[f"{side}_labels"]]
        counts = np.array([len(entry[side]) for side in SIDES for entry in entries])
        self.all = Draw(
            np.array(rows, np.int64), np.array(labels, np.int64), np.r_[0, counts.cumsum()]
        )
        self._classes = np.array(classes).reshape(2, -1)
        self._class_offsets = np.cumsum([0, *(len(entry["classes"]) for entry in entries)])
        self._tasks = store.task_of_class[self._classes[0, self._class_offsets[:-1]]]

    def draw(self, indices: Ints) -> EpisodeDraw:
        indices = indices.clip(max=len(self._tasks) - 1)  # Reading ahead may pass the end.
        rows, at = _segments(self.all.offsets, np.r_[indices, indices + len(self._tasks)])
        ways, classes = _segments(self._class_offsets, indices)
        draw = Draw(self.all.rows[at], self.all.labels[at], rows.offsets)
        return EpisodeDraw(
            draw, self._tasks[indices], self._classes[0, classes], ways, self._classes[1, classes]
        )


def _segments(offsets: Ints, chosen: Ints) -> tuple[Slots, Ints]:
    """Return the slots of the `chosen` segments, and where each slot lies among all."""
    slots = Slots.of(offsets[chosen + 1] - offsets[chosen])
    return slots, offsets[chosen][slots.owner] + slots.rank


def _places(view: View, wanted: set[int]) -> dict[int, dict[tuple[str, str | None], int]]:
    """Return, for each `wanted` identity, a row for every task and class that has it."""
    store, rows = view.store, view.rows()
    identities = store.arrays["identity"]
    rows = rows[np.isin(identities[rows], np.array([*wanted], np.uint64))]
    # Among equal samples, the one that episodes would draw.
    rows = rows[
        np.lexsort([store.arrays[name][rows] for name in ("teacher_hash", "group", "augmented")])
    ]
    cells, names = store.arrays["cell"][rows], [*store.class_names, None]
    columns = rows, identities[rows], store.cells["task"][cells], store.cells["class"][cells]
    places: dict[int, dict[tuple[str, str | None], int]] = {}
    for row, identity, task, label in zip(*(column.tolist() for column in columns), strict=True):
        places.setdefault(identity, {}).setdefault((store.tasks[task].name, names[label]), row)
    return places
