"""What holds for all the rows of a file, from its path and from how it was passed."""

from typing import Any, NamedTuple

from episodic.schema.fields import declared

# The key of the image or clip in a row whose file is the sample.
THE_FILE = declared("file")


class Context(NamedTuple):
    """What a reader passes on beside each row.

    Attributes:
        fixed: `(field, value)` pairs that outrank the columns found by name.
        implied: Pairs that apply where the file has no such column.
        ambiguities: `(field, message)` pairs: the path is unclear, so the file needs the column.
        given_split: The split that the user put the file in. Nothing else may contradict it.
        layout: The pattern that the path was read by, if any, for `corpus.reading`.
        published: The published layout whose side files gave the columns, if any.
        split_source: What gave the implied split, if not the path below the root.
        media_column: The column that holds the image or clip.
        unread: Columns of lists, images or the like that no field needs, and that were not read.
    """

    fixed: tuple[tuple[str, Any], ...] = ()
    implied: tuple[tuple[str, Any], ...] = ()
    ambiguities: tuple[tuple[str, str], ...] = ()
    given_split: str | None = None
    layout: str = ""
    published: str = ""
    media_column: str = THE_FILE
    unread: tuple[str, ...] = ()
    split_source: str = ""

    def in_split(self, name: str) -> "Context":
        """Return the context of a part of the file that has a split of its own."""
        ambiguities = tuple(pair for pair in self.ambiguities if pair[0] != "split")
        return self._replace(implied=(*self.implied, ("split", name)), ambiguities=ambiguities)
