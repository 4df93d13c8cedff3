"""Turn transcripts into numbers by a given vocabulary of characters, words or subwords."""

import ast
import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from episodic.errors import DataError, listed
from episodic.rng import digest

VocabularySource = Mapping[str, int] | Sequence[str] | str | os.PathLike[str]

END_OF_WORD, CONTINUES = "</w>", "@@"
MAX_FILE_BYTES = 2**26
# Either a `$category` with any `{ words }` after it, or a plain word.
_CATEGORY_OR_WORD = re.compile(r"(\$\S+(?:\s+\{(?=\s).*?(?:\s\}(?!\S)|$))?)|(\S+)")


def _text_of(path: str | os.PathLike[str]) -> str:
    try:
        if Path(path).expanduser().stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"it is over {MAX_FILE_BYTES >> 20} MiB")
        return Path(path).expanduser().read_text("utf-8-sig")
    except (OSError, ValueError) as error:
        raise DataError(f"Cannot read {os.fspath(path)!r}: {error}") from error


def _numbered(given: Any) -> dict[str, int]:
    if isinstance(given, str | os.PathLike):
        path, text = os.fspath(given), _text_of(given)
        for parse in (json.loads, ast.literal_eval):  # Neither runs any code.
            try:
                given = parse(text.strip())
                break
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
        else:
            raise DataError(f"{path!r} is neither JSON nor a literal dictionary of units.")
    if isinstance(given, list | tuple):
        given = {unit: number for number, unit in enumerate(given)}
    is_numbered = isinstance(given, Mapping) and all(type(n) is int for n in given.values())
    numbers = set(given.values()) if is_numbered else set()
    if not numbers or numbers != set(range(len(numbers))):
        raise DataError("A vocabulary must number its units from 0, without gaps.")
    return dict(given)


class Units(ABC):
    """A vocabulary, for an encoder's `targets=`.

    Args:
        vocabulary: Units with their numbers, a list of units, or a file with either as JSON or
            as a Python literal.
        unknown: What stands for units outside the vocabulary. Without it, those are an error.
        closing: Numbers to end every transcript with.
    """

    usual_unknown = "UNK"
    separator = " "

    def __init__(
        self,
        vocabulary: VocabularySource,
        *,
        unknown: str | None = None,
        closing: Iterable[int] = (),
    ) -> None:
        self._numbers, self._closing = _numbered(vocabulary), [*map(int, closing)]
        self._unknown = self._numbers.get(unknown or self.usual_unknown)
        self.size = max(self._numbers.values()) + 1
        if (unknown and self._unknown is None) or not {*self._closing} <= {*range(self.size)}:
            raise DataError(f"The vocabulary lacks unknown={unknown!r} or closing={self._closing}.")
        self.names = [""] * self.size
        for unit, number in reversed(self._numbers.items()):
            self.names[number] = unit

    @property
    def fingerprint(self) -> str:
        # Saved loader states hold this digest, so the attributes must keep their names.
        return digest(type(self).__name__, vars(self))

    @abstractmethod
    def split(self, text: str) -> list[str]:
        """Return the units of a text."""

    def numbers(self, text: str) -> list[Any]:
        units = self.split(text)
        if self._unknown is None and (missing := sorted({*units} - self._numbers.keys())):
            raise DataError(
                f"its transcript has {listed(missing)}, and the vocabulary has neither that nor "
                f"{self.usual_unknown!r} for unknown units. Add either."
            )
        return [self._numbers.get(unit, self._unknown) for unit in units] + self._closing

    def decode(self, labels: Any) -> str:
        """Return the text of a row of labels, without its padding."""
        if getattr(labels, "ndim", 1) != 1:
            raise DataError("decode takes one row of labels, such as batch.labels[0].")
        return self.separator.join(self.names[label] for label in map(int, labels) if label >= 0)


class Characters(Units):
    """Each character is a unit, the space too. The unknown one is `@`."""

    usual_unknown, separator = "@", ""

    def split(self, text: str) -> list[str]:
        letters = [letter for letter in text if letter.isalpha()]
        if len(letters) > 2 * sum(letter in self._numbers for letter in letters) + 2:
            raise DataError(
                f"the vocabulary lacks most letters of {text[:40]!r}. Check their case."
            )
        return list(text)


class Words(Units):
    """Each word is a unit. The unknown one is `UNK`."""

    def split(self, text: str) -> list[str]:
        return text.split()


class Bpe(Units):
    """Subwords by the merges in a `codes` file of subword-nmt. All but a word's last end in `@@`.

    A piece that the vocabulary lacks is taken apart again. A `$category`, and any words in braces
    after it, stay whole.
    """

    def __init__(
        self, codes: str | os.PathLike[str], vocabulary: VocabularySource, **options: Any
    ) -> None:
        super().__init__(vocabulary, **options)
        lines = [line.strip("\r ") for line in _text_of(codes).split("\n")]
        self._end_is_attached = bool(re.fullmatch(r"#version: *0\.2(\.0)*", lines[0]))
        self._ranks: dict[str, int] = {}
        self._halves: dict[str, list[str]] = {}
        for number, line in enumerate(lines, 1):
            if not line or (number == 1 and line.startswith("#version:")):
                continue
            if len(pair := line.split(" ")) != 2:
                raise DataError(
                    f"{os.fspath(codes)}, line {number}: a merge is two pieces and a space."
                )
            self._ranks.setdefault(line, number)
            self._halves.setdefault("".join(pair), pair)

    def split(self, text: str) -> list[str]:
        units: list[str] = []
        for category, word in _CATEGORY_OR_WORD.findall(text):
            if category:
                units += category.split()
                continue
            *first, last = self._merged(word)
            units += [unit for piece in first for unit in self._known(piece, is_last=False)]
            units += self._known(last, is_last=True)
        return units

    def decode(self, labels: Any) -> str:
        return super().decode(labels).replace(CONTINUES + " ", "")

    def _merged(self, word: str) -> list[str]:
        pieces = (
            [*word[:-1], word[-1] + END_OF_WORD] if self._end_is_attached else [*word, END_OF_WORD]
        )
        while pairs := [pair for pair in map(" ".join, pairwise(pieces)) if pair in self._ranks]:
            left, right = min(pairs, key=self._ranks.__getitem__).split(" ")
            merged: list[str] = []
            for piece in pieces:
                if merged and (merged[-1], piece) == (left, right):
                    merged[-1] += piece
                else:
                    merged.append(piece)
            pieces = merged
        last = pieces.pop().removesuffix(END_OF_WORD)
        return [*pieces, last] if last else pieces

    def _known(self, piece: str, is_last: bool) -> Iterator[str]:
        """Yield the units of `piece`, undoing its merges until the vocabulary has them."""
        unit = piece if is_last else piece + CONTINUES
        halves = self._halves.get(piece + END_OF_WORD if is_last else piece)
        if not self._end_is_attached and (not halves or halves[1] == END_OF_WORD):
            halves = self._halves.get(piece)
        if unit in self._numbers or not halves:
            yield unit
        else:
            yield from self._known(halves[0], is_last=False)
            yield from self._known(halves[1].removesuffix(END_OF_WORD), is_last)
