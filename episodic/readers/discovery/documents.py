"""Find the documents in class folders: also those without an ending, and none of their notes."""

import re
from collections import Counter

from episodic.readers.discovery.folder_levels import AUGMENTED
from episodic.readers.discovery.walk import Folder

# More text files than this in one folder are samples, wherever they lie.
MOST_NOTES = 30

_NOTE = re.compile(r"(?i)readme|licen[cs]e|copying|citation|changelog|makefile|icon\r")


def with_bare_documents(everything: list[Folder], folders: list[Folder]) -> list[Folder]:
    """Return `folders` and the files without an ending, if most documents are such files."""
    if not all(name.lower().endswith(".txt") for folder in folders for name in folder.files):
        return folders
    bare = {
        folder.path: {n for n in folder.files if "." not in n and not _NOTE.fullmatch(n)}
        for folder in everything
        if folder.parts
    }
    others = sum(len(folder.files) for folder in everything if bare.get(folder.path))
    count = sum(map(len, bare.values()))
    # Among more files of other types, they are only notes on those.
    if 2 * count <= others or count <= sum(len(folder.files) for folder in folders):
        return folders
    for folder in folders:
        bare.setdefault(folder.path, set()).update(folder.files)
    return [
        folder._replace(files={n: status for n, status in folder.files.items() if n in names})
        for folder in everything
        if (names := bare.get(folder.path))
    ]


def without_notes_above(folders: list[Folder], layout: str | None) -> list[Folder]:
    """Return `folders` without the few text files that lie above several folders of documents."""
    if layout and "/" not in layout and ("*" in layout or "." in layout):
        return folders  # It speaks of files alone, at whatever depth.
    folders_below: Counter[tuple[str, ...]] = Counter()
    for folder in folders:
        if folder.parts[-1:] != (AUGMENTED,) and any(map(is_document, folder.files)):
            folders_below.update(folder.parts[:end] for end in range(len(folder.parts)))
    kept = []
    for folder in folders:
        files = folder.files
        if folders_below[folder.parts] > 1 and len(files) <= MOST_NOTES:
            files = {n: status for n, status in files.items() if not _is_plain_text(n)}
        if files:
            kept.append(folder._replace(files=files))
    return kept


def is_document(name: str) -> bool:
    return _is_plain_text(name) or name.lower().endswith(".json")


def _is_plain_text(name: str) -> bool:
    return name.lower().endswith(".txt") or "." not in name
