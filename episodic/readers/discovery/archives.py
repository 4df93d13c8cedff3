"""Read a zip file as the folders it holds, without unpacking it."""

import os
import threading
import zlib
from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile, ZipInfo

from episodic.errors import DataError
from episodic.readers.discovery.walk import HIDDEN, STATUS, Folder, Status, status_of
from episodic.readers.expansion import check_expansion
from episodic.schema.names import SPLITS

_DAMAGE = (BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)


class _Archive(NamedTuple):
    file: ZipFile
    members: dict[str, ZipInfo]
    turn: threading.Lock


def is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def list_archive(path: Path) -> list[Folder]:
    """Return the folders of a zip file as `list_folders` would, were it unpacked."""
    try:
        status = status_of(path.stat())
        members = _opened(str(path), status[8:], os.getpid()).members
    except (*_DAMAGE, OSError) as error:
        raise DataError(
            f"Cannot read {str(path)!r} as a zip file ({error}). Copy or download it again."
        ) from error
    files: defaultdict[tuple[str, ...], dict[str, Status]] = defaultdict(dict)
    for inner, member in members.items():
        *parts, name = inner.split("/")
        if name and not any(part.startswith(HIDDEN) for part in (*parts, name)):
            # Its own size, with the archive's times and inode.
            files[tuple(parts)][name] = STATUS.pack(member.file_size, 0, 0, 0)[:8] + status[8:]
    # Zipping a folder wraps everything in that folder, whose name means nothing.
    tops = {parts[0] for parts in files if parts}
    is_wrapped = len(tops) == 1 and max(map(len, files)) > 1 and min(tops).lower() not in SPLITS
    return [
        Folder(
            os.sep.join((str(path), *parts)),
            parts[is_wrapped:],
            dict(sorted(files[parts].items())),
            archive=str(path),
        )
        for parts in sorted(files)
    ]


def read_member(archive: str, path: str, status: Status) -> bytes:
    """Return the content of the file that `list_archive` put at `path`."""
    name = path[len(archive) + 1 :].replace(os.sep, "/")
    try:
        opened = _opened(archive, status[8:], os.getpid())
        check_expansion(opened.members[name].file_size, opened.members[name].compress_size)
        with opened.turn:  # Python 3.12 lets threads move each other's place in the file.
            return opened.file.read(opened.members[name])
    except DataError:
        raise
    except (*_DAMAGE, KeyError) as error:
        raise DataError(f"it cannot be unzipped ({error}); copy the archive again") from None


# Opening reads the list of all members, so it must not happen once for each. A forked process
# opens its own, or it would share the position in the file.
@lru_cache(maxsize=4)
def _opened(path: str, stamp: bytes, process: int) -> _Archive:
    file = ZipFile(path)
    # Some Windows tools write paths with backslashes.
    return _Archive(
        file, {one.filename.replace("\\", "/"): one for one in file.infolist()}, threading.Lock()
    )


def close_archives() -> None:
    _opened.cache_clear()


def refuse_unread_archives(
    everything: list[Folder], read: list[Folder], endings: tuple[str, ...]
) -> None:
    """Refuse a zip file with samples that are not among those `read`. It may be their download."""
    zips = [Path(f.path, n) for f in everything for n in f.files if n.lower().endswith(".zip")]
    known = {(Path(folder.path).name, name) for folder in read if zips for name in folder.files}
    for path in zips:
        for folder in list_archive(path):
            homes = folder.parts[-1:] or (Path(folder.path).name, path.stem, path.parent.name)
            for name in folder.files:
                if name.lower().endswith(endings) and not any((h, name) in known for h in homes):
                    raise DataError(
                        f"{str(path)!r} holds samples, such as {name!r}, that are not in the "
                        "folders beside it. Unzip it, move it away, or list the paths to read."
                    )
