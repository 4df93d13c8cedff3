"""Find the samples of a view whose fields have given values."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from episodic.columns import Array
from episodic.corpus.view import HIDDEN, Assignment, View
from episodic.errors import EpisodicError, unknown
from episodic.rng import Ints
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
        names, codes = view.splits, view.split_of_row[rows]
    elif field == "group":
        _, first, codes = np.unique(store.groups(rows), return_index=True, return_inverse=True)
        names = [name or None for name in store.strings("group_name", rows[first])]
    elif field == "label":
        names, codes = [None, *store.class_names], store.classes_of(rows) + 1
    else:
        names = [getattr(task, "name" if field == "task" else field) for task in store.tasks]
        codes = store.tasks_of(rows)
    present = {names[code] for code in np.flatnonzero(np.bincount(codes)).tolist()}
    distinct = sorted(name for name in present if name is not None)
    places: dict[str | None, int] = {name: place for place, name in enumerate(distinct)}
    return FieldValues(distinct, np.array([places.get(name, -1) for name in names])[codes])


def names_in(field: str, values: object) -> list[str]:
    """Return one value or several as the corpus spells them."""
    if hasattr(values, "tolist"):
        values = values.tolist()
    several = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    return [split_name(value) if field == "split" else name_of(value) or "" for value in several]


def renamed(view: View, names: Mapping[str, str]) -> Assignment:
    new = [names.get(split, split) for split in view.splits]
    splits = sorted(set(new), key=split_order)
    return Assignment(splits, np.array([*map(splits.index, new), HIDDEN])[view.split_of_row])


def selected(view: View, wanted: Mapping[str, list[str]]) -> Assignment:
    rows = view.rows()
    chosen = np.ones(len(rows), bool)
    for field, names in wanted.items():
        if field not in FIELDS:
            raise EpisodicError(unknown("field", field, FIELDS))
        values = field_of(view, field, rows)
        chosen &= np.isin(values.of_row, values.places(field, names))
    if not chosen.any():
        raise EpisodicError(f"No sample has all of {dict(wanted)}. Select on fewer fields.")
    return view.only(rows[chosen])
