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
from episodic.sequences.arrays import Values
from episodic.sequences.generated import Dice, Task
from episodic.sequences.memory_tasks import one_hot

BLANK = 0


class Spelt(Task):
    """A task whose symbols are numbered by their place in an alphabet."""

    alphabet: ClassVar[str]
    answers: ClassVar[str | None] = None

    @property
    def widths(self) -> tuple[int, int, None]:
        return len(self.alphabet), len(self.answers or self.alphabet), None

    def codes(self, text: str) -> Array:
        return np.array([*map(self.alphabet.index, text)], np.int8)

    def served(self, symbols: Array, targets: Array, lengths: Ints) -> Values:
        inputs = one_hot(symbols, len(self.alphabet))
        return {"input_values": Ragged(inputs, lengths), "labels": Ragged(targets, lengths)}


def _octal_digits(random: Array, places: Array) -> Array:
    """Return three bits of each word, which choose among eight letters or digits."""
    return (random.view(f"i{random.itemsize}") >> 3 * places & 7).astype(np.int8)


@dataclass(frozen=True)
class TwelveAx(Spelt):
    """Answer R to the X of AX after a 1 and to the Y of BY after a 2, else L."""

    alphabet, answers = "123ABCXYZ", "LR"

    def make(self, dice: Dice) -> Values:
        lengths = dice.between("length", 10, 99)
        steps = Slots.of(lengths)
        # A piece is a run of one symbol, or of "any". Runs are cut where their sequence ends.
        pieces, sizes = self._pieces(dice, lengths)
        symbols = pieces.repeat(sizes)
        free = np.flatnonzero(symbols < 0)
        random = rng.words(dice.named("any")[steps.owner[free]], steps.rank[free])
        symbols[free] = rng.below(random, np.array(len(self.alphabet)))
        return self.served(symbols, self.solve(symbols, steps.offsets[:-1]), lengths)

    def _pieces(self, dice: Dice, lengths: Ints) -> tuple[Array, Array]:
        start, random = dice.between("start", 0, 2), dice.named("rounds")
        pieces, sizes = [(start - 1).astype(np.int8)], [(start > 0).astype(np.int8)]
        left = (lengths - sizes[0]).astype(np.int8)
        for number in count():
            if not left.any():
                break
            bits = rng.words(random, np.array([number]))
            coins = bits.astype(np.uint32)
            flags = (coins >> 29).astype(np.int8)
            has_pair, second = bits < np.uint64(0.9 * 2**64), flags >> 2
            heads = np.bitwise_count(coins & ~(coins + np.uint32(1)) & np.uint32(2**29 - 1))
            pieces += [flags >> 1 & 1, 3 + second, 6 + second, np.full_like(flags, -1)]
            for size in (flags & 1, has_pair, has_pair, heads.view(np.int8)):
                sizes.append(np.minimum(size, left))
                left = left - sizes[-1]
        return np.array(pieces).T.ravel(), np.array(sizes).T.ravel()

    def solve(self, symbols: Array, starts: Ints) -> Array:
        """Return 1 where the answer is R."""

        def latest(among: str) -> Array:
            """At each step, the last of these symbols before it in its sequence, else another."""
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
class EpisodicCopy(Spelt):
    """Repeat up to nine digits after a wait."""

    alphabet = "_.01234567"

    def make(self, dice: Dice) -> Values:
        size, wait = dice.between("digits", 1, 9), dice.between("wait", 1, 99)
        lengths = 2 * size + wait + 2
        blank, dot, zero = self.codes("_.0")
        runs = np.tile([blank, dot], len(size)).repeat(np.c_[size + wait, size + 2].ravel())
        ends, digits = lengths.cumsum(), Slots.of(size)
        values = zero + _octal_digits(dice.named("values")[digits.owner], digits.rank)
        runs[(ends - lengths)[digits.owner] + digits.rank] = values
        targets = np.zeros_like(runs)
        targets[(ends - size - 1)[digits.owner] + digits.rank], targets[ends - 1] = values, dot
        return self.served(runs, targets, lengths)


@dataclass(frozen=True)
class Xml(Spelt):
    """Predict what can be known of nested tags."""

    depth: int = 4

    alphabet = "_<>/abcdefgh"

    def __post_init__(self) -> None:
        whole_number("depth", self.depth, least=1)

    def make(self, dice: Dice) -> Values:
        owners, names, closes = self._tags(dice)
        is_first = np.r_[True, owners[1:] != owners[:-1]]
        letters = 1 + rng.below(names >> np.uint64(32), np.array(9))
        # Every tag in full, with -1 where it has less. Those are then taken out.
        full = np.empty((13, len(names)), np.int8)
        opening, closing, slash, a = self.codes("<>/a")
        full[0], full[1], full[12] = np.where(is_first, BLANK, -1), opening, closing
        full[2], places = np.where(closes, slash, -1), np.arange(9, dtype=np.int32)[:, None]
        full[3:12] = a + _octal_digits(names.astype(np.int32), places)
        full[3:12] |= -(places >= letters).view(np.int8)
        symbols = (flat := full.T.ravel()).compress(flat >= 0)
        sizes = is_first + 2 + closes + letters
        ends = sizes.cumsum()
        is_known = closes.repeat(sizes) & (symbols != opening)
        targets = np.roll(symbols, -1) * is_known
        targets[ends - 1] = targets[(ends - sizes)[is_first]] = opening
        return self.served(symbols, targets, np.bincount(owners, sizes).astype(np.int64))

    def _tags(self, dice: Dice) -> tuple[Ints, Words, Array]:
        """Return each tag's sequence, the word that spells its name, and whether it closes."""
        choices, spellings = dice.named("choices"), dice.named("names")
        live = np.arange(len(choices))
        # For each open tag, the turn in which it was opened.
        stacks = np.zeros(len(live) * self.depth, np.int64)
        depths, tags = np.zeros_like(live), []
        for turn in count():
            chance = rng.unit(rng.words(choices.take(live), np.array([turn])))
            goes_on = np.flatnonzero((depths > 0) | (chance >= 0.8 * (turn > 0)))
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
        owners, opened, closes = (own.take(order) for own in (owners, opened, closes))
        return owners, rng.words(spellings.take(owners), opened), closes


@dataclass(frozen=True)
class VariableAssignment(Spelt):
    """Recall the value that was stored under a key."""

    alphabet = "_,.SQ()abcdefgh"

    def make(self, dice: Dice) -> Values:
        stored, (a, dot) = dice.between("stored", 1, 4), self.codes("a.")
        rows, asked = np.arange(len(stored)), rng.below(dice.named("asked"), stored)
        sizes, letters = self._keys(dice)
        keys = (a + _octal_digits(letters[..., None], np.arange(4))) * (
            np.arange(4) < sizes[..., None]
        )
        values = a + _octal_digits(dice.named("values")[:, None], np.arange(4))
        # Every sequence in full, with blanks where it has less. Those are then taken out.
        stores = np.tile(self.codes("S(____,_),"), (len(rows), 4, 1))
        stores[..., 2:6], stores[..., 7] = keys, values
        stores[np.arange(4) >= stored[:, None]] = BLANK
        query = np.tile(self.codes("Q(____)_."), (len(rows), 1))
        query[:, 2:6], query[:, 7] = keys[rows, asked], values[rows, asked]
        full = np.c_[stores.reshape(len(rows), -1), query]
        symbols, lengths = full[full != BLANK], np.count_nonzero(full, axis=1)
        targets, ends = np.zeros_like(symbols), lengths.cumsum()
        targets[ends - 3], targets[ends - 2] = query[:, 7], dot
        return self.served(symbols, targets, lengths)

    def _keys(self, dice: Dice) -> tuple[Ints, Words]:
        """Return the size and the letters of four distinct keys for each sequence."""
        random = dice.words("keys", 4)
        while True:
            sizes = 2 + rng.below(random >> np.uint64(32), np.array(3))
            keys = random.view(np.int64) & (1 << 3 * sizes) - 1 | 1 << 3 * sizes
            repeats = np.tril(keys[:, :, None] == keys[:, None, :], -1).any(2)
            if not repeats.any():
                return sizes, random
            random[repeats] = rng.words(random[repeats], np.array([1]))
