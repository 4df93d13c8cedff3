"""Describe the tasks of a corpus from its cells, and find samples that do not fit theirs."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from episodic.columns import Array
from episodic.errors import DataError, EpisodicError, listed, unknown
from episodic.schema.names import natural_order, task_name
from episodic.schema.records import Cell, TaskParts
from episodic.schema.values import Form
from episodic.store.teacher import Kind, column_names, settle_kind


@dataclass(frozen=True, kw_only=True)
class Task:
    """The samples that have one task field, teacher and language, across all splits.

    Attributes:
        name: Those three, joined by slashes. Absent ones are left out.
        classes: The names of its classes, in natural order.
        kind: What its vectors are: a `Kind`.
        width: How many numbers each vector has.
        keyed: Whether the vectors were written as objects keyed by class.
        columns: The class of each of the teacher's columns, if the order is known.
    """

    name: str
    teacher: str | None
    language: str | None
    classes: list[str]
    kind: int
    width: int
    keyed: bool
    columns: list[str | None] | None

    @property
    def task_field(self) -> str | None:
        """The first part of its name: what it shares with other teachers and languages."""
        rest = task_name(None, self.teacher, self.language)
        return (self.name[: -len(rest) - 1] if rest else self.name) or None

    @property
    def parts(self) -> TaskParts:
        return self.task_field, self.teacher, self.language

    def translates(self, other: "Task") -> bool:
        """Return whether the two differ in nothing but their language."""
        return (self.task_field, self.teacher) == (other.task_field, other.teacher)

    @property
    def numbered(self) -> list[str | None]:
        """The classes by class number: the teacher's columns, then the rest in natural order."""
        known = set(self.columns or ())
        return [*(self.columns or ()), *(name for name in self.classes if name not in known)]

    @property
    def numbers(self) -> Sequence[int]:
        """The class number of each of `classes`."""
        if self.columns is None:
            return range(len(self.classes))
        numbers = {name: number for number, name in enumerate(self.numbered)}
        return [numbers[name] for name in self.classes]

    @property
    def form(self) -> Form:
        return tuple(map(str, self.columns or ())) if self.keyed else self.width


@dataclass(frozen=True, kw_only=True)
class TeacherOptions:
    """The arguments of `load` that say how to read teachers' vectors."""

    classes: Mapping[str, Sequence[str]]
    values: str | None

    def classes_of(self, parts: TaskParts) -> Sequence[str] | None:
        """Return the classes given under the most exact of the names that a task goes by."""
        return next((self.classes[key] for key in _keys(parts) if key in self.classes), None)


def _keys(parts: TaskParts) -> list[str]:
    task, teacher, language = parts
    with_task = [task_name(*parts), task_name(task, teacher, None), task] if task else []
    return [*with_task, task_name(None, teacher, language), teacher or ""]


def misfits(cells: Sequence[Cell], counts: Array) -> dict[int, str]:
    """Return why the vectors of some cells disagree with most of their task's, by cell number.

    A whole split may go without vectors, as a gold test set does.
    """
    forms: defaultdict[object, Counter[Form]] = defaultdict(Counter)
    taught_splits = set()
    for cell, count in zip(cells, counts.tolist(), strict=True):
        if cell.form and count:
            forms[cell.task_parts][cell.form] += count
            taught_splits.add((cell.split, cell.task_parts))
    usual = {task: tally.most_common(1)[0][0] for task, tally in forms.items()}
    return {
        number: f"its teacher_encoding has {_described(cell.form)}, but the others of task "
        f"{task_name(*cell.task_parts)!r} have {_described(usual[cell.task_parts])}"
        for number, cell in enumerate(cells)
        if (cell.split, cell.task_parts) in taught_splits and cell.form != usual[cell.task_parts]
    }


def _described(form: Form) -> str:
    return f"the classes {listed(form)}" if isinstance(form, tuple) else f"{form or 'no'} numbers"


def describe_tasks(
    cells: Sequence[Cell],
    of_row: Array,
    kinds: Array,
    choices: Array,
    options: TeacherOptions,
    class_orders: Sequence[Sequence[str]],
) -> list[Task]:
    """Return the tasks in order of name, given each row's cell, vector kind and top column."""
    kind = np.full(len(cells), -1, kinds.dtype)
    lowest, highest = np.full((2, len(cells)), [[2**31 - 1], [-1]], choices.dtype)
    np.maximum.at(kind, of_row, kinds)
    np.minimum.at(lowest, of_row, choices)
    np.maximum.at(highest, of_row, choices)

    by_task: defaultdict[TaskParts, list[int]] = defaultdict(list)
    for number in np.flatnonzero(kind >= 0).tolist():
        by_task[cells[number].task_parts].append(number)

    tasks = []
    for parts, numbers in by_task.items():
        name, (_, teacher, language) = task_name(*parts), parts
        classes = sorted({cells[n].label or "" for n in numbers} - {""}, key=natural_order)
        _refuse_case_twins(name, classes)
        task_kind = settle_kind(name, Kind(kind[numbers].max()), options.values)
        form: Form = 0
        tops: defaultdict[str, set[int]] = defaultdict(set)
        for number in numbers:
            form = cells[number].form or form
            if cells[number].form and (label := cells[number].label):
                tops[label] |= {int(lowest[number]), int(highest[number])}
        hot = {label: min(top) if len(top) == 1 else None for label, top in tops.items()}
        given = options.classes_of(parts)
        taught = list(tops) if form else classes
        tasks.append(
            Task(
                name=name,
                teacher=teacher,
                language=language,
                classes=classes,
                kind=int(task_kind),
                width=len(form) if isinstance(form, tuple) else form,
                keyed=isinstance(form, tuple),
                columns=column_names(
                    name,
                    form,
                    taught,
                    given,
                    hot if task_kind == Kind.ONE_HOT else None,
                    class_orders,
                ),
            )
        )
    _refuse_unclear_names(tasks, options)
    return sorted(tasks, key=lambda task: task.name)


def _refuse_case_twins(task: str, classes: list[str]) -> None:
    spellings = Counter(name.casefold() for name in classes)
    if len(spellings) < len(classes):
        twins = sorted((c for c in classes if spellings[c.casefold()] > 1), key=str.casefold)
        where = f" of task {task!r}" if task else ""
        raise DataError(
            f"The labels {listed(twins)}{where} differ only by letter case. Spell each class one "
            "way; if they are different classes, give them different names."
        )


def _refuse_unclear_names(tasks: list[Task], options: TeacherOptions) -> None:
    name, count = Counter(task.name for task in tasks).most_common(1)[0]
    if count > 1:
        twins = [task.parts for task in tasks if task.name == name]
        raise DataError(
            f"The (task, teacher, language) of {listed(twins)} would both be the task {name!r}. "
            "Rename one of them."
        )
    keys = {key for task in tasks for key in _keys(task.parts)}
    if options.classes and not options.classes.keys() & keys:
        wanted, teachers = next(iter(options.classes)), {task.teacher or "" for task in tasks}
        raise EpisodicError(f"teacher_classes: {unknown('teacher', wanted, sorted(teachers))}")
