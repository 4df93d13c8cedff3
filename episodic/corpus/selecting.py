"""Find the samples of a view whose fields have given values."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from episodic.columns import Array
from episodic.corpus.view import HIDDEN, Assignment, View
from episodic.errors import EpisodicError, unknown
from episodic.readers.memory.rows import IN_MEMORY
from episodic.rng import Ints
from episodic.schema.matching import VALUE_FIELDS
from episodic.schema.names import name_of, split_name, split_order

FIELDS = ("split", "task", "teacher", "language", "label", "group")


class FieldValues(NamedTuple):
    """A field's distinct values, sorted, and each row's place among them (-1 if it has none)."""

    names: list[str]
    of_row: Ints

    def places(self, kind: str, wanted: Iterable[str]) -> list[int]:
        numbers = {name: number for number, name in enumerate(self.names)}
        try:
            return [numbers[name] for name in wanted]
        except KeyError as error:
            raise EpisodicError(unknown(kind, error.args[0], self.names)) from None


def field_of(view: View, field: str, rows: Ints) -> FieldValues:
    store = view.store
    names: Sequence[str | None]
    codes: Array
    if field == "split":
        names, codes = [None, *view.splits], view.split_of_row[rows] - HIDDEN
    elif field == "group":
        _, first, codes = np.unique(store.groups(rows), return_index=True, return_inverse=True)
        names = [name or None for name in store.strings("group_name", rows[first])]
    elif field in store.kept:
        spelt = [_spelt(value) for value in store.kept_values(field, rows)]
        numbers = {name: number for number, name in enumerate(dict.fromkeys(spelt))}
        names, codes = list(numbers), np.array([numbers[name] for name in spelt])
    elif field == "label":
        names, codes = [None, *store.class_names], store.classes_of(rows) + 1
    else:
        names = [getattr(task, "name" if field == "task" else field) for task in store.tasks]
        codes = store.tasks_of(rows)
    present = {names[code] for code in np.flatnonzero(np.bincount(codes)).tolist()}
    distinct = sorted(name for name in present if name is not None)
    places: dict[str | None, int] = {name: place for place, name in enumerate(distinct)}
    return FieldValues(distinct, np.array([places.get(name, -1) for name in names])[codes])


def _spelt(value: object) -> str | None:
    return str(value) if isinstance(value, list | dict) else name_of(value)


def values_of(view: View, name: str, rows: Ints) -> list[Any]:
    """Return a field or a kept column of each row."""
    store = view.store
    if name in store.kept:
        return store.kept_values(name, rows)
    if name not in VALUE_FIELDS:
        message = unknown("field", name, [*VALUE_FIELDS, *store.kept])
        raise EpisodicError(f"{message} To store another column, name it in load's keep=.")
    if name == "file":
        return [None if file == IN_MEMORY else file for file in store.files(rows)]
    if name == "id":
        return store.ids(rows)
    field = field_of(view, name, rows)
    return [field.names[place] if place >= 0 else None for place in field.of_row.tolist()]


def names_in(field: str, values: object) -> list[str]:
    """Return one value or several as the corpus spells them."""
    if hasattr(values, "tolist"):
        values = values.tolist()
    several = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    return [split_name(value) if field == "split" else name_of(value) or "" for value in several]


def whole_task_names(view: View, names: list[str]) -> list[str]:
    """Return `names`, with a `task` field replaced by all its teachers' and languages' tasks."""
    tasks = [view.store.tasks[number] for number in view.task_numbers()]
    whole = []
    for name in names:
        whole += [task.name for task in tasks if name in (task.name, task.task_field)] or [name]
    return whole


def renamed(view: View, names: Mapping[str, str]) -> Assignment:
    new = [names.get(split, split) for split in view.splits]
    splits = sorted(set(new), key=split_order)
    return Assignment(splits, np.array([*map(splits.index, new), HIDDEN])[view.split_of_row])


def selected(view: View, wanted: Mapping[str, list[str]]) -> Assignment:
    rows = view.rows()
    chosen = np.ones(len(rows), bool)
    for field, names in wanted.items():
        if field not in (known := (*FIELDS, *view.store.kept)):
            raise EpisodicError(unknown("field", field, known))
        values = field_of(view, field, rows)
        if field == "task":
            names = whole_task_names(view, names)
        chosen &= np.isin(values.of_row, values.places(field, names))
    if not chosen.any():
        raise EpisodicError(f"No sample has all of {dict(wanted)}. Select on fewer fields.")
    return view.only(rows[chosen])
