"""Count the bad samples of a build, and refuse the data if they are not to be skipped."""

from collections import Counter
from collections.abc import Iterable

from episodic.errors import MOST_LISTED, DataError, bulleted, counted
from episodic.schema.records import Rejected

SKIP_REMEDY = 'Mend them, or pass on_error="skip" to leave bad samples out.'
# Each one that is skipped is listed, which takes memory.
MOST_SKIPPED = 1_000_000


class Problems:
    """The bad samples so far. Unless they are to be skipped, only the first few are kept.

    Attributes:
        skipped: Each skipped sample, with the number of its file.
    """

    def __init__(self, on_error: str) -> None:
        self._is_skipping = on_error == "skip"
        self.skipped: list[tuple[int, Rejected]] = []
        self._count, self._files = 0, set[int]()
        # One line for each fault of each file, so that one bad table cannot hide the others.
        self._first: dict[tuple[int, str], Rejected] = {}
        self._repeats: Counter[tuple[int, str]] = Counter()

    def add(self, rejected: Iterable[tuple[int, Rejected]]) -> None:
        for file, item in rejected:
            self._count += 1
            self._files.add(file)
            if (fault := (file, item.reason)) in self._first or len(self._first) < MOST_LISTED:
                self._first.setdefault(fault, item)
                self._repeats[fault] += 1
            if self._is_skipping:
                self.skipped.append((file, item))
        if len(self.skipped) > MOST_SKIPPED:
            raise self._refusal(f"At most {MOST_SKIPPED:,} can be skipped. Mend them.")

    def refuse_if_due(self, good: int) -> None:
        """Raise if bad samples are not to be skipped, or if no `good` ones are left."""
        if not self._count and not good:
            raise DataError("The data holds no samples. Check that the files are not empty.")
        if self._count and not (self._is_skipping and good):
            raise self._refusal("Mend them." if self._is_skipping else SKIP_REMEDY)

    def _refusal(self, remedy: str) -> DataError:
        lines = []
        for fault, item in self._first.items():
            more = self._repeats[fault] - 1
            lines.append(f"{item} (and {counted(more, 'more sample')})" if more else str(item))
        listing = bulleted(lines)
        if unlisted := self._count - self._repeats.total():
            listing += f"  ... and {unlisted:,} more\n"
        found = f"{counted(self._count, 'problem')} in {counted(len(self._files), 'file')}"
        return DataError(f"Found {found}:{listing}{remedy}")
