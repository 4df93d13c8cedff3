"""Put a finished file or folder in its place."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from episodic._util.atomic.disk_errors import explaining_disk_errors, naming_in_errors
from episodic._util.atomic.locks import locking_folder
from episodic._util.atomic.staging import (
    DRAFT,
    check_intact,
    clear_abandoned,
    hidden_stem,
    is_staging,
    move_entries,
    staging,
)

# The endings of the hidden files that a job keeps for its output until that is written.
WORKING_ENDINGS = (".logits", ".lock")


def write_whole(path: Path, pieces: Iterable[bytes]) -> None:
    with explaining_disk_errors(path.parent), staging(path, path.parent) as stage:
        with naming_in_errors(stage), (stage / DRAFT).open("wb") as stream:
            stream.writelines(pieces)
        (stage / DRAFT).replace(path)


@contextmanager
def replacing(
    path: Path,
    replaced: Callable[[Path], Collection[str]] = lambda _: (),
    last: str | None = None,
) -> Iterator[Path]:
    """Yield an empty folder whose entries become those of `path` only if all goes well.

    A folder that exists is written into, since it may be a working directory or a mount point.

    Args:
        path: The folder to write.
        replaced: Gives the names in an existing folder that are to go. All others stay.
        last: The name of the entry that marks the folder as complete.
    """
    folder = working_folder(path)
    with explaining_disk_errors(folder), staging(path, folder) as stage:
        (stage / DRAFT).mkdir()
        yield stage / DRAFT
        check_intact(stage)
        if not path.is_dir():
            try:
                (stage / DRAFT).rename(path)
                return
            except OSError:
                if not path.is_dir():  # Otherwise another writer has just made it.
                    raise
        with locking_folder(path):
            move_entries(stage, path, replaced(path), last)


def working_folder(path: Path) -> Path:
    """Return the folder for the hidden files from which `path` is made."""
    return path if os.path.isdir(path) else path.parent


def is_vacant(path: Path, replaced: Callable[[Path], Collection[str]] = lambda _: ()) -> bool:
    """Return whether `path` is new, or a folder with only our hidden files and those `replaced`.

    What killed writers left of it is cleared first.
    """
    with explaining_disk_errors(path.parent):
        clear_abandoned(path.parent, path)
        if not path.is_dir():
            return not path.exists()
        with locking_folder(path):
            clear_abandoned(path, path)
            return all(
                is_staging(name)
                or (name.startswith(hidden_stem(path)) and name.endswith(WORKING_ENDINGS))
                for name in set(os.listdir(path)).difference(replaced(path))
            )
