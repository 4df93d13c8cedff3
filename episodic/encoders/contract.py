"""What `load` needs of an encoder."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from episodic.columns import Array, Column, Ragged
from episodic.readers.records import Records


class Encoder(Protocol):
    """Turns chunks of records into columns. It is called from several threads at once."""

    @property
    def fingerprint(self) -> str:
        """Differs whenever the output could, and is the same in every process."""

    @property
    def columns(self) -> Sequence[Column]:
        """The columns that `encode` returns."""

    def encode(self, records: Records) -> Mapping[str, Array | Ragged]:
        """Return each column's values for `records`: `Ragged` if it has an axis."""
