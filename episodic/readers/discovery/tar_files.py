"""Go through a tar file from start to end. Nothing is extracted, and no link is followed."""

import gzip
import os
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

from episodic.errors import DataError
from episodic.readers.expansion import check_expansion

ENDINGS = (".tar", ".tar.gz", ".tgz")
MAX_HEADER_BYTES = 2**16

_DAMAGE = (
    *(tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError),
    *(ValueError, IndexError, OverflowError, RecursionError),  # From damaged extended headers.
)


class Member(NamedTuple):
    """A file in a tar file, whose content begins at `offset`, unless it has a `problem`."""

    name: str
    offset: int
    size: int
    problem: str | None


def inner_path(name: str) -> str:
    """Return the name of an archive's member as a path from the archive's top.

    >>> inner_path("./cat//1.png"), inner_path("/cat/1.png")
    ('cat/1.png', 'cat/1.png')
    """
    # Some Windows tools write paths with backslashes.
    parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".")]
    if ".." in parts:
        raise DataError(f"its file {name!r} lies outside it; pack it again from within its folder")
    return "/".join(parts)


class TarStream:
    """The bytes of a tar file, gunzipped if need be, within the limit on expansion.

    Going forward is cheap. Going back in a gzipped file starts again from its beginning.
    """

    def __init__(self, raw: IO[bytes]) -> None:
        self._packed = os.fstat(raw.fileno()).st_size
        # Browsers unpack downloads and keep the name, so the name cannot say.
        self._is_gzipped = raw.read(2) == b"\x1f\x8b"
        raw.seek(0)
        self._stream: Any = gzip.GzipFile(fileobj=raw) if self._is_gzipped else raw
        self._last_header = b""

    def members(self) -> Iterator[Member]:
        """Yield all but the folders. A member's content is best read before taking the next."""
        with _explaining_damage():
            archive: Any = tarfile.TarFile(fileobj=self)  # type: ignore[arg-type]
            while (found := archive.next()) is not None:
                archive.members.clear()
                if found.size < 0 or archive.offset < found.offset_data:
                    raise ValueError("a size is negative")
                self._check_reach(archive.offset)
                if not found.isdir():
                    problem = _problem_of(found)
                    size = 0 if problem else found.size
                    yield Member(inner_path(found.name), found.offset_data, size, problem)
            self._check_end()

    def content(self, member: Member) -> bytes:
        if member.problem:
            raise DataError(member.problem)
        with _explaining_damage():
            self._stream.seek(member.offset)
            if len(content := self._stream.read(member.size)) < member.size:
                raise EOFError("it ends within a file")
            return content

    # `tarfile` reads the headers through these three.
    def read(self, size: int) -> bytes:
        if not 0 <= size <= MAX_HEADER_BYTES:
            raise ValueError("a header is too long")
        self._check_expansion(self.tell())
        self._last_header = self._stream.read(size)
        return self._last_header

    def seek(self, offset: int) -> None:
        self._stream.seek(offset)

    def tell(self) -> int:
        return self._stream.tell()

    def _check_expansion(self, offset: int) -> None:
        check_expansion(offset, self._packed)

    def _check_reach(self, offset: int) -> None:
        if not self._is_gzipped and offset > self._packed:
            raise EOFError("it ends within a file")
        self._check_expansion(offset)

    def _check_end(self) -> None:
        """Refuse a file in which `tarfile` stopped early, as it does at damage, without a word."""
        if self._last_header != bytes(tarfile.BLOCKSIZE):
            raise EOFError("a header is missing")
        while padding := self.read(MAX_HEADER_BYTES):  # Gzip checks its sum at the very end.
            if padding.strip(b"\0"):
                raise ValueError("more follows its end")


def _problem_of(member: tarfile.TarInfo) -> str | None:
    if member.issym() or member.islnk():
        return "it is a link; pack the archive again with tar --dereference --hard-dereference"
    if member.issparse():
        return "it is a sparse file; pack the archive again without --sparse"
    return None if member.isreg() else "it is a device or a pipe; pack the archive without it"


@contextmanager
def _explaining_damage() -> Iterator[None]:
    try:
        yield
    except DataError:
        raise
    except _DAMAGE as error:
        raise DataError(f"it is not a whole tar file ({error}); copy or pack it again") from None
