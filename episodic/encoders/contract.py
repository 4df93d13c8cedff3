"""What `load` needs of an encoder."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from episodic.columns import Array, Column, Ragged
from episodic.schema.records import Records


class Encoder(Protocol):
    """Turns chunks of records into columns. It is called from several threads at once.

    It may have `reads`, the kind of sample that it takes (`"text"`, `"images"`, `"audio"` or
    `"features"`), and `notes`, which the store keeps for `Corpus.notes`.
    """

    @property
    def fingerprint(self) -> str:
        """Differs whenever the output could, and is the same in every process."""

    @property
    def columns(self) -> Sequence[Column]:
        """The columns that `encode` returns."""

    def encode(self, records: Records) -> Mapping[str, Array | Ragged]:
        """Return each column's values for `records`: `Ragged` if it has an axis."""


class Unfitted(Protocol):
    """An encoder that must see the data first."""

    @property
    def fingerprint(self) -> str:
        """Differs whenever the fitted encoder could, for the same data."""

    def fit(self, chunks: Iterator[Records]) -> Encoder:
        """Return the encoder for these chunks, which are read only as far as they are taken.

        Anything learned, such as a vocabulary, must come from `records.training()` alone.
        """


class RefitError(Exception):
    """A sample shows that `fit` guessed wrong. The build starts again with `args[0]`."""
