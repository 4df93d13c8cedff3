"""Ask about manifests that can be read, but would likely give the wrong samples or no classes."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from episodic.errors import DataError, listed
from episodic.readers.contract import ReadOptions
from episodic.readers.discovery.layout_advice import class_layout, class_levels
from episodic.readers.discovery.listed_files import Entry
from episodic.readers.discovery.walk import Folder
from episodic.schema.matching import Schema
from episodic.schema.media import SLACK_SECONDS, WHOLE_FILES

PROBES = 16


def refuse_times_of_other_recordings(table: Path, entries: list[Entry], schema: Schema) -> None:
    """Refuse `start` and `end` that tell where each clip was cut from, as UrbanSound8K's do.

    Row by row, those that happen to fit would be cut again, and the rest could be skipped.
    """
    present = list(entries[0][1])
    start, end = (schema.column_of(name, present) for name in ("start", "end"))
    if not (start and end):
        return
    spans = []
    for file, row in entries:
        with suppress(KeyError, TypeError, ValueError, OverflowError):
            if float(row[start]) > SLACK_SECONDS:
                spans.append((file, float(row[start]), float(row[end])))
    probes = spans[:: max(len(spans) // PROBES, 1)]
    beyond, are_cut = [], True
    for file, first, last in probes:
        if (seconds := _seconds_in(file)) and last > seconds + SLACK_SECONDS:
            beyond.append(
                f"{file.name!r} lasts {seconds:g} seconds and has no sound from "
                f"{first:g} to {last:g}"
            )
            are_cut &= abs(last - first - seconds) <= SLACK_SECONDS
    if 2 * len(beyond) > len(probes) and (are_cut or len(beyond) > 2):
        raise DataError(
            f"The start and end in {str(table)!r} are not seconds of the files that it lists: "
            f"{beyond[0]}. If the clips are already cut, add {WHOLE_FILES}."
        )


def _seconds_in(file: Path) -> float | None:
    with suppress(ImportError, OSError, RuntimeError, TypeError, ValueError):  # Reading will tell.
        import soundfile  # type: ignore[import-untyped]

        return float(soundfile.info(file).duration)
    return None


def ask_about_class_folders(
    table: Path, folders: Sequence[Folder], kind: str, options: ReadOptions
) -> None:
    """Refuse to leave unlabelled the files of a manifest that lie in folders like classes."""
    schema = options.for_kind(kind).schema
    if options.layout or "label" in schema.columns or kind == "features":
        return
    present = list({c for f in folders for rows in f.notes.values() for c in rows[0]})
    targets = ["label", "score"]
    # The folders of transcribed speech are speakers or chapters, unless it is an audiofolder.
    if kind == "audio" and not table.name.lower().startswith("metadata."):
        targets.append("text")
    if any(schema.column_of(name, present) for name in targets):
        return
    if not (layout := class_layout(folders)):
        return
    classes = sorted({class_levels(folder.parts)[-1] for folder in folders})
    if len(classes) == sum(len(f.files) for f in folders):
        return
    raise DataError(
        f"{str(table)!r} has no label, and its files lie in folders such as {listed(classes)}. If "
        f'those are the classes, pass layout="{layout}", '
        f"columns={{'file': {folders[0].file_column!r}}}. Otherwise name the column with "
        "columns={'label': ...}, or pass columns={'label': None} for unlabelled data."
    )
