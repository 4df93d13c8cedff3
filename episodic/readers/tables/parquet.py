"""What Arrow files and the tables behind `datasets` objects have in common."""

from collections.abc import Mapping, Sequence
from typing import Any

BATCH_ROWS = 1000

ClassNames = Mapping[str, Sequence[str]]


def with_class_names(row: dict[str, Any], names: ClassNames) -> dict[str, Any]:
    """Replace the numbers of `ClassLabel` columns by names, and -1 by no label."""
    for column, classes in names.items():
        if isinstance(number := row.get(column), int) and number < len(classes):
            row[column] = classes[number] if number >= 0 else None
    return row
