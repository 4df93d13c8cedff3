"""List the files under a path, with what the file system says of each.

This is all the work that reopening an unchanged corpus does, so it stays close to a bare walk.
"""

import os
import stat
import struct
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from episodic.errors import DataError
from episodic.schema.context import THE_FILE

# The columns that side files, such as transcripts and lists, give a sample. A `Path` among their
# values is watched for changes.
Notes = Mapping[str, Any]

# Size, modification time, change time and inode, packed. The last two reveal a file that was
# replaced by a tool that restores modification times.
Status = bytes
STATUS = struct.Struct("<qqqQ")
UNREADABLE = bytes(STATUS.size)
HIDDEN = (".", "~$", "__MACOSX")


class Folder(NamedTuple):
    """The files directly in one folder, which lies at `parts` below the path given.

    Attributes:
        archive: The zip file that it is in, if any.
        notes: By file name, what side files say of each sample in that file.
        published: The published layout that those belong to, if any.
        file_column: The column of a manifest that named the files.
        split: The split of its samples, unless their own paths or columns give one.
        split_source: What gave that split, for `corpus.reading`.
    """

    path: str
    parts: tuple[str, ...]
    files: dict[str, Status]
    archive: str | None = None
    notes: Mapping[str, Sequence[Notes]] = MappingProxyType({})
    published: str = ""
    file_column: str = THE_FILE
    split: str | None = None
    split_source: str = ""

    def bare(self) -> "Folder":
        """Return the folder without its lists, which a file need not carry to another process."""
        return self._replace(files={}, notes={})

    def ending_in(self, endings: tuple[str, ...]) -> dict[str, Status]:
        """Return the files whose names end in one of `endings`, in any case."""
        # Most folders have files of one ending, which shows without a look at each name.
        names = ("\0".join(self.files) + "\0").lower()
        usual = os.path.splitext(names.partition("\0")[0])[1]
        is_uniform = usual and names.count(f"{usual}\0") == len(self.files)
        if is_uniform and not any(e.endswith(usual) and e != usual for e in endings):
            return self.files if usual.endswith(endings) else {}
        return {name: own for name, own in self.files.items() if name.lower().endswith(endings)}

    def notes_stamp(self, name: str) -> bytes:
        """Return bytes that change with a file's notes, and with any file that those name."""
        notes = self.notes.get(name, ())
        paths = [value for own in notes for value in own.values() if isinstance(value, Path)]
        return ascii(notes).encode() + b"".join(map(status_at, paths))


def size_in(status: Status) -> int:
    return STATUS.unpack(status)[0]


def status_at(path: str | Path) -> Status:
    try:
        return status_of(os.stat(path))
    except (OSError, ValueError):
        return UNREADABLE


def status_of(found: os.stat_result) -> Status:
    # Archives can hold times so far off that they would not fit.
    return STATUS.pack(found.st_size, found.st_mtime_ns % 2**63, found.st_ctime_ns, found.st_ino)


def list_folders(root: Path) -> list[Folder]:
    """Return the folders that hold files, with folders and files in order of name."""
    try:
        if root.is_dir():
            return list(_walk(str(root), (), frozenset()))
        if not stat.S_ISREG((found := root.stat()).st_mode):
            raise DataError(f"{root} is a pipe or device. Save the data to a file first.")
        return [Folder(str(root.parent), (), {root.name: status_of(found)})]
    except OSError as error:
        raise DataError(
            f"Cannot read {error.filename!r}: {error.strerror}. Check the path and its permissions."
        ) from error


def _walk(path: str, parts: tuple[str, ...], ancestors: frozenset[str]) -> Iterator[Folder]:
    real = os.path.realpath(path)
    if real in ancestors:  # A link back up the tree: its files are listed already.
        return
    files, folders = {}, []
    with os.scandir(path) as entries:
        for entry in entries:
            name = entry.name
            if name.startswith(HIDDEN):
                continue
            if entry.is_file():
                files[name] = status_of(entry.stat())
            elif entry.is_dir():
                folders.append(name)
            elif entry.is_symlink():  # Broken: listed, so that reading it reports the loss.
                files[name] = UNREADABLE
    if files:
        yield Folder(path, parts, {name: files[name] for name in sorted(files)})
    for name in sorted(folders):
        yield from _walk(os.path.join(path, name), (*parts, name), ancestors | {real})
