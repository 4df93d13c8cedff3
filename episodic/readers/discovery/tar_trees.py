"""Read a tar file as the folders it holds, in the order in which it holds them."""

import os
import threading
import weakref
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby

from episodic.errors import DataError
from episodic.readers.discovery.tar_files import ENDINGS, Member, TarStream
from episodic.readers.discovery.walk import Folder

# Lists and transcripts are asked for in any order, so they are kept from the pass that finds them.
SIDE_FILES = (".txt", ".phn", ".wrd", ".json", ".jsonl", ".csv", ".tsv")
MAX_SIDE_BYTES = 2**28


class TarTree:
    """An open tar file, with its members by name."""

    def __init__(self, path: str) -> None:
        raw = open(path, "rb")  # noqa: SIM115
        weakref.finalize(self, raw.close)
        self._stream, self._turn = TarStream(raw), threading.Lock()
        self.members: dict[str, Member] = {}
        self._side_files: dict[str, bytes] = {}
        room = MAX_SIDE_BYTES
        for member in self._stream.members():
            if member.name in self.members:
                member = member._replace(problem="the archive holds it twice; pack it again")
            elif member.name.lower().endswith(SIDE_FILES) and not member.problem:
                if member.size <= room:
                    self._side_files[member.name] = self._stream.content(member)
                    room -= member.size
                else:
                    member = member._replace(problem="the archive holds too much text; unpack it")
            self.members[member.name] = member

    def read(self, name: str) -> bytes:
        member = self.members[name]
        if name in self._side_files and not member.problem:
            return self._side_files[name]
        with self._turn:
            return self._stream.content(member)


# A forked process opens its own, or it would share the position in the file.
@lru_cache(maxsize=4)
def opened_tree(path: str, stamp: bytes, process: int) -> TarTree:
    return TarTree(path)


def is_tar(path: str | None) -> bool:
    return path is not None and path.lower().endswith(ENDINGS)


def member_name(archive: str, path: str) -> str:
    return path[len(archive) + 1 :].replace(os.sep, "/")


def in_reading_order(folders: list[Folder]) -> Iterator[Folder]:
    """Yield `folders`, with those of a tar file cut up so that its files come as they lie in it."""
    for archive, group in groupby(folders, key=lambda folder: folder.archive):
        if archive is None or not is_tar(archive):
            yield from group
            continue
        own = list(group)
        stamp = next(status for folder in own for status in folder.files.values())[8:]
        try:
            members = opened_tree(archive, stamp, os.getpid()).members
            places = sorted(
                (members[member_name(archive, folder.path + os.sep + name)].offset, number, name)
                for number, folder in enumerate(own)
                for name in folder.files
            )
        except (DataError, OSError, KeyError):  # It has changed, which reading it will report.
            yield from own
            continue
        for number, run in groupby(places, key=lambda place: place[1]):
            yield own[number]._replace(files={name: own[number].files[name] for *_, name in run})
