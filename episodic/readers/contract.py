"""One file to read, and the contract that the reader of every format meets."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from episodic.errors import DataError
from episodic.readers.discovery.archives import read_member
from episodic.readers.discovery.layout import UNNAMED_SPLIT, Layout
from episodic.readers.discovery.listed_files import Entry
from episodic.readers.discovery.walk import Folder, Notes, Status, size_in, status_at, status_of
from episodic.schema.context import THE_FILE, Context
from episodic.schema.fields import declared
from episodic.schema.matching import Schema
from episodic.schema.media import Media
from episodic.schema.names import split_in, split_name

# In a file's notes: why it is a bad sample, and the split that it is in unless the user says.
PROBLEM, SUBSET = declared("problem"), declared("subset")

MAX_MEDIA_BYTES = 2**31
_READ_BINARY = os.O_RDONLY | getattr(os, "O_BINARY", 0)


# A line number (0 for a whole file), the row or what is wrong with it, and its context.
Row = tuple[int, object | DataError, Context]


class File(NamedTuple):
    """A file as it was listed.

    Attributes:
        number: Its place among the corpus's files.
        folder: The folder that it is in.
        shown_as: What messages call it.
        notes: The columns that side files give each of its samples.
        memory: For samples that are Python objects rather than a file, their rows.
        content: Its bytes, if they had to be read in turn, as those in a tar file are.
    """

    number: int
    folder: Folder
    name: str
    path: str
    size: int
    status: Status
    layout: Layout
    encoding: str
    shown_as: str
    notes: Sequence[Notes] = ()
    memory: Iterable[Row] | None = None
    content: bytes | None = None

    @staticmethod
    def at(path: Path, encoding: str) -> "File":
        """Return a table that is read on its own, such as a manifest."""
        status, layout = status_at(path), Layout.of([], "text", None, None, alone=True)
        folder, size = Folder(str(path.parent), (), {}), size_in(status)
        return File(0, folder, path.name, str(path), size, status, layout, encoding, str(path))

    @property
    def archive(self) -> str | None:
        return self.folder.archive

    def sample_context(self) -> Context:
        """Return what the path says, if the file is one sample."""
        return self._with_split(self.layout.of_sample(self.folder.parts, self.name))

    def table_context(self) -> Context:
        """Return what the path says, if the file holds many samples."""
        return self._with_split(self.layout.of_table(self.folder.parts, self.name))

    def _with_split(self, context: Context) -> Context:
        """Add the split that a list, or the name of one of several paths, gives the file."""
        if not (self.folder.split or self.layout.lacks_split):
            return context
        if dict(context.implied + context.fixed).get("split"):
            return context
        if not self.folder.split:
            return context._replace(ambiguities=(*context.ambiguities, ("split", UNNAMED_SPLIT)))
        fixed = tuple(pair for pair in context.fixed if pair[0] != "split")
        source = self.folder.split_source
        return context.in_split(self.folder.split)._replace(fixed=fixed, split_source=source)

    def rows_of(self, media: Media) -> Iterator[Row]:
        """Yield a decoded image's or clip's rows: one for each time that a side file lists it."""
        if not self.notes:
            yield 0, {THE_FILE: media}, self.sample_context()
            return
        # Side files know better than folder names.
        parts, pattern = self.folder.parts, self.layout.pattern
        named = self.layout.of_sample(parts, self.name) if pattern else Context()
        of_path = Context(
            named.fixed,
            named.implied,
            given_split=self.layout.split,
            layout=named.layout,
            published=self.folder.published,
            media_column=self.folder.file_column,
        )
        for number, notes in enumerate(self.notes, 1):
            row, context = {**notes, of_path.media_column: media}, of_path
            if (subset := row.pop(SUBSET, None)) and not context.given_split:
                # A subset such as train-clean-100 is more exact than the path's word "train".
                named_split = split_name(dict(context.implied).get("split", subset))
                if named_split in (split_name(subset), split_in(subset)):
                    context = context._replace(implied=(*context.implied, ("split", subset)))
            context = self._with_split(context)
            line = number if len(self.notes) > 1 else 0
            yield line, DataError(row[PROBLEM]) if PROBLEM in row else row, context

    def read_media(self) -> bytes:
        """Return the whole of a file of images or sound, which may be in a zip file."""
        if self.size > MAX_MEDIA_BYTES:
            raise DataError(f"it is over the limit of {MAX_MEDIA_BYTES >> 30} GiB; split it up")
        if self.archive is None:
            return self.read_bytes()
        if self.content is not None:
            return self.content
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

    schema: Schema = field(default_factory=Schema)
    layout: str | None = None
    files: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None

    def for_kind(self, kind: str) -> "ReadOptions":
        return replace(self, schema=replace(self.schema, kind=kind))


# A reader yields a bad row as an error and goes on. It raises if the rest of the file is lost.
Reader = Callable[[File, ReadOptions], Iterator[Row]]


@dataclass(frozen=True, kw_only=True)
class Format:
    """A file format or a published layout. A module of readers lists its own in `FORMATS`.

    Attributes:
        kind: What its samples are: text, images, audio or features.
        endings: How the names of its files end, in lower case.
        read: Yields the rows of such a file.
        many_samples: Whether even a small file may hold any number of samples.
        describe: Given all the folders and those with samples, returns the latter with the notes
            of their side files, or None if they are not laid out in this way.
        side_files: How the names of the files that `describe` reads end.
        list_files: Given a file passed to `load`, returns the samples' files if it lists any.
    """

    kind: str
    endings: tuple[str, ...] = ()
    read: Reader | None = None
    many_samples: bool = False
    describe: Callable[[list[Folder], list[Folder]], list[Folder] | None] | None = None
    side_files: tuple[str, ...] = ()
    list_files: Callable[[Path], list[Entry] | None] | None = None


def with_gzip(*endings: str) -> tuple[str, ...]:
    return *endings, *(f"{ending}.gz" for ending in endings)
