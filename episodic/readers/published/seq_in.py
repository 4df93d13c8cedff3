"""Read the layout of SNIPS, ATIS and others: texts in `seq.in`, line for line beside `label`."""

from collections.abc import Iterator
from pathlib import Path

from episodic.errors import DataError, counted
from episodic.readers.contract import File, Format, ReadOptions, Row
from episodic.readers.discovery.walk import Folder
from episodic.readers.tables.text_streams import lines_of

TEXTS, LABELS = "seq.in", "label"


def describe(everything: list[Folder], samples: list[Folder]) -> list[Folder] | None:
    """Have each file of labels watched for changes."""
    if not any(TEXTS in folder.files for folder in samples):
        return None
    folders = []
    for folder in samples:
        files = folder.files
        if TEXTS in files or not folder.parts:  # Its .txt files list the intents and the slots.
            files = {name: own for name, own in files.items() if not name.lower().endswith(".txt")}
        if files:
            notes = {TEXTS: [{LABELS: Path(folder.path, LABELS)}]} if TEXTS in files else {}
            folders.append(folder._replace(files=files, notes=notes))
    return folders


def read_texts_and_labels(file: File, options: ReadOptions) -> Iterator[Row]:
    path = Path(file.path).with_name(LABELS)
    if file.name != TEXTS or not path.is_file():
        raise DataError(
            f"it must be named {TEXTS!r}, beside a file {LABELS!r} with a line for each"
        )
    labels = File.at(path, file.encoding)
    (lines, filled), (label_lines, filled_labels) = _lengths(file), _lengths(labels)
    if filled > label_lines or filled_labels > lines:
        raise DataError(
            f"it has {counted(filled, 'line')}, and {LABELS!r} beside it has {filled_labels:,}; "
            "give each text one label"
        )
    # The name is the layout's own, and "seq" is no language.
    context = file.layout.of_table(file.folder.parts, TEXTS if options.layout else "")
    for number, (text, label) in enumerate(zip(lines_of(file), lines_of(labels), strict=False), 1):
        if text.strip() or label.strip():
            yield number, {"text": text.rstrip("\r\n"), "label": label}, context


def _lengths(file: File) -> tuple[int, int]:
    """Return how many lines a file has, with and without the blank ones at its end."""
    lines = filled = 0
    for lines, line in enumerate(lines_of(file), 1):
        filled = lines if line.strip() else filled
    return lines, filled


FORMATS = [
    Format(
        kind="text",
        endings=(TEXTS,),
        read=read_texts_and_labels,
        describe=describe,
        side_files=(LABELS,),
    )
]
