"""Read the data of a corpus again, for the values of columns that its store does not hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from episodic.readers.chunks import chunks_of
from episodic.readers.contract import ReadOptions
from episodic.readers.discovery.archives import close_archives
from episodic.readers.discovery.file_list import FileList
from episodic.readers.discovery.roots import Data, Root, list_roots
from episodic.schema.records import Records


@dataclass(frozen=True)
class Rereader:
    """What one call of `load` read, and how.

    Attributes:
        roots: Set if any samples were in memory, since a generator cannot be listed again.
    """

    data: Data
    options: ReadOptions
    roots: list[Root] | None

    @staticmethod
    def of(data: Data, options: ReadOptions, roots: list[Root]) -> "Rereader":
        return Rereader(data, options, roots if any(root.memory for root in roots) else None)

    def __call__(self, columns: Sequence[str]) -> Iterator[Records]:
        """Yield the records, with these `columns` kept."""
        options = replace(self.options, schema=replace(self.options.schema, keep=columns))
        try:
            roots = self.roots or list_roots(self.data, options, options.schema.kind)
            for chunk in chunks_of(FileList(roots, options.encoding), options):
                yield from chunk.read()
        finally:
            close_archives()
