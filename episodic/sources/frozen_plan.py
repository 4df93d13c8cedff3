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
    """The draws of `entries` in `view`. `splits` has the split that each side was drawn from."""

    def __init__(self, view: View, entries: list[Entry], splits: dict[str, str], path: str) -> None:
        store = view.store
        named = zip(store.task_of_class.tolist(), store.class_names, strict=True)
        numbers = {(store.tasks[task].name, name): n for n, (task, name) in enumerate(named)}
        rows: list[int] = []
        classes: list[int] = []
        problems: dict[tuple[str, str], str] = {}
        for side in SIDES:
            places = _places(view, {name for e in entries for name in e[side]}, splits[side])
            for index, entry in enumerate(entries):
                task = entry.get(f"{side}_task") or entry["task"]
                for name in entry["classes"]:
                    classes.append(numbers.get((task, name), -1))
                    if classes[-1] < 0:
                        problems[task, name] = f"missing: class {name!r} of task {task!r}"
                texts = entry.get(f"{side}_texts") or [None] * len(entry[side])
                for name, label, text in zip(
                    entry[side], entry[f"{side}_labels"], texts, strict=True
                ):
                    wanted = None if label == IGNORED else entry["classes"][label]
                    found = places.get(name, {})
                    fitting = [
                        r for (t, c), r in found.items() if t == task and wanted in (c, None)
                    ]
                    rows += fitting[:1]
                    if not fitting:
                        shown = f"{name} {text!r:.80}" if text else name
                        sample = f"{shown} of task {task!r}, class {wanted!r} (episode {index})"
                        problems.setdefault((task, name), _problem(sample, found))
        if problems:
            raise _refusal(path, list(problems.values()))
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


def _places(view: View, names: set[str], split: str) -> dict[str, Places]:
    store, rows = view.store, view.rows()
    identities = store.arrays["identity"]
    rows = rows[np.isin(identities[rows], np.array([int(name, 16) for name in names], np.uint64))]
    # Among equal samples, the one that episodes of that split would draw.
    ranking = [store.arrays[name][rows] for name in ("teacher_hash", "group", "augmented")]
    elsewhere = np.array([name != split for name in view.splits])[view.split_of_row[rows]]
    rows = rows[np.lexsort([*ranking, elsewhere])]
    cells, labels = store.arrays["cell"][rows], [*store.class_names, None]
    columns = rows, identities[rows], store.cells["task"][cells], store.cells["class"][cells]
    places: dict[str, Places] = {}
    for row, identity, task, label in zip(*(column.tolist() for column in columns), strict=True):
        own = places.setdefault(f"{identity:016x}", {})
        own.setdefault((store.tasks[task].name, labels[label]), row)
    return places


def _problem(sample: str, found: Places) -> str:
    now = " and ".join(f"task {task!r}, class {label!r}" for task, label in found)
    return f"changed: {sample} is now in {now}" if now else f"missing: {sample}"


def _refusal(path: str, problems: list[str]) -> CorpusDiffersError:
    error = CorpusDiffersError(
        f"The corpus is not the one that {path!r} was frozen from. It has "
        f"{counted(len(problems), 'difference')}:{bulleted(problems)}"
        "A sample whose text was edited counts as missing. Load the original data."
    )
    error.problems = problems
    return error
