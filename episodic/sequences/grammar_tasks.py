"""Generated tasks over small alphabets, with one-hot inputs and a target at every step.

All sequences of a block lie end to end, so that each rule is a few NumPy calls for all of them.
"""

from dataclasses import dataclass
from itertools import count
from typing import ClassVar

import numpy as np

from episodic import rng
from episodic.columns import Array, Ragged
from episodic.errors import whole_number
from episodic.plans.draws import Slots
from episodic.rng import Ints, Words
from episodic.sequences.array_columns import ValuesByKey
from episodic.sequences.generated import GeneratedTask, SequenceRandom
from episodic.sequences.memory_tasks import one_hot

BLANK = 0


class SymbolTask(GeneratedTask):
    """A task whose symbols are numbered by their place in an alphabet."""

    alphabet: ClassVar[str]
    answers: ClassVar[str | None] = None

    @property
    def dimensions(self) -> tuple[int, int, None]:
        return len(self.alphabet), len(self.answers or self.alphabet), None

    def codes(self, text: str) -> Array:
        return np.array([*map(self.alphabet.index, text)], np.int8)

    def samples(self, symbols: Array, targets: Array, lengths: Ints) -> ValuesByKey:
        inputs = one_hot(symbols, len(self.alphabet))
        return {"input_values": Ragged(inputs, lengths), "labels": Ragged(targets, lengths)}


def _octal_digits(words: Array, places: Array) -> Array:
    """Return each word's octal digits at `places`. One chooses among eight symbols."""
    return ((words.view(f"i{words.itemsize}") >> (3 * places)) & 7).astype(np.int8)


@dataclass(frozen=True)
class TwelveAx(SymbolTask):
    """Answer R to the X of AX after a 1 and to the Y of BY after a 2, else L."""

    alphabet, answers = "123ABCXYZ", "LR"

    def make(self, random: SequenceRandom) -> ValuesByKey:
        lengths = random.between("length", 10, 99)
        steps = Slots.of(lengths)
        run_symbols, run_lengths = self._runs(random, lengths)
        symbols = run_symbols.repeat(run_lengths)
        free = np.flatnonzero(symbols < 0)
        words = rng.words(random.stream("any")[steps.owner[free]], steps.rank[free])
        symbols[free] = rng.below(words, np.array(len(self.alphabet)))
        return self.samples(symbols, self.solve(symbols, steps.offsets[:-1]), lengths)

    def _runs(self, random: SequenceRandom, lengths: Ints) -> tuple[Array, Array]:
        """Return the symbol and the length of each run of steps. The symbol -1 stands for any.

        A sequence may open with a digit. Then, until it is full, each round adds a digit (half of
        the time), AX or BY (90 % of the time), and a geometric number of random symbols.
        """
        start, streams = random.between("start", 0, 2), random.stream("rounds")
        symbols, sizes = [(start - 1).astype(np.int8)], [(start > 0).astype(np.int8)]
        remaining = (lengths - sizes[0]).astype(np.int8)
        for number in count():
            if not remaining.any():
                break
            # One word decides a whole round, which is much faster than a draw for each choice.
            words = rng.words(streams, np.array([number]))
            has_pair = words < np.uint64(0.9 * 2**64)
            coins = words.astype(np.uint32)
            flags = (coins >> 29).astype(np.int8)
            has_digit, digit, pair = flags & 1, (flags >> 1) & 1, flags >> 2
            trailing_ones = coins & ~(coins + np.uint32(1)) & np.uint32(2**29 - 1)
            free_steps = np.bitwise_count(trailing_ones).view(np.int8)
            symbols += [digit, 3 + pair, 6 + pair, np.full_like(flags, -1)]
            for size in (has_digit, has_pair, has_pair, free_steps):
                sizes.append(np.minimum(size, remaining))
                remaining = remaining - sizes[-1]
        return np.array(symbols).T.ravel(), np.array(sizes).T.ravel()

    def solve(self, symbols: Array, starts: Ints) -> Array:
        """Return 1 where the answer is R."""

        def latest(among: str) -> Array:
            """Return the latest of these symbols before each step of a sequence, or -1."""
            before = np.r_[np.int8(-1), symbols[:-1]]
            before[starts] = -1
            is_kept = np.isin(
                np.arange(len(self.alphabet) + 1), [*self.codes(among), len(self.alphabet)]
            )
            places = np.flatnonzero(is_kept.take(before))
            return before[places].repeat(np.diff(places, append=len(before)))

        digit, letter = latest("12"), latest("ABXY")
        # In the alphabet, 1, A and X lie three apart, and so do 2, B and Y.
        return ((digit >= 0) & (letter == digit + 3) & (symbols == digit + 6)).view(np.int8)


@dataclass(frozen=True)
class EpisodicCopy(SymbolTask):
    """Repeat up to nine digits after a wait."""

    alphabet = "_.01234567"

    def make(self, random: SequenceRandom) -> ValuesByKey:
        size, wait = random.between("digits", 1, 9), random.between("wait", 1, 99)
        lengths = 2 * size + wait + 2
        blank, dot, zero = self.codes("_.0")
        runs = np.tile([blank, dot], len(size)).repeat(np.c_[size + wait, size + 2].ravel())
        ends, digits = lengths.cumsum(), Slots.of(size)
        values = zero + _octal_digits(random.stream("values")[digits.owner], digits.rank)
        runs[(ends - lengths)[digits.owner] + digits.rank] = values
        targets = np.zeros_like(runs)
        targets[(ends - size - 1)[digits.owner] + digits.rank], targets[ends - 1] = values, dot
        return self.samples(runs, targets, lengths)


@dataclass(frozen=True)
class Xml(SymbolTask):
    """Predict what can be known of nested tags."""

    depth: int = 4

    alphabet = "_<>/abcdefgh"

    def __post_init__(self) -> None:
        whole_number("depth", self.depth, least=1)

    def make(self, random: SequenceRandom) -> ValuesByKey:
        owners, names, closes = self._tags(random)
        is_first = np.r_[True, owners[1:] != owners[:-1]]
        letters = 1 + rng.below(names >> np.uint64(32), np.array(9))
        # Each tag is laid out at the longest length, with -1 in the places that it leaves empty.
        full = np.empty((13, len(names)), np.int8)
        opening, closing, slash, a = self.codes("<>/a")
        full[0], full[1], full[12] = np.where(is_first, BLANK, -1), opening, closing
        full[2], places = np.where(closes, slash, -1), np.arange(9, dtype=np.int32)[:, None]
        full[3:12] = a + _octal_digits(names.astype(np.int32), places)
        full[3:12] |= -(places >= letters).view(np.int8)  # -1 beyond the name's end.
        flat = full.T.ravel()
        symbols = flat.compress(flat >= 0)
        sizes = is_first + 2 + closes + letters
        ends = sizes.cumsum()
        is_known = closes.repeat(sizes) & (symbols != opening)
        targets = np.roll(symbols, -1) * is_known  # Otherwise BLANK, which is 0.
        targets[ends - 1] = targets[(ends - sizes)[is_first]] = opening
        return self.samples(symbols, targets, np.bincount(owners, sizes).astype(np.int64))

    def _tags(self, random: SequenceRandom) -> tuple[Ints, Words, Array]:
        """Return each tag's sequence, the word that spells its name, and whether it closes."""
        choices, spellings = random.stream("choices"), random.stream("names")
        live = np.arange(len(choices))
        # For each open tag, the turn in which it was opened.
        stacks = np.zeros(len(live) * self.depth, np.int64)
        depths, tags = np.zeros_like(live), []
        for turn in count():
            chance = rng.unit(rng.words(choices.take(live), np.array([turn])))
            stop_chance = 0.8 if turn else 0  # Only once every tag is closed.
            goes_on = np.flatnonzero((depths > 0) | (chance >= stop_chance))
            if not len(goes_on):
                break
            live, depths, chance = live[goes_on], depths[goes_on], chance[goes_on]
            closes = (depths > 0) & ((chance >= 0.4) | (depths == self.depth))
            places = live * self.depth + depths - closes
            stacks[places] = opened = np.where(closes, stacks.take(places), turn)
            tags.append((live, opened, closes))
            depths += 1 - 2 * closes
        owners, opened, closes = map(np.concatenate, zip(*tags, strict=True))
        order = owners.astype(np.min_scalar_type(len(choices))).argsort(kind="stable")
        owners, opened, closes = owners.take(order), opened.take(order), closes.take(order)
        return owners, rng.words(spellings.take(owners), opened), closes


@dataclass(frozen=True)
class VariableAssignment(SymbolTask):
    """Recall the value that was stored under a key."""

    alphabet = "_,.SQ()abcdefgh"

    def make(self, random: SequenceRandom) -> ValuesByKey:
        stored, (a, dot) = random.between("stored", 1, 4), self.codes("a.")
        rows, asked = np.arange(len(stored)), rng.below(random.stream("asked"), stored)
        sizes, letters = self._keys(random)
        is_letter = np.arange(4) < sizes[..., None]
        keys = (a + _octal_digits(letters[..., None], np.arange(4))) * is_letter
        values = a + _octal_digits(random.stream("values")[:, None], np.arange(4))
        # Each sequence is laid out at the longest length, and its blanks are then taken out.
        stores = np.tile(self.codes("S(____,_),"), (len(rows), 4, 1))
        stores[..., 2:6], stores[..., 7] = keys, values
        stores[np.arange(4) >= stored[:, None]] = BLANK
        query = np.tile(self.codes("Q(____)_."), (len(rows), 1))
        query[:, 2:6], query[:, 7] = keys[rows, asked], values[rows, asked]
        full = np.c_[stores.reshape(len(rows), -1), query]
        symbols, lengths = full[full != BLANK], np.count_nonzero(full, axis=1)
        targets, ends = np.zeros_like(symbols), lengths.cumsum()
        targets[ends - 3], targets[ends - 2] = query[:, 7], dot
        return self.samples(symbols, targets, lengths)

    def _keys(self, random: SequenceRandom) -> tuple[Ints, Words]:
        """Return the size and the letters of four distinct keys for each sequence."""
        words = random.words("keys", 4)
        while True:
            sizes = 2 + rng.below(words >> np.uint64(32), np.array(3))
            # The bit above a key's letters tells keys of different sizes apart.
            end_bit = 1 << (3 * sizes)
            keys = (words.view(np.int64) & (end_bit - 1)) | end_bit
            repeats = np.tril(keys[:, :, None] == keys[:, None, :], -1).any(2)
            if not repeats.any():
                return sizes, words
            words[repeats] = rng.words(words[repeats], np.array([1]))
