"""Work out what a teacher's numbers are, and which column belongs to which class."""

from collections.abc import Mapping, Sequence
from enum import IntEnum

import numpy as np

from episodic.columns import Array, Ragged
from episodic.errors import DataError, listed
from episodic.schema.names import as_integer, name_of
from episodic.schema.values import Form

# Probabilities are often saved with two or three decimals. The excess absorbs float32's error.
SUM_TOLERANCE = 0.02 + 1e-6
# The logit of probability 0. It is finite, so that products with 0 stay free of NaN.
FLOOR = np.float32(-10_000)


class Kind(IntEnum):
    """What a vector can be. A task is of the highest kind among its vectors."""

    NONE = 0
    ONE_HOT = 1
    PROBABILITIES = 2
    AMBIGUOUS = 3
    LOGITS = 4


def summarise(vectors: Ragged) -> tuple[Array, Array]:
    """Return the kind of each vector and the column of its largest value (-1 if it is empty)."""
    kinds = np.zeros(len(vectors.lengths), np.int8)
    choices = np.full(len(kinds), -1)
    starts = vectors.lengths.cumsum() - vectors.lengths
    for width in np.unique(vectors.lengths[vectors.lengths > 0]):
        rows = np.flatnonzero(vectors.lengths == width)
        values = vectors.values[starts[rows, None] + np.arange(width)]
        total, highest = values.sum(1, np.float64), values.max(1)
        non_negative = values.min(1) >= 0
        kinds[rows] = np.select(
            [
                non_negative & (highest == 1) & (total == 1),
                non_negative & (abs(total - 1) <= SUM_TOLERANCE),
                non_negative & (highest <= 1),
            ],
            [Kind.ONE_HOT, Kind.PROBABILITIES, Kind.AMBIGUOUS],
            Kind.LOGITS,
        )
        choices[rows] = values.argmax(1)
    return kinds, choices


def settle_kind(task: str, kind: Kind, teacher_values: str | None) -> Kind:
    if kind != Kind.AMBIGUOUS:
        return kind
    if teacher_values is None:
        raise DataError(
            f"The teacher_encoding values of task {task!r} all lie in [0, 1], but some vectors do "
            'not sum to 1. Say what they are with teacher_values="probabilities" or "logits".'
        )
    return Kind[teacher_values.upper()]


def column_names(
    task: str,
    form: Form,
    taught: Sequence[str],
    given: Sequence[str] | None,
    hot: Mapping[str, int | None] | None,
    declared: Sequence[Sequence[str]],
) -> list[str | None] | None:
    """Return the class of each of the teacher's columns, or None if nothing tells.

    Args:
        task: The task's name.
        form: The width of its vectors, or their keys.
        taught: Its classes that have vectors.
        given: The user's `teacher_classes` for it.
        hot: If all its vectors are one-hot, each class's column, or None if that varies.
        declared: The names of the data's `ClassLabel` columns, each in the order of its numbers.
    """
    if isinstance(form, tuple) or given is not None:
        names = form if isinstance(form, tuple) else given or ()
        origin = "teacher_encoding" if isinstance(form, tuple) else "teacher_classes"
        if isinstance(form, int) and form not in (0, len(names)):
            raise DataError(
                f"teacher_classes has {len(names)} names for task {task!r}, whose vectors have "
                f"{form} numbers. Give one name for each number, in order."
            )
        if missing := sorted(set(taught) - set(names)):
            raise DataError(
                f"The {origin} of task {task!r} does not name the classes {listed(missing)}, "
                f"only {listed(names)}. Spell them as the labels are spelt."
            )
        return list(names)
    assert isinstance(form, int)
    for columns in (hot, _numbered(taught, declared)):
        by_column = {column: name for name, column in (columns or {}).items()}
        fits = all(column is not None and 0 <= column < form for column in by_column)
        if form and fits and len(by_column) == len(taught):
            return [by_column.get(column) for column in range(form)]
    return None


def _numbered(
    classes: Sequence[str], declared: Sequence[Sequence[str]]
) -> Mapping[str, int | None] | None:
    """Return the number of each class, if all are named by integers.

    A `ClassLabel` numbers its names itself: sorted as text, "10" is its class 2.
    """
    by_name = {name: as_integer(name) for name in classes}
    if None in by_name.values():
        return None
    numberings = []
    for order in declared:
        numbers = {name_of(name): number for number, name in enumerate(order)}
        if numbers.keys() >= by_name.keys():
            numberings.append({name: numbers[name] for name in classes})
    if any(numbering != numberings[0] for numbering in numberings):
        return None
    return numberings[0] if numberings else by_name
