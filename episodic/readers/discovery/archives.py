"""Read a zip or tar file as the folders it holds, without unpacking it."""

import os
import threading
import zlib
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile, ZipInfo

from episodic.errors import DataError
from episodic.readers.discovery.tar_files import ENDINGS as TAR_ENDINGS
from episodic.readers.discovery.tar_files import inner_path
from episodic.readers.discovery.tar_shards import first_files, is_hidden, kind_in_shard
from episodic.readers.discovery.tar_trees import is_tar, member_name, opened_tree
from episodic.readers.discovery.walk import STATUS, Folder, Status, status_of
from episodic.readers.expansion import check_expansion
from episodic.schema.names import SPLITS

_DAMAGE = (BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)


class _Archive(NamedTuple):
    file: ZipFile
    members: dict[str, ZipInfo]
    turn: threading.Lock


def is_archive(path: Path) -> bool:
    """Return whether a file holds folders of files. A WebDataset shard is read as a table is."""
    if is_tar(path.name):
        return path.is_file() and not kind_in_shard(str(path), first_files(str(path)))
    return path.suffix.lower() == ".zip" and path.is_file()


def list_archive(path: Path) -> list[Folder]:
    """Return the folders of an archive as `list_folders` would, were it unpacked."""
    try:
        status = status_of(path.stat())
        sizes = _sizes_in(str(path), status[8:])
    except DataError as error:
        raise DataError(f"{path}: {error}.") from None
    except (*_DAMAGE, OSError) as error:
        kind = "tar" if is_tar(path.name) else "zip"
        raise DataError(
            f"Cannot read {str(path)!r} as a {kind} file ({error}). Copy or download it again."
        ) from error
    files: defaultdict[tuple[str, ...], dict[str, Status]] = defaultdict(dict)
    for inner, size in sizes.items():
        *parts, name = inner.split("/")
        if name and not is_hidden(inner):
            # Its own size, with the archive's times and inode.
            files[tuple(parts)][name] = STATUS.pack(size, 0, 0, 0)[:8] + status[8:]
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


def _sizes_in(path: str, stamp: bytes) -> dict[str, int]:
    if is_tar(path):
        return {name: m.size for name, m in opened_tree(path, stamp, os.getpid()).members.items()}
    return {name: m.file_size for name, m in _opened(path, stamp, os.getpid()).members.items()}


def read_member(archive: str, path: str, status: Status) -> bytes:
    """Return the content of the file that `list_archive` put at `path`."""
    name = member_name(archive, path)
    try:
        if is_tar(archive):
            return opened_tree(archive, status[8:], os.getpid()).read(name)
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
    files = (one for one in file.infolist() if not one.filename.endswith(("/", "\\")))
    return _Archive(file, {inner_path(one.filename): one for one in files}, threading.Lock())


def close_archives() -> None:
    _opened.cache_clear()
    opened_tree.cache_clear()


def refuse_unread_archives(
    everything: list[Folder], read: list[Folder], endings: tuple[str, ...]
) -> None:
    """Refuse an archive with samples that are not among those `read`. It may be their download."""
    archives = [
        Path(folder.path, name)
        for folder in everything
        for name in folder.files
        if name.lower().endswith((".zip", *TAR_ENDINGS))
    ]
    known = {(Path(f.path).name, name) for f in read if archives for name in f.files}
    for path in archives:
        if (path.parent.name, path.name) in known:  # A shard.
            continue
        for homes, name in _files_with_homes(path):
            if name.lower().endswith(endings) and not any((h, name) in known for h in homes):
                raise DataError(
                    f"{str(path)!r} holds samples, such as {name!r}, that are not in the "
                    "folders beside it. Unzip it, move it away, or list the paths to read."
                )


def archive_stem(path: Path) -> str:
    return path.name[: -len(".tar.gz")] if path.name.lower().endswith(".tar.gz") else path.stem


def _files_with_homes(path: Path) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield the names in an archive, each after those of the folders it may be unpacked into."""
    around = archive_stem(path), path.parent.name
    if is_tar(path.name):  # Listing all of it would mean unpacking it, at every load.
        for *parts, name in (inner.split("/") for inner in first_files(str(path))):
            yield (*parts[-1:], *(around if len(parts) < 2 else ())), name
        return
    for folder in list_archive(path):
        for name in folder.files:
            yield folder.parts[-1:] or (Path(folder.path).name, *around), name
