"""Read rows in memory that hold images or sound.

They are written to a zip file first, as texts are to JSON Lines, and then decoded like any others.
"""

import copy
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile, ZipInfo

import xxhash

from episodic.errors import DataError, EpisodicError, listed
from episodic.readers.discovery.archives import list_archive
from episodic.readers.discovery.manifests import FIELDS, fields_of_columns
from episodic.readers.discovery.walk import Folder
from episodic.readers.media.objects import file_content, kind_held
from episodic.readers.tables.in_memory import IN_MEMORY, Declared, plain
from episodic.schema.fields import MEDIA_COLUMNS, Chosen, folded
from episodic.schema.media import SPEAKER, Notes

PEEKED_ROWS = 32

# The decoders go by content, so any ending of the kind serves.
_ENDINGS = {"images": "png", "audio": "wav"}
_NOTED = ("label", "group", SPEAKER, "text", "split", "language")


class MediaColumn(NamedTuple):
    name: str
    kind: str


def peeked(rows: Iterator[Any]) -> tuple[list[Any], MediaColumn | None]:
    """Take rows until one shows whether they hold images or clips. Return them, and that column."""
    taken: list[Any] = []
    for row in islice(rows, PEEKED_ROWS):
        if not isinstance(row, Mapping):
            return [*taken, row], None
        has_blank = any(v is None or (isinstance(v, float) and v != v) for v in row.values())
        if (column := _media_column(row)) or not has_blank:
            return [*taken, row], column
        # A generator may fill the same dict or array again.
        taken.append({name: copy.copy(value) for name, value in row.items()})
    return taken, None


def _media_column(row: Mapping[str, object]) -> MediaColumn | None:
    found = {name: kind for name, value in row.items() if (kind := kind_held(name, value))}
    names = [name for name in found if folded(str(name)) in MEDIA_COLUMNS] or list(found)
    if len(names) > 1:
        raise DataError(
            f"The samples could be any of the columns {listed(names)}. Leave only one of them, or "
            "name it 'image' or 'audio'."
        )
    return MediaColumn(names[0], found[names[0]]) if names else None


def spool_media(
    rows: Iterable[Any], column: MediaColumn, chosen: Chosen, path: Path
) -> tuple[str, Folder]:
    """Write the `column` of `rows` to `path`. Return their digest, and them as a folder."""
    digest = xxhash.xxh3_128()
    notes: dict[str, list[Notes]] = {}
    fields: dict[tuple[str, ...], list[str | None]] = {}
    with ZipFile(path, "w") as archive:
        for number, row in enumerate(rows, 1):
            try:
                said = _noted(row, column.name, chosen, fields)
                content = file_content(row.get(column.name), column.kind)
            except EpisodicError:
                raise
            except Exception as error:  # Pillow raises errors of many types.
                said, content = {"problem": str(error) or "its image is closed or damaged"}, b""
            archive.writestr(ZipInfo(name := f"{number:010}.{_ENDINGS[column.kind]}"), content)
            notes[name] = [said]
            digest.update(b"%a %d %b" % (said, len(content), content))
    return digest.hexdigest(), list_archive(path)[0]._replace(notes=notes)


def _noted(
    row: object, column: str, chosen: Chosen, fields: dict[tuple[str, ...], list[str | None]]
) -> Notes:
    """Return what a row's other columns say. `fields` remembers the meaning of each set of them."""
    if not isinstance(row, Mapping):
        raise ValueError(f"it is a {type(row).__name__}, not a dict")
    names = tuple(n for n in row if n != column and FIELDS.get(folded(str(n))) != "path")
    if names not in fields:
        fields[names] = fields_of_columns(IN_MEMORY, [*map(str, names)], chosen)
    said: dict[str, object] = {}
    for name, field in zip(names, fields[names], strict=True):
        # Pandas marks what is missing with NaN.
        if field in _NOTED and (value := plain(row[name])) is not None and value == value:
            if not isinstance(value, str | int | float):
                raise ValueError(f"its {field} must be one text or number, not {value!r:.40}")
            said[field] = str(value) if field == "text" else value
    return {**said, **sample.notes} if isinstance(sample := row.get(column), Declared) else said
