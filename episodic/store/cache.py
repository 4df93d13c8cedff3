"""Keep built stores: one folder per source and settings, one store in it per state of the files."""

import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from filelock import FileLock
from platformdirs import user_cache_path

from episodic.atomic import explaining_disk_errors, hidden_beside, replacing
from episodic.errors import DataError
from episodic.store.mapped import INDEX, Mapped, hold

Kind = TypeVar("Kind", bound=Mapped)

LOCK = "build.lock"
# Each build clears out the stores that nothing has used for this long.
KEEP_DAYS = 60


def cache_folder(chosen: str | os.PathLike[str] | None) -> Path:
    folder = chosen or os.environ.get("EPISODIC_CACHE") or user_cache_path("episodic")
    return Path(folder).expanduser().resolve()


def open_or_build(
    kind: type[Kind], path: Path, build: Callable[[Path, Kind | None], None], *, rebuild: bool
) -> Kind:
    """Open the store at `path`. If it is missing or damaged, one process builds and others wait.

    `build` gets an empty folder, and an earlier store of the same source and settings if any.
    """
    shelf = path.parent
    with suppress(OSError):  # The shelf's time says when it was last used.
        os.utime(shelf)
    if not rebuild and (store := _opened(kind, path)):
        return store
    with explaining_disk_errors(shelf):
        shelf.mkdir(parents=True, exist_ok=True)
        with FileLock(shelf / LOCK):
            if not rebuild and (store := _opened(kind, path)):
                return store
            _remove_drafts(shelf)
            with replacing(path) as draft:
                build(draft, None if rebuild else newest_store(kind, shelf))
            store = kind(path)
            for older in set(shelf.iterdir()) - {path}:
                remove_unless_open(older)
    for other in shelves(shelf.parent):
        if days_unused(other) > KEEP_DAYS:
            clear(other)
    return store


def shelves(cache: Path) -> list[Path]:
    """Return the cache's folders, each of which holds the stores of one source and settings."""
    return sorted(lock.parent for lock in cache.glob(f"{'[0-9a-f]' * 32}/{LOCK}"))


def days_unused(shelf: Path) -> float:
    with suppress(OSError):
        return (time.time() - shelf.stat().st_mtime) / 86_400
    return 0


def newest_store(kind: type[Kind], shelf: Path) -> Kind | None:
    indexes = sorted(shelf.glob(f"[!.]*/{INDEX}"), key=os.path.getmtime)
    return _opened(kind, indexes[-1].parent) if indexes else None


def clear(shelf: Path, keep: Path | None = None) -> None:
    """Delete what a shelf holds, except `keep` and whatever is open or being built."""
    with suppress(OSError), FileLock(shelf / LOCK, timeout=0):
        used = shelf.stat()
        _remove_drafts(shelf)
        for store in set(shelf.iterdir()) - {keep}:
            remove_unless_open(store)
        os.utime(shelf, (used.st_atime, used.st_mtime))
        if not any(path.is_dir() for path in shelf.iterdir()):
            shutil.rmtree(shelf)


def _opened(kind: type[Kind], path: Path) -> Kind | None:
    with suppress(DataError):
        return kind(path)
    return None


def _remove_drafts(shelf: Path) -> None:
    for abandoned in shelf.glob(".*"):  # What killed builds left.
        shutil.rmtree(abandoned, ignore_errors=True)


def remove_unless_open(path: Path) -> None:
    """Delete the store at `path`, unless a corpus in some process has it open."""
    with suppress(OSError), (path / INDEX).open("r+b") as index:
        if hold(index.fileno(), alone=True):
            shutil.rmtree(path.rename(hidden_beside(path)), ignore_errors=True)
