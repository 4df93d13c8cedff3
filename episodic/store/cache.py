"""Keep built stores: one folder per source and settings, one store in it per state of the files."""

import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from platformdirs import user_cache_path

from episodic._util.atomic.disk_errors import SystemLimitError, explaining_disk_errors
from episodic._util.atomic.locks import Lock, locking, try_lock
from episodic._util.atomic.staging import DRAFT, REPLACED, check_intact, clear_abandoned, staging
from episodic.errors import DataError
from episodic.rng import digest
from episodic.store.in_use import READERS_LOCK, SHELF_NAME, create_lock_file, excluding_readers
from episodic.store.mapped import INDEX, Mapped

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
    common, cache = path.parent, path.parent.parent

    def existing() -> Kind | None:
        if not rebuild:
            for shelf in dict.fromkeys([_own_shelf(common), common]):
                if store := _opened(kind, _latest_copy(shelf, path.name)[0]):
                    with suppress(OSError):  # The shelf's time says when it was last used.
                        os.utime(shelf)
                    return store
        return None

    if store := existing():
        return store
    with explaining_disk_errors(cache, "another cache with cache_dir= or $EPISODIC_CACHE"):
        common.mkdir(parents=True, exist_ok=True)
        (shelf := _own_shelf(common)).mkdir(exist_ok=True)
        with _locking_shelf(shelf, wait=True) as lock:
            if store := existing():
                return store
            _remove_drafts(shelf, lock)
            with staging(path, shelf) as stage:
                (stage / DRAFT).mkdir()
                former = None if rebuild else newest_store(kind, shelf, common)
                build(stage / DRAFT, former)
                del former  # While it is open, it cannot be deleted.
                check_intact(stage)
                # Without locks, several processes build, and all take the first store to be ready.
                store = existing() or kind(_publish(stage, path.name))
            for older in set(shelf.iterdir()) - {store.path}:
                remove_unless_open(older, if_unsure=False)
    for other in shelves(cache):
        if days_unused(other) > KEEP_DAYS:
            clear(other)
    return store


def shelves(cache: Path) -> list[Path]:
    """Return the cache's folders, each of which holds the stores of one source and settings."""
    named = (path for path in cache.glob("*") if SHELF_NAME.fullmatch(path.name))
    return sorted(shelf for shelf in named if os.path.exists(shelf / LOCK))


def days_unused(shelf: Path) -> float:
    with suppress(OSError):
        return (time.time() - shelf.stat().st_mtime) / 86_400
    return 0


def newest_store(kind: type[Kind], *shelves: Path) -> Kind | None:
    with suppress(OSError):
        indexes = [index for shelf in shelves for index in shelf.glob(f"[!.]*/{INDEX}")]
        return _opened(kind, max(indexes, key=os.path.getmtime).parent) if indexes else None
    return None


def clear(shelf: Path, keep: Path | None = None) -> None:
    """Delete what a shelf holds, except `keep` and whatever is open or being built."""
    with suppress(OSError):
        used = shelf.stat()
        with _locking_shelf(shelf, wait=False) as lock:
            if lock is Lock.BUSY:
                return
            _remove_drafts(shelf, lock)
            for store in set(shelf.iterdir()) - {keep}:
                remove_unless_open(store, if_unsure=True)
            is_empty = not any(path.is_dir() for path in shelf.iterdir())
        os.utime(shelf, (used.st_atime, used.st_mtime))
        if is_empty:  # Windows deletes the lock file only once it is closed.
            for file in list(shelf.iterdir()):
                file.unlink()
            shelf.rmdir()
            if not shelves(shelf.parent):
                (shelf.parent / READERS_LOCK).unlink()


def remove_unless_open(path: Path, *, if_unsure: bool) -> None:
    """Delete the store at `path`, unless a corpus in some process has it open.

    `if_unsure` says whether to delete it where there are no locks to tell.
    """
    with suppress(OSError):
        if (path / INDEX).is_file():
            with staging(path, path.parent) as stage:
                _move_unless_open(path, stage / REPLACED, if_unsure=if_unsure)


def _move_unless_open(store: Path, target: Path, *, if_unsure: bool) -> bool:
    with suppress(OSError), (store / INDEX).open("r+b") as index:
        if try_lock(index.fileno()) is Lock.BUSY:  # So version 0.1.0 marks a store as open.
            return False
    with suppress(OSError), excluding_readers(store) as lock:
        if lock is Lock.HELD or (lock is Lock.UNAVAILABLE and if_unsure):
            store.rename(target)
            return True
    return False


def _publish(stage: Path, name: str) -> Path:
    """Move a finished store to its place, or beside it if an open store is there."""
    path, number = _latest_copy(stage.parent, name)
    if path.exists() and not _move_unless_open(path, stage / REPLACED, if_unsure=False):
        path = path.with_name(f"{name}.{number + 1}")
    try:
        (stage / DRAFT).rename(path)
    except OSError:
        if not (path / INDEX).exists():  # Otherwise a process without a lock was just ahead.
            raise
    return path


def _latest_copy(shelf: Path, name: str) -> tuple[Path, int]:
    """Return the last of the stores `name`, `name.1`, `name.2` and so on, and its number."""
    number = 0
    with suppress(OSError):
        endings = (entry.rpartition(".") for entry in os.listdir(shelf))
        numbers = (int(end) for stem, _, end in endings if stem == name and end.isdecimal())
        number = max(numbers, default=0)
    return shelf / (f"{name}.{number}" if number else name), number


def _own_shelf(shelf: Path) -> Path:
    """Return where this user builds. Another user's shelf is only read."""
    if sys.platform != "win32":
        with suppress(OSError):
            if shelf.stat().st_uid != os.geteuid():
                return shelf.with_name(digest(shelf.name, os.geteuid()))
    return shelf


@contextmanager
def _locking_shelf(shelf: Path, *, wait: bool) -> Iterator[Lock]:
    create_lock_file(shelf.parent)
    try:
        with locking(shelf / LOCK, wait=wait) as lock:
            yield lock
    finally:
        with suppress(OSError):  # It marks the folder as ours, and filelock may have deleted it.
            (shelf / LOCK).touch()


def _opened(kind: type[Kind], path: Path) -> Kind | None:
    if not os.path.exists(path / INDEX):
        return None
    create_lock_file(path.parent.parent)
    try:
        return kind(path)
    except SystemLimitError:
        raise
    except DataError:
        return None


def _remove_drafts(shelf: Path, lock: Lock) -> None:
    """Delete what killed builds left."""
    clear_abandoned(shelf)
    if lock is Lock.HELD:  # Drafts from version 0.1.0 have no lock but the shelf's.
        for draft in shelf.glob(f".*.{'[0-9a-f]' * 32}"):
            shutil.rmtree(draft, ignore_errors=True)
