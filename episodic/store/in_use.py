"""Mark cached stores as open, so that no process deletes them.

A cache has one lock file, in which each store has a byte. Readers share the lock on that byte, and
deleting needs it alone. So a process keeps one descriptor for a cache, however many stores it has
open. Such locks belong to the process as a whole, which must therefore count its own readers and
open the file only once.
"""

import os
import re
import sys
import threading
import weakref
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import xxhash

from episodic._util.atomic.disk_errors import raise_if_at_limit
from episodic._util.atomic.locks import Lock, refusal

if sys.platform != "win32":
    import fcntl

READERS_LOCK = "readers.lock"
ENTRY_NAME = re.compile("[0-9a-f]{32}")

# Reentrant, because the garbage collector may end a reader at any point.
_mutex = threading.RLock()
_open_files: dict[tuple[int, int], "_LockFile"] = {}


class _LockFile:
    """A cache's lock file, open for as long as this process has a claim on any of its bytes."""

    def __init__(self, path: Path, inode: tuple[int, int]) -> None:
        try:
            self._descriptor = os.open(path, os.O_RDWR | os.O_NOFOLLOW)
        except OSError:  # Reading is enough for a shared lock.
            self._descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
        self._inode = inode
        self.claims: Counter[int] = Counter()

    def lock(self, byte: int, kind: int) -> Lock:
        try:
            fcntl.lockf(self._descriptor, kind | fcntl.LOCK_NB, 1, byte)
        except OSError as error:
            return refusal(error)
        return Lock.HELD

    def release(self, byte: int) -> None:
        with _mutex:
            self.claims[byte] -= 1
            if self.claims[byte]:
                return
            del self.claims[byte]
            with suppress(OSError):
                fcntl.lockf(self._descriptor, fcntl.LOCK_UN, 1, byte)
            if not self.claims and _open_files.get(self._inode) is self:
                del _open_files[self._inode]
                os.close(self._descriptor)


def mark_open(store: Path, reader: object) -> bool:
    """Keep a store in place while `reader` lives. Return False if it is being deleted."""
    with _mutex:
        if not (claim := _claim(store)):
            return True
        file, byte = claim
        weakref.finalize(reader, file.release, byte)
        return file.lock(byte, fcntl.LOCK_SH) is not Lock.BUSY


@contextmanager
def excluding_readers(store: Path) -> Iterator[Lock]:
    """Keep readers from opening a store. The lock is busy if one has it open already."""
    if sys.platform == "win32":  # There, the system refuses to move a store that is open.
        yield Lock.HELD
        return
    with _mutex:
        if not (claim := _claim(store)):
            yield Lock.UNAVAILABLE
            return
        file, byte = claim
        try:
            yield Lock.BUSY if file.claims[byte] > 1 else file.lock(byte, fcntl.LOCK_EX)
        finally:
            file.release(byte)


def _claim(store: Path) -> tuple[_LockFile, int] | None:
    """Count one more claim on a store's byte, if the store is in a cache with a lock file."""
    entry = store.parent
    if sys.platform == "win32" or not ENTRY_NAME.fullmatch(entry.name):
        return None
    path = entry.parent / READERS_LOCK
    # Some file systems lock only the first 2 GiB.
    byte = xxhash.xxh32_intdigest(os.fsencode(f"{entry.name}/{store.name}")) >> 1
    try:
        status = path.lstat()
        inode = status.st_dev, status.st_ino
        file = _open_files.get(inode) or _open_files.setdefault(inode, _LockFile(path, inode))
    except OSError as error:
        raise_if_at_limit(error, f"open the store {str(store)!r}")
        return None
    file.claims[byte] += 1
    return file, byte


def create_lock_file(cache: Path) -> None:
    """Give a cache its lock file, unless it has one or cannot be written to."""
    if sys.platform != "win32" and not os.path.lexists(path := cache / READERS_LOCK):
        with _mutex, suppress(OSError), path.open("xb") as file:
            os.fchmod(file.fileno(), 0o666)  # It stays empty, and every user must lock it.


def _lock_again() -> None:
    """A forked process inherits the open stores, but not the locks on them."""
    for file in list(_open_files.values()):
        for byte in list(file.claims):
            file.lock(byte, fcntl.LOCK_SH)
    _mutex.release()


if sys.platform != "win32":
    os.register_at_fork(
        before=_mutex.acquire, after_in_parent=_mutex.release, after_in_child=_lock_again
    )
