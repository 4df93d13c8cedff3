"""Cache built stores.

Each source and settings have a folder, called an entry, with a store for each state of the files.
"""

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
from episodic.store.in_use import ENTRY_NAME, READERS_LOCK, create_lock_file, excluding_readers
from episodic.store.mapped import INDEX, Mapped

Opened = TypeVar("Opened", bound=Mapped)

LOCK = "build.lock"
# Each build clears out the stores that nothing has used for this long.
KEEP_DAYS = 60


def cache_folder(chosen: str | os.PathLike[str] | None) -> Path:
    folder = chosen or os.environ.get("EPISODIC_CACHE") or user_cache_path("episodic")
    return Path(folder).expanduser().resolve()


def open_or_build(
    kind: type[Opened], path: Path, build: Callable[[Path, Opened | None], None], *, rebuild: bool
) -> Opened:
    """Open the store at `path`. If it is missing or damaged, one process builds and others wait.

    `build` gets an empty folder, and an earlier store of the same source and settings if any.
    """
    common, cache = path.parent, path.parent.parent

    def existing() -> Opened | None:
        if not rebuild:
            for entry in dict.fromkeys([_own_entry(common), common]):
                if store := _opened(kind, _latest_copy(entry, path.name)[0]):
                    with suppress(OSError):  # The entry's time says when it was last used.
                        os.utime(entry)
                    return store
        return None

    if store := existing():
        return store
    with explaining_disk_errors(cache, "another cache with cache_dir= or $EPISODIC_CACHE"):
        common.mkdir(parents=True, exist_ok=True)
        entry = _own_entry(common)
        entry.mkdir(exist_ok=True)
        with _locking_entry(entry, wait=True) as lock:
            if store := existing():
                return store
            _remove_drafts(entry, lock)
            with staging(path, entry) as stage:
                (stage / DRAFT).mkdir()
                former = None if rebuild else newest_store(kind, entry, common)
                build(stage / DRAFT, former)
                del former  # While it is open, it cannot be deleted.
                check_intact(stage)
                # Without locks, several processes build, and all take the first store to be ready.
                store = existing() or kind(_publish(stage, path.name))
            for older in set(entry.iterdir()) - {store.path}:
                remove_unless_open(older, if_unsure=False)
    for other in entries(cache):
        if days_unused(other) > KEEP_DAYS:
            clear(other)
    return store


def entries(cache: Path) -> list[Path]:
    """Return the cache's folders, each of which holds the stores of one source and settings."""
    named = (path for path in cache.glob("*") if ENTRY_NAME.fullmatch(path.name))
    return sorted(entry for entry in named if os.path.exists(entry / LOCK))


def days_unused(entry: Path) -> float:
    with suppress(OSError):
        return (time.time() - entry.stat().st_mtime) / 86_400
    return 0


def newest_store(kind: type[Opened], *entries: Path) -> Opened | None:
    with suppress(OSError):
        indexes = [index for entry in entries for index in entry.glob(f"[!.]*/{INDEX}")]
        return _opened(kind, max(indexes, key=os.path.getmtime).parent) if indexes else None
    return None


def clear(entry: Path, keep: Path | None = None) -> None:
    """Delete what an entry holds, except `keep` and whatever is open or being built."""
    with suppress(OSError):
        used = entry.stat()
        with _locking_entry(entry, wait=False) as lock:
            if lock is Lock.BUSY:
                return
            _remove_drafts(entry, lock)
            for store in set(entry.iterdir()) - {keep}:
                remove_unless_open(store, if_unsure=True)
            is_empty = not any(path.is_dir() for path in entry.iterdir())
        os.utime(entry, (used.st_atime, used.st_mtime))
        if is_empty:  # Windows deletes the lock file only once it is closed.
            for file in list(entry.iterdir()):
                file.unlink()
            entry.rmdir()
            if not entries(entry.parent):
                (entry.parent / READERS_LOCK).unlink()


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
        if try_lock(index.fileno()) is Lock.BUSY:  # How version 0.1.0 marks an open store.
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


def _latest_copy(entry: Path, name: str) -> tuple[Path, int]:
    """Return the last of the stores `name`, `name.1`, `name.2` and so on, and its number."""
    number = 0
    with suppress(OSError):
        endings = (own.rpartition(".") for own in os.listdir(entry))
        numbers = (int(end) for stem, _, end in endings if stem == name and end.isdecimal())
        number = max(numbers, default=0)
    return entry / (f"{name}.{number}" if number else name), number


def _own_entry(entry: Path) -> Path:
    """Return where this user builds. Another user's entry is only read."""
    if sys.platform != "win32":
        with suppress(OSError):
            if entry.stat().st_uid != os.geteuid():
                return entry.with_name(digest(entry.name, os.geteuid()))
    return entry


@contextmanager
def _locking_entry(entry: Path, *, wait: bool) -> Iterator[Lock]:
    create_lock_file(entry.parent)
    try:
        with locking(entry / LOCK, wait=wait) as lock:
            yield lock
    finally:
        with suppress(OSError):  # It marks the folder as ours, and filelock may have deleted it.
            (entry / LOCK).touch()


def _opened(kind: type[Opened], path: Path) -> Opened | None:
    if not os.path.exists(path / INDEX):
        return None
    create_lock_file(path.parent.parent)
    try:
        return kind(path)
    except SystemLimitError:
        raise
    except DataError:
        return None


def _remove_drafts(entry: Path, lock: Lock) -> None:
    """Delete what killed builds left."""
    clear_abandoned(entry)
    if lock is Lock.HELD:  # Drafts from version 0.1.0 have no lock but the entry's.
        for draft in entry.glob(f".*.{'[0-9a-f]' * 32}"):
            shutil.rmtree(draft, ignore_errors=True)
