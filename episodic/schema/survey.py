"""A look at the values of the columns that no field uses, to tell whether one might matter."""

import re
from dataclasses import dataclass, field

from episodic.schema.names import SPLIT_WORD, named_for_training, split_name

EXAMPLES = 32
MOST_SPLITS = 10
_EXAMPLE_CHARACTERS = 300
_ONE_WORD = re.compile(r"[\w-]+")
_NAMES_SPLITS = re.compile(rf"split|partition|^(is|in|for)[\s_-]*{SPLIT_WORD.pattern}")


@dataclass
class UnusedColumn:
    """What has been seen of one such column.

    Attributes:
        examples: Its first values that are not blank. A list, an image or the like stands as None.
        splits: While it could name splits, each of its values with the split that the row is in.
    """

    name: str
    examples: list[str | None] = field(default_factory=list)
    splits: set[tuple[str, str]] | None = field(default_factory=set)
    _seen: set[tuple[str, object]] = field(default_factory=set)

    @property
    def is_settled(self) -> bool:
        return self.splits is None and len(self.examples) == EXAMPLES

    def see(self, value: object, split: str) -> None:
        if value is None or value == "":
            return
        is_scalar = isinstance(value, str | int | float)
        if len(self.examples) < EXAMPLES:
            self.examples.append(str(value)[-_EXAMPLE_CHARACTERS:] if is_scalar else None)
        if self.splits is None or not is_scalar:
            self.splits = None
        elif (split, value) not in self._seen:
            self._seen.add((split, value))
            self._add_split(split, split_name(value))

    def join(self, later: "UnusedColumn") -> None:
        self.examples = [*self.examples, *later.examples][:EXAMPLES]
        if later.splits is None:
            self.splits = None
        for split, value in later.splits or ():
            self._add_split(split, value)

    def _add_split(self, split: str, value: str) -> None:
        if self.splits is None:
            return
        self.splits.add((split, value))
        # A sentence or a path may mention a train too.
        is_split = _ONE_WORD.fullmatch(value) and named_for_training(value) is not None
        is_few = len({own for _, own in self.splits}) <= MOST_SPLITS
        if not is_few or not (is_split or _NAMES_SPLITS.search(self.name.lower())):
            self.splits = None
