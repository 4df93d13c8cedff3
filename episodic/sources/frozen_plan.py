"""Find the rows that a frozen file names, and serve them as a plan would."""

import numpy as np

from episodic.columns import IGNORED
from episodic.corpus.view import View
from episodic.errors import DataError, bulleted, counted
from episodic.plans.draws import Draw, Slots
from episodic.plans.episodes import EpisodeDraw
from episodic.rng import Ints
from episodic.sources.frozen_file import Entry

SIDES = ("query", "support")

# For one identity: its row in every task and class that has it.
Places = dict[tuple[str, str | None], int]


class CorpusDiffersError(DataError):
    """The corpus lacks samples of a frozen set, or has them elsewhere. `problems` lists all."""

    problems: list[str]


class FrozenPlan:
    """The draws of frozen episodes in `view`.

    Args:
        view: Where their samples are looked for.
        entries: The episodes by their index, in order.
        splits: The split that each side was drawn from.

    Attributes:
        problems: The samples and classes that are missing or have moved. With any, it cannot draw.
        all: The queries of every episode, then the support of every episode.
    """

    def __init__(self, view: View, entries: dict[int, Entry], splits: dict[str, str]) -> None:
        store = view.store
        named = zip(store.task_of_class.tolist(), store.class_names, strict=True)
        numbers = {(store.tasks[task].name, name): n for n, (task, name) in enumerate(named)}
        rows, labels, classes, counts = [], [], [], []
        problems: dict[tuple[str, str], str] = {}
        for side in SIDES:
            names = {name for entry in entries.values() for name in entry[side]}
            places = _places(view, names, splits[side])
            for index, entry in entries.items():
                task = entry.get(f"{side}_task") or entry["task"]
                for name in entry["classes"]:
                    classes.append(numbers.get((task, name), -1))
                    if classes[-1] < 0:
                        problems[task, name] = f"missing: class {name!r} of task {task!r}"
                own_labels = entry[f"{side}_labels"]
                texts = entry.get(f"{side}_texts") or [None] * len(own_labels)
                labels += own_labels
                counts.append(len(own_labels))
                for name, label, text in zip(entry[side], own_labels, texts, strict=True):
                    wanted = None if label == IGNORED else entry["classes"][label]
                    found = places.get(name, {})
                    rows.append(_fitting_row(found, task, wanted))
                    if rows[-1] < 0:
                        shown = f"{name} {text!r:.80}" if text else name
                        sample = f"{shown} of task {task!r}, class {wanted!r} (episode {index})"
                        problems.setdefault((task, name), _problem(sample, found))
        self.problems = list(problems.values())
        self.all = Draw(
            np.array(rows, np.int64), np.array(labels, np.int64), np.cumsum([0, *counts])
        )
        self._indices = np.array(list(entries), np.int64)
        self._classes = np.array(classes, np.int64).reshape(2, -1)
        self._class_offsets = np.cumsum([0, *(len(entry["classes"]) for entry in entries.values())])
        self._task_of_class = store.task_of_class

    @property
    def query_rows(self) -> Ints:
        return self.all.rows[: self.all.offsets[len(self._indices)]]

    def draw(self, indices: Ints) -> EpisodeDraw:
        count = len(self._indices)
        # Planning ahead may ask for episodes past the last.
        places = self._indices.searchsorted(indices).clip(max=count - 1)
        rows, at = _segments(self.all.offsets, np.r_[places, places + count])
        ways, classes_at = _segments(self._class_offsets, places)
        classes, support_classes = self._classes[:, classes_at]
        tasks = self._task_of_class[classes[ways.offsets[:-1]]]
        draw = Draw(self.all.rows[at], self.all.labels[at], rows.offsets)
        return EpisodeDraw(draw, tasks, classes, ways, support_classes)


def _segments(offsets: Ints, chosen: Ints) -> tuple[Slots, Ints]:
    """Return the slots of the `chosen` segments, and where each slot lies among all."""
    slots = Slots.of(offsets[chosen + 1] - offsets[chosen])
    return slots, offsets[chosen][slots.owner] + slots.rank


def _places(view: View, names: set[str], split: str) -> dict[str, Places]:
    store, rows = view.store, view.rows()
    wanted = np.array([int(name, 16) for name in names], np.uint64)
    rows = rows[np.isin(store.identities(rows), wanted)]
    # Among equal samples, the one that episodes of that split would draw comes first.
    ranking = store.teacher_hashes(rows), store.groups(rows), store.is_copy(rows)
    elsewhere = np.array([name != split for name in view.splits])[view.split_of_row[rows]]
    rows = rows[np.lexsort([*ranking, elsewhere])]
    labels = [*store.class_names, None]
    columns = rows, store.identities(rows), store.tasks_of(rows), store.classes_of(rows)
    places: dict[str, Places] = {}
    for row, identity, task, label in zip(*(column.tolist() for column in columns), strict=True):
        own = places.setdefault(f"{identity:016x}", {})
        own.setdefault((store.tasks[task].name, labels[label]), row)
    return places


def _fitting_row(found: Places, task: str, label: str | None) -> int:
    """Return the first row of that task and class, or -1. Without a label, any class fits."""
    for (own_task, own_label), row in found.items():
        if own_task == task and label in (own_label, None):
            return row
    return -1


def _problem(sample: str, found: Places) -> str:
    now = " and ".join(f"task {task!r}, class {label!r}" for task, label in found)
    return f"changed: {sample} is now in {now}" if now else f"missing: {sample}"


def refuse_differences(path: str, plans: list[FrozenPlan]) -> None:
    """Raise if the corpus of any of the plans lacks what the file at `path` names."""
    if len(plans) == 1:
        problems = plans[0].problems
        cause = f"The corpus is not the one that {path!r} was frozen from. It has"
        remedy = "Load the original data."
    else:
        problems = [
            f"{problem} (corpus {number})"
            for number, plan in enumerate(plans)
            for problem in plan.problems
        ]
        cause = f"The corpora are not those that {path!r} was frozen from. They have"
        remedy = "Load the original data, and give the corpora in the order of the Mix's sources."
    if problems:
        error = CorpusDiffersError(
            f"{cause} {counted(len(problems), 'difference')}:{bulleted(problems)}"
            f"A sample whose text was edited counts as missing. {remedy}"
        )
        error.problems = problems
        raise error
