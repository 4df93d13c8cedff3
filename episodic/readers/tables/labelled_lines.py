"""Read fastText's format: a text on each line, with a word such as `__label__card` in it."""

import re
from collections.abc import Iterator

from episodic.errors import DataError
from episodic.readers.contract import File, ReadOptions, Row
from episodic.readers.tables.text_streams import first_line_of, lines_of

_LABEL = re.compile(r"(?<!\S)__label__(\S*)\s*")
# In a table whose labels have kept the prefix, a separator follows the name at once.
_CELL = re.compile(r"[,;|]\S")


def has_labelled_lines(file: File) -> bool:
    line = first_line_of(file)
    found = _LABEL.search(line)
    return found is not None and not _CELL.search(found[1]) and not line.startswith(("{", '["'))


def read_labelled_lines(file: File, options: ReadOptions) -> Iterator[Row]:
    context = file.table_context()
    for number, line in enumerate(lines_of(file), 1):
        labels = _LABEL.findall(line)
        if len(labels) > 1:
            cause = f"it has {len(labels)} labels, and several for a sample are not served yet"
            yield number, DataError(f"{cause}; give each sample one"), context
        elif labels and labels[0]:
            yield number, {"text": _LABEL.sub("", line).strip(), "label": labels[0]}, context
        elif line.strip():
            yield number, DataError("it has no label; add one, as in __label__card"), context
