"""One file to read, and the contract that the reader of every format meets."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from episodic.errors import DataError
from episodic.readers.discovery.archives import read_member
from episodic.readers.discovery.layout import Layout, PathFields
from episodic.readers.discovery.walk import Status, status_at, status_of
from episodic.schema.media import Notes

MAX_MEDIA_BYTES = 2**31
_READ_BINARY = os.O_RDONLY | getattr(os, "O_BINARY", 0)


class File(NamedTuple):
    """A file as it was listed. `number` is its place among the corpus's files."""

    number: int
    path: str
    parts: tuple[str, ...]
    name: str
    size: int
    status: Status
    layout: Layout
    encoding: str
    shown_as: str
    archive: str | None = None
    notes: Sequence[Notes] = ()

    def sample_fields(self) -> PathFields:
        return self.layout.of_sample(self.parts, self.name)

    def table_fields(self) -> PathFields:
        return self.layout.of_table(self.parts, self.name)

    def media_fields(self) -> PathFields:
        if self.notes and not self.layout.pattern:  # Side files know better than folder names.
            return PathFields(given_split=self.layout.split)
        return self.sample_fields()

    def read_media(self) -> bytes:
        """Return the whole of a file of images or sound, which may be in a zip file."""
        if self.size > MAX_MEDIA_BYTES:
            raise DataError(f"it is over the limit of {MAX_MEDIA_BYTES >> 30} GiB; split it up")
        if self.archive is None:
            return self.read_bytes()
        if status_at(Path(self.archive))[8:] != self.status[8:]:
            raise SourceChangedError(self.archive)
        return read_member(self.archive, self.path, self.status)

    @contextmanager
    def opened_media(self) -> Iterator[tuple[int | BytesIO, bytes]]:
        """Yield what C can read and close without the interpreter, and the first bytes."""
        if self.archive:
            yield BytesIO(content := self.read_media()), content[:1024]
            return
        with open(self.path, "rb", buffering=0) as stream:
            head = stream.read(1024)
            stream.seek(0)
            try:
                yield os.dup(stream.fileno()), head
            finally:
                self.check_unchanged(stream.fileno())

    def read_bytes(self) -> bytes:
        # Four system calls instead of open()'s eight, which shows with a file per sample.
        descriptor = os.open(self.path, _READ_BINARY)
        try:
            content = os.read(descriptor, self.size)
            while len(content) < self.size and (more := os.read(descriptor, self.size)):
                content += more
            self.check_unchanged(descriptor)
        finally:
            os.close(descriptor)
        return content

    def check_unchanged(self, descriptor: int) -> None:
        """Refuse what was just read if it is not what was listed."""
        if status_of(os.fstat(descriptor)) != self.status:
            raise SourceChangedError(self.path)


class SourceChangedError(Exception):
    """A file changed during the build. That spoils the build, not just the file."""


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The arguments of `load` that decide how files are read."""

    columns: dict[str, str | int | None]
    layout: str | None
    encoding: str
    augmented: bool
    sheet: str | None


# A line number (0 for a whole file), the row or what is wrong with it, and what the path says.
Row = tuple[int, object | DataError, PathFields]

# A reader yields a bad row as an error and goes on. It raises if the rest of the file is lost.
Reader = Callable[[File, ReadOptions], Iterator[Row]]
