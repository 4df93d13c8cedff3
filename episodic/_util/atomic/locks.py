"""Locks between processes, for callers that can also do without."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from enum import Enum, auto
from pathlib import Path

from filelock import FileLock, Timeout

if sys.platform != "win32":
    import fcntl

# What file systems without locks answer, as some on clusters do.
NO_LOCKS = frozenset({errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP, errno.ENOSYS, errno.EINVAL})


class Lock(Enum):
    """What came of asking for a lock."""

    HELD = auto()
    BUSY = auto()
    UNAVAILABLE = auto()


@contextmanager
def locking(path: Path, *, wait: bool = True) -> Iterator[Lock]:
    """Hold the lock file `path`, unless it cannot be locked or, without `wait`, is taken."""
    with ExitStack() as stack:
        try:
            # filelock would fall back on a marker file, which outlives a killed holder.
            with path.open("ab") as file:
                state = try_lock(file.fileno())
            if state is not Lock.UNAVAILABLE:
                stack.enter_context(FileLock(path, timeout=-1 if wait else 0))
                state = Lock.HELD
        except Timeout:
            state = Lock.BUSY
        except OSError as error:
            if error.errno not in NO_LOCKS and not isinstance(error, PermissionError):
                raise
            state = Lock.UNAVAILABLE
        yield state


def try_lock(descriptor: int) -> Lock:
    """Find out whether an open file can be locked, and leave it unlocked."""
    if sys.platform != "win32":
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            fcntl.flock(descriptor, fcntl.LOCK_UN)
        except OSError as error:
            return refusal(error)
    return Lock.HELD


def refusal(error: OSError) -> Lock:
    """Return what the failure of a call that locks means."""
    return Lock.BUSY if error.errno in (errno.EAGAIN, errno.EACCES) else Lock.UNAVAILABLE


@contextmanager
def locking_folder(folder: Path) -> Iterator[None]:
    """Take turns in a folder without putting a file in it, where the system can lock folders."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            with suppress(OSError):
                descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
        yield
