"""Decide which kind of sample a folder holds, and which of its files are those samples."""

import re
from collections.abc import Iterable

from episodic.errors import DataError, counted
from episodic.readers.discovery.layout_advice import class_layout, class_levels
from episodic.readers.discovery.path_names import split_of
from episodic.readers.discovery.side_files import MOST_SIDE_FILES
from episodic.readers.discovery.walk import Folder
from episodic.readers.formats import TABLE_ENDINGS, endings_of, kind_of, may_hold_many
from episodic.schema.fields import KINDS
from episodic.schema.names import SPLIT_WORD

# Beside this many times as many files of another kind, a few files are only notes on them.
OUTNUMBERED = 10

_NOTES = re.compile(
    r"(readme|licen[cs]e|copying|citation|requirements|labels?|classes)([-_.][\w.-]*)?\.txt"
    r"|dataset_infos?\.json"
)


def data_files(
    folders: list[Folder], layout: str | None, preferred: str | None
) -> tuple[str, list[Folder]]:
    """Return the kind of sample that `folders` hold, and them with only its files."""
    if layout and (kind := kind_of(layout)):
        return kind, _only(folders, [e for e in endings_of(kind) if layout.lower().endswith(e)])
    found: dict[str, list[Folder]] = {}
    for kind in sorted(KINDS, key=lambda kind: kind != (preferred or "text")):
        found[kind] = own = _only(folders, list(endings_of(kind)))
        if own and (kind == preferred or _count(own) == _count(folders)):
            return kind, own

    weights = {kind: _weight(kind, found) for kind in found}
    first, second = sorted(weights, key=weights.__getitem__, reverse=True)[:2]
    if first != "text" and weights[first] < OUTNUMBERED * weights[second]:
        names = [next(iter(found[kind][0].files)) for kind in (first, second)]
        ending = names[0].rpartition(".")[2]
        has_classes = any(class_levels(folder.parts) for folder in found[first])
        pattern = class_layout(found[first]) or ("{label}/*" if has_classes else "*")
        raise DataError(
            f"The folder holds both {first} ({counted(_count(found[first]), 'file')}, such as "
            f"{names[0]!r}) and {second} (such as {names[1]!r}). Say which are the samples, as in "
            f'layout="{pattern}.{ending}", or move the others away.'
        )
    return first, found[first]


def _weight(kind: str, found: dict[str, list[Folder]]) -> int:
    """Return how strongly the files of a kind suggest that they are the samples."""
    if kind != "text":
        names = (name.lower() for folder in found[kind] for name in folder.files)
        return sum(1000 if may_hold_many(name) else 1 for name in names)
    # A .txt file at the top, or beside or above images or sound, is a list or a caption.
    media = [folder.parts for other in found.keys() - {"text"} for folder in found[other]]
    shared = {parts[:end] for parts in media for end in range(len(parts) + 1)}
    return sum(
        not name.lower().endswith(".txt") or (bool(folder.parts) and folder.parts not in shared)
        for folder in found["text"]
        for name in folder.files
        if not (shared and _is_list(name))
    )


def _is_list(name: str) -> bool:
    """Return whether a file beside images or sound is named as a list of a split is."""
    return name.lower().endswith((".txt", ".json")) and bool(
        SPLIT_WORD.search(name.lower()) or split_of(name)
    )


def _count(folders: list[Folder]) -> int:
    return sum(len(folder.files) for folder in folders)


def _twins_of_tables(names: Iterable[str]) -> set[str]:
    """Return the names that the tables among these files would have as .txt files."""
    plain = (name.lower().removesuffix(".gz") for name in names)
    return {f"{name.rpartition('.')[0]}.txt" for name in plain if name.endswith(TABLE_ENDINGS)}


def _only(folders: list[Folder], wanted: list[str]) -> list[Folder]:
    endings, kept = tuple(wanted), []
    for folder in folders:
        files = folder.ending_in(endings)
        if ".txt" in endings and len(files) <= MOST_SIDE_FILES:
            twins = _twins_of_tables(files)
            files = {n: status for n, status in files.items() if n.lower() not in twins}
        for ending in (".txt", ".json"):
            # Notes lie beside tables, or alone. Among samples, license.txt is a sample too.
            alike = folder._replace(files=files).ending_in((ending,))
            if alike and all(_NOTES.fullmatch(name.lower()) for name in alike):
                files = {name: status for name, status in files.items() if name not in alike}
        if files:
            kept.append(folder._replace(files=files))
    return kept
