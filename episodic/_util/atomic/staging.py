"""Hidden folders in which output is prepared, and clearing those that killed writers left."""

import errno
import json
import os
import platform
import re
import shutil
import sys
import time
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import xxhash

from episodic._util.atomic.locks import Lock, locking

# What a staging folder holds: its writer's lock, the output, whatever the output replaces, and
# a list of the entries that are being moved into the folder above.
LOCK, DRAFT, REPLACED, JOURNAL = "lock", "draft", "replaced", "moving.json"

# Where nothing tells whether a writer lives, it is taken for dead after so long without a write.
SILENT_DAYS = 7
# A name has at most 255 bytes, and a hidden one needs some of them for its ending.
STEM_BYTES = 180

_STAGING_NAME = re.compile(r"\..*\.([0-9a-f]{8})-([0-9]{1,9})-[0-9a-f]{8}\.draft", re.DOTALL)


def hidden_stem(target: Path) -> str:
    """Return how the names of the hidden files that belong to `target` begin."""
    return f".{os.fsencode(target.name)[:STEM_BYTES].decode(errors='ignore')}."


def is_staging(name: str) -> bool:
    return _STAGING_NAME.fullmatch(name) is not None


@contextmanager
def staging(target: Path, folder: Path) -> Iterator[Path]:
    """Yield a new hidden folder within `folder`, in which to prepare `target`."""
    folder.mkdir(parents=True, exist_ok=True)
    clear_abandoned(folder, target)
    writer = f"{_machine()}-{os.getpid()}-{uuid.uuid4().hex[:8]}"
    stage = folder / f"{hidden_stem(target)}{writer}.draft"
    stage.mkdir()
    try:
        with locking(stage / LOCK):
            yield stage
    finally:
        _remove(stage)


def check_intact(stage: Path) -> None:
    """Refuse a draft that was cleared and then written on, which would have parts missing."""
    if not (stage / LOCK).exists():
        raise FileNotFoundError(errno.ENOENT, "Another program deleted the draft", str(stage))


def move_entries(stage: Path, folder: Path, replaced: Collection[str], last: str | None) -> None:
    """Move what a draft holds into `folder`, in place of the entries `replaced`.

    The entry named `last` leaves first and arrives last. After a failure, `folder` is as it was.
    """
    inodes = {entry.name: entry.lstat().st_ino for entry in (stage / DRAFT).iterdir()}
    present = set(os.listdir(folder))
    if taken := sorted(present.intersection(inodes).difference(replaced)):
        raise FileExistsError(errno.EEXIST, f"It has {taken[0]!r} already", str(folder))
    if stage.parent == folder:
        (stage / JOURNAL).write_text(json.dumps(inodes))
    (stage / REPLACED).mkdir()
    try:
        for name in sorted(present.intersection(replaced), key=lambda name: name != last):
            (folder / name).rename(stage / REPLACED / name)
        for name in sorted(inodes, key=lambda name: name == last):
            (stage / DRAFT / name).rename(folder / name)
    except BaseException:
        _move_back(stage, folder, inodes)
        raise
    finally:
        (stage / JOURNAL).unlink(missing_ok=True)


def clear_abandoned(folder: Path, target: Path | None = None) -> None:
    """Delete the staging folders in `folder` whose writers have died."""
    # Version 0.1.0 named a draft after its target, and gave it no lock.
    unlocked = re.compile(rf"\.{re.escape(target.name) if target else '.+'}\.[0-9a-f]{{32}}")
    names = []
    with suppress(OSError):
        names = os.listdir(folder)
    for name in names:
        with suppress(OSError):
            if is_staging(name) and _is_abandoned(stage := folder / name):
                with suppress(FileNotFoundError, ValueError):
                    inodes = json.loads((stage / JOURNAL).read_text())
                    if any((stage / DRAFT).iterdir()):
                        _move_back(stage, folder, inodes)
                _remove(stage)
            elif unlocked.fullmatch(name) and _is_long_silent(folder / name):
                _remove(folder / name)


def _move_back(stage: Path, folder: Path, inodes: dict[str, int]) -> None:
    for entry in list(folder.iterdir()):
        # The inode shows that it is the very entry that was moved, not a later one of that name.
        if entry.name in inodes and entry.lstat().st_ino == inodes[entry.name]:
            entry.rename(stage / DRAFT / entry.name)
    for entry in list((stage / REPLACED).iterdir()):
        if not os.path.lexists(folder / entry.name):
            entry.rename(folder / entry.name)


def _is_abandoned(stage: Path) -> bool:
    if any(path.is_symlink() for path in (stage, stage / LOCK, stage / DRAFT, stage / REPLACED)):
        return False
    # A writer takes its lock before it writes anything else.
    if (stage / DRAFT).exists() or (stage / REPLACED).exists():
        if not (stage / LOCK).exists():
            return True
        with locking(stage / LOCK, wait=False) as lock:
            if lock is not Lock.UNAVAILABLE:
                return lock is Lock.HELD
    writer = _STAGING_NAME.fullmatch(stage.name)
    if writer and writer[1] == _machine() and sys.platform != "win32":
        return not _is_running(int(writer[2]))
    return _is_long_silent(stage)


def _machine() -> str:
    """Return a name for the place in which this process's id has its meaning."""
    namespace = ""
    with suppress(OSError):
        namespace = os.readlink("/proc/self/ns/pid")
    return xxhash.xxh32_hexdigest(os.fsencode(platform.node() + namespace))


def _is_running(process: int) -> bool:
    try:
        os.kill(process, 0)  # Signal 0 only asks.
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True


def _is_long_silent(path: Path) -> bool:
    since = time.time() - SILENT_DAYS * 86_400
    return path.lstat().st_mtime < since and all(
        inner.lstat().st_mtime < since for inner in path.rglob("*")
    )


def _remove(path: Path) -> None:
    if path.is_file():
        path.unlink()
    else:
        shutil.rmtree(path, ignore_errors=True)
