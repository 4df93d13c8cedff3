"""Generated tasks of copying and adding."""

import math
from dataclasses import dataclass

import numpy as np

from episodic import rng
from episodic.columns import Array, Ragged
from episodic.errors import EpisodicError, whole_number
from episodic.plans.draws import Slots
from episodic.sequences.array_columns import ValuesByKey
from episodic.sequences.generated import GeneratedTask, SequenceRandom


def one_hot(symbols: Array, count: int) -> Array:
    return np.eye(count, dtype=np.uint8).take(symbols, 0)


@dataclass(frozen=True)
class Copying(GeneratedTask):
    """Recall `memorize` symbols after `delay` blanks."""

    delay: int = 100
    memorize: int = 10
    symbols: int = 10
    variable: bool = False

    def __post_init__(self) -> None:
        for name, least in (("delay", 0), ("memorize", 1), ("symbols", 3)):
            whole_number(name, getattr(self, name), least=least)

    @property
    def dimensions(self) -> tuple[int, int, int]:
        return self.symbols, self.symbols, self.memorize

    def make(self, random: SequenceRandom) -> ValuesByKey:
        wanted = 1 + rng.below(random.words("symbols", self.memorize), np.array(self.symbols - 2))
        room = self.delay + self.memorize
        tokens = np.zeros((len(wanted), room + self.memorize), np.int64)
        tokens[:, room:] = self.symbols - 1
        if self.variable:
            order = random.words("places", room).argpartition(self.memorize - 1)
            places = order[:, : self.memorize]
            np.put_along_axis(tokens, np.sort(places), wanted, 1)
        else:
            tokens[:, : self.memorize] = wanted
        return {"input_values": one_hot(tokens, self.symbols), "labels": wanted}


@dataclass(frozen=True)
class Adding(GeneratedTask):
    """Sum the two marked values among `length`."""

    length: int = 1000

    def __post_init__(self) -> None:
        whole_number("length", self.length, least=2)

    @property
    def dimensions(self) -> tuple[int, int, int]:
        return 2, 1, 0

    def make(self, random: SequenceRandom) -> ValuesByKey:
        # Each half of a word gives the 24 bits of a float32 below 1.
        halves = random.words("values", -(-self.length // 2)).astype("<u8", copy=False).view("<u4")
        steps = np.zeros((len(halves), self.length, 2), np.float32)
        steps[..., 0] = (halves[:, : self.length] >> 8).view(np.int32) * np.float32(2**-24)
        half, rows = self.length // 2, np.arange(len(steps))[:, None]
        marked = np.c_[
            random.between("first", 0, half - 1), random.between("second", half, self.length - 1)
        ]
        steps[rows, marked, 1] = 1
        return {"input_values": steps, "labels": steps[rows, marked, 0].sum(1, keepdims=True)}


@dataclass(frozen=True)
class Copy(GeneratedTask):
    """Repeat each token. Each bound on the length grows by its factor with every epoch."""

    symbols: int = 10
    shortest: float = 1
    longest: float = 20
    shortest_factor: float = 0
    longest_factor: float = 0

    def __post_init__(self) -> None:
        if whole_number("symbols", self.symbols, least=1) > 256:
            raise EpisodicError(f"symbols must be at most 256, not {self.symbols}.")
        self.bounds(1)

    @property
    def dimensions(self) -> tuple[int, int, None]:
        return self.symbols, self.symbols, None

    def bounds(self, epoch: int) -> tuple[int, int]:
        low = math.floor(self.shortest + self.shortest_factor * epoch + 1e-9)
        high = math.floor(self.longest + self.longest_factor * epoch + 1e-9)
        if not 0 < low <= high:
            raise EpisodicError(
                f"In epoch {epoch} the lengths would run from {low} to {high}. The shortest must "
                "be above 0, and at most the longest."
            )
        return low, high

    def make(self, random: SequenceRandom) -> ValuesByKey:
        steps = Slots.of(random.between("length", *self.bounds(random.epoch)))
        words = rng.words(random.stream("tokens")[steps.owner], steps.rank)
        tokens = Ragged(rng.below(words, np.array(self.symbols)).astype(np.uint8), steps.counts)
        return {"input_ids": tokens, "labels": tokens}


@dataclass(frozen=True)
class Dummy(GeneratedTask):
    """Numbers that follow from the index, for testing a pipeline."""

    steps: int = 2
    width: int = 2
    classes: int = 3
    modulus: int = 10
    shift: float | None = None
    scale: float | None = None

    def __post_init__(self) -> None:
        for name in ("steps", "width", "classes", "modulus"):
            whole_number(name, getattr(self, name), least=1)

    @property
    def dimensions(self) -> tuple[int, int, int]:
        return self.width, self.classes, self.steps

    def make(self, random: SequenceRandom) -> ValuesByKey:
        shift = -self.modulus / 2 if self.shift is None else self.shift
        scale = 1 / self.modulus if self.scale is None else self.scale
        first, count = random.indices[:, None], self.steps * self.width
        values = ((first + np.arange(count)) % self.modulus + shift) * scale
        return {
            "input_values": values.reshape(-1, self.steps, self.width),
            "labels": (first + count + np.arange(self.steps)) % self.classes,
        }
