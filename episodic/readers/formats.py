"""Choose the files that hold data, and the reader for each."""

import re
from collections.abc import Iterator

from episodic.errors import DataError, counted
from episodic.readers.contract import File, Reader, ReadOptions, Row
from episodic.readers.discovery.walk import Folder
from episodic.readers.media import images, sound
from episodic.readers.published import idx as image_tables
from episodic.readers.tables.delimited import read_delimited
from episodic.readers.tables.json_files import read_json, read_json_lines
from episodic.readers.tables.parquet import read_parquet
from episodic.readers.tables.plain_text import read_text
from episodic.readers.tables.workbooks import read_workbook

_REMEDIES = {
    "text": "CSV, xlsx, Parquet or JSON Lines, or for a saved dataset pass "
    "datasets.load_from_disk(...)",
    "images": "PNG or JPEG",
    "audio": "WAV or FLAC",
    "features": ".npy",
}


def refuse(file: File, options: ReadOptions) -> Iterator[Row]:
    raise DataError(f"its format is not one that is read; save it as {_REMEDIES[file.layout.kind]}")


_TEXT_FORMATS: dict[str, Reader] = {
    ".json": read_json,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".txt": read_text,
}
# By kind of sample and by ending. What is refused would otherwise be lost without a word.
READERS: dict[str, dict[str, Reader]] = {
    "text": {
        **_TEXT_FORMATS,
        ".parquet": read_parquet,
        ".xlsx": read_workbook,
        **dict.fromkeys((".xls", ".ods", ".arrow", ".feather", ".bz2", ".xz", ".zst"), refuse),
        **{f"{ending}.gz": reader for ending, reader in _TEXT_FORMATS.items()},
    },
    "images": {
        **dict.fromkeys(images.ENDINGS, images.read_image),
        **image_tables.READERS,
        **dict.fromkeys((".heic", ".heif", ".avif", ".jxl", ".jp2", ".tga"), refuse),
    },
    "audio": {
        **dict.fromkeys(sound.ENDINGS, sound.read_sound),
        **dict.fromkeys((".m4a", ".aac", ".wma", ".amr", ".webm"), refuse),
    },
    "features": {".npy": sound.read_features},
}
# A small file of these can hold any number of samples.
MANY_SAMPLES = (".gz", ".parquet", ".xlsx", *image_tables.READERS)
# Beside this many times as many files of another kind, a few files are only notes on them.
OUTNUMBERED = 10

_NOTES = re.compile(
    r"(readme|licen[cs]e|copying|citation|requirements|labels?|classes)([-_.][\w.-]*)?\.txt"
    r"|dataset_infos?\.json"
)


def reader_for(file: File) -> Reader:
    name = file.name.lower()
    for ending, reader in READERS[file.layout.kind].items():
        if name.endswith(ending):
            return reader
    return refuse


def kind_of(name: str) -> str | None:
    return next((k for k, endings in READERS.items() if name.lower().endswith((*endings,))), None)


def data_files(
    folders: list[Folder], layout: str | None, preferred: str | None
) -> tuple[str, list[Folder]]:
    """Return the kind of sample that `folders` hold, and them with only its files."""
    if layout and (kind := kind_of(layout)):
        return kind, _only(folders, [e for e in READERS[kind] if layout.lower().endswith(e)])
    found: dict[str, list[Folder]] = {}
    for kind in sorted(READERS, key=lambda kind: kind != (preferred or "text")):
        found[kind] = own = _only(folders, list(READERS[kind]))
        if own and (kind == preferred or _count(own) == _count(folders)):
            return kind, own

    weights = {kind: _weight(kind, found) for kind in found}
    first, second = sorted(weights, key=weights.__getitem__, reverse=True)[:2]
    if first != "text" and weights[first] < OUTNUMBERED * weights[second]:
        names = [next(iter(found[kind][0].files)) for kind in (first, second)]
        raise DataError(
            f"The folder holds both {first} ({counted(_count(found[first]), 'file')}, such as "
            f"{names[0]!r}) and {second} (such as {names[1]!r}). Say which are the samples, as in "
            f'layout="{{label}}/*.{names[0].rpartition(".")[2]}", or move the others away.'
        )
    return first, found[first]


def _weight(kind: str, found: dict[str, list[Folder]]) -> int:
    """Return how strongly the files of a kind suggest that they are the samples."""
    if kind != "text":
        names = (name.lower() for folder in found[kind] for name in folder.files)
        return sum(1000 if name.endswith(MANY_SAMPLES) else 1 for name in names)
    # A .txt file at the top, or beside images or sound, is a list, a caption or a transcript.
    shared = {folder.path for other in found.keys() - {"text"} for folder in found[other]}
    return sum(
        not name.lower().endswith(".txt") or (bool(folder.parts) and folder.path not in shared)
        for folder in found["text"]
        for name in folder.files
    )


def _count(folders: list[Folder]) -> int:
    return sum(len(folder.files) for folder in folders)


def _only(folders: list[Folder], wanted: list[str]) -> list[Folder]:
    endings, kept = tuple(wanted), []
    for folder in folders:
        files = {n: status for n, status in folder.files.items() if n.lower().endswith(endings)}
        for ending in (".txt", ".json"):
            # Notes lie beside tables, or alone. Among samples, license.txt is a sample too.
            alike = (name for name in files if name.lower().endswith(ending))
            if all(_NOTES.fullmatch(name.lower()) for name in alike):
                files = {n: status for n, status in files.items() if not n.lower().endswith(ending)}
        if files:
            kept.append(folder._replace(files=files))
    return kept
