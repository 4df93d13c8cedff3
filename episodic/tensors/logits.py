"""Look up teachers' logits for the drawn classes, so that one softmax serves every task."""

import numpy as np

from episodic.columns import Array
from episodic.corpus.view import View
from episodic.plans.draws import Draw
from episodic.rng import Ints
from episodic.store.prefetching import Prefetcher
from episodic.store.teacher import FLOOR, Kind
from episodic.tensors.padding import windows


class TeacherLogits:
    """The logits of one corpus. `labels_only` marks the tasks whose vectors are to be ignored."""

    def __init__(self, view: View, labels_only: Array) -> None:
        store = view.store
        self._tasks, self._one_hot_rows = store.tasks, view.gold_among_logits
        self._values = store.values("teacher_encoding")
        self._offsets = store.offsets("teacher_encoding")
        self._longest = store.max_length("teacher_encoding")
        self._large = Prefetcher.of(self._values)
        kinds = np.array([task.kind for task in store.tasks])
        ordered = np.array([task.columns is not None for task in store.tasks])
        self._unordered = ~ordered & ~labels_only & (kinds != Kind.NONE)
        self._any_unordered = bool(self._unordered.any())
        self._widths = np.where(ordered & ~labels_only, [task.width for task in store.tasks], 0)
        self._is_logits = kinds == Kind.LOGITS
        # The tasks whose stored values can all be served as they are.
        class_widths = self._widths[store.task_of_class]
        self._plain = self._is_logits & (self._widths > 0)
        self._plain[store.task_of_class[store.class_numbers >= class_widths]] = False
        self._plain[store.partly_taught_tasks()] = False
        if self._one_hot_rows is not None:
            self._plain[store.tasks_of(self._one_hot_rows)] = False

    def why_not(self, tasks: Ints) -> str | None:
        """Return why some of `tasks` have no logits, if that is so."""
        if not self._any_unordered or not self._unordered[tasks].any():
            return None
        task = self._tasks[tasks[self._unordered[tasks]][0]]
        return (
            f"Nothing says which of the {task.width} numbers in the teacher_encoding of task "
            f"{task.name!r} belongs to which class. Give the order to load, as in "
            f"teacher_classes={{{task.teacher or task.name!r}: [first, second, ...]}}, "
            "or use the labels."
        )

    def of(self, draw: Draw, tasks: Ints, columns: Ints) -> Array:
        """Return `[rows, ways]` logits.

        Args:
            draw: The rows.
            tasks: The task of each segment.
            columns: `[segments, ways]`: the class number of each label, or -1 past the last.
        """
        counts = draw.offsets[1:] - draw.offsets[:-1]
        starts = self._offsets.take(draw.rows)
        logits = self._look_up(starts, columns.repeat(counts, 0))
        if not self._plain.take(tasks).all():
            widths = self._widths[tasks]
            scored = (columns >= 0) & (columns < widths[:, None])
            has_vector = self._offsets[1:].take(draw.rows) > starts
            scored = scored.repeat(counts, 0) & has_vector[:, None]
            with np.errstate(divide="ignore", invalid="ignore"):
                logs = np.fmax(np.log(logits), FLOOR)
            is_logits = self._is_logits[tasks].repeat(counts)
            if self._one_hot_rows is not None:
                is_logits &= ~self._one_hot_rows[draw.rows]
            logits = np.where(is_logits[:, None], logits, logs)
            logits = np.where(scored, logits, FLOOR)
            blank = np.flatnonzero((logits == FLOOR).all(1) & (draw.labels >= 0))
            logits[blank, draw.labels[blank]] = 0
        if columns.min(initial=0) < 0:
            logits[(columns < 0).repeat(counts, 0)] = FLOOR
        return logits

    def _look_up(self, starts: Ints, places: Ints) -> Array:
        """Return the value at each of a row's `places`, which count from its start."""
        values, ways = self._values, places.shape[1]
        if self._large:
            self._large.ask_for(starts, self._longest)
        if ways >= 8 and self._longest <= 8 * ways:
            # Reading a whole vector is quicker than reading many scattered values of it.
            values = windows(values, self._longest)[starts].view(values.dtype)
            starts = np.arange(0, len(values), self._longest)
        places += starts[:, None]
        return values.take(places, mode="clip")


class LabelLogits:
    """Labels as logits, for a corpus without a teacher in a `Mix` with one that has a teacher."""

    def why_not(self, tasks: Ints) -> None:
        return None

    def of(self, draw: Draw, tasks: Ints, columns: Ints) -> Array:
        ways = columns.shape[1]
        # Row `ways` is for open-set queries, which belong to none of the classes.
        by_label = (1 - np.eye(ways + 1, ways, dtype=np.float32)) * FLOOR
        return by_label.take(np.where(draw.labels < 0, ways, draw.labels), 0)
