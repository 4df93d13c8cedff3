"""Files that are listed one by one, each with what the list says of it."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path

from episodic.readers.discovery.walk import Folder, Notes, status_at

Entry = tuple[Path, Notes]


@dataclass(frozen=True)
class ListedFiles:
    """Data for `load`: some files in or near the folder `root`, in this order.

    Stores of two `variant`s of one root do not replace each other in the cache.
    """

    root: Path
    entries: Sequence[Entry]
    variant: str = ""


def listed_folders(root: Path, entries: Iterable[Entry]) -> list[Folder]:
    """Return the files of `entries` as folders. A file that is listed twice gives two samples."""
    root = root.parent if root.is_file() else root

    @cache
    def parts_of(parent: str) -> tuple[str, ...]:
        folder = Path(parent)
        return folder.relative_to(root).parts if folder.is_relative_to(root) else (folder.name,)

    folders = []
    for parent, own in groupby(entries, key=lambda entry: os.path.dirname(entry[0])):
        notes: dict[str, list[Notes]] = {}
        for path, said in own:
            notes.setdefault(path.name, []).append(said)
        files = {name: status_at(os.path.join(parent, name)) for name in notes}
        said_at_all = {name: own for name, own in notes.items() if any(own) or len(own) > 1}
        folders.append(Folder(parent, parts_of(parent), files, notes=said_at_all))
    return folders
