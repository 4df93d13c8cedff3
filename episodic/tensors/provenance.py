"""`Provenance`: the way back from a batch's rows to the stores that they were read from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from torch import Tensor

from episodic.columns import Array
from episodic.errors import EpisodicError
from episodic.rng import Ints, Words
from episodic.store.format import Store


@dataclass(unsafe_hash=True, slots=True)
class Provenance:
    """The store of each row. It makes no difference to equality, and a pickle leaves it out.

    Attributes:
        stores: One store, or one for each source of a `Mix`. Arrays in memory have none.
        store_of_row: In a batch of a `Mix`, each row's place in `stores`, as a flat array.
    """

    stores: tuple[Store, ...] = field(default=(), compare=False)
    store_of_row: Ints | None = field(default=None, compare=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Provenance, ()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    @property
    def store(self) -> Store | None:
        """The store of all the rows, if there is just one."""
        return self.stores[0] if len(self.stores) == 1 else None

    def of_rows(self, places: Tensor, count: int) -> "Provenance":
        """Return the provenance of some of the `count` rows."""
        if self.store_of_row is None or len(self.store_of_row) != count:
            return self
        return Provenance(self.stores, self.store_of_row[places.cpu().numpy().ravel()])

    def identities(self, sample_ids: Ints) -> Words:
        """Return the hash of each row's content. That of a filler row means nothing."""
        return self._look_up(Store.identities, sample_ids, np.uint64)

    def texts(self, sample_ids: Ints) -> list[Any]:
        """Return each row's text, in lists that nest like `sample_ids`."""
        texts = self._look_up(_texts, sample_ids.clip(min=0), object)
        texts[sample_ids < 0] = ""
        return texts.tolist()

    def _look_up(self, read: Callable[[Store, Ints], Array], sample_ids: Ints, dtype: Any) -> Array:
        """Return what `read` gives for each row, in the row's own store."""
        if not self.stores:
            raise EpisodicError(
                "These samples do not lead back to a corpus: they come from arrays, or were "
                "pickled, as by a worker process. Use corpus.texts(samples.sample_ids), or take "
                "them straight from the source."
            )
        ids = sample_ids.ravel()
        if self.store_of_row is None or not len(ids):
            return read(self.stores[0], ids).reshape(sample_ids.shape)
        if len(self.store_of_row) != len(ids):
            raise EpisodicError(
                "Rows were added to or taken from this batch of a Mix, so their corpora are no "
                "longer known. Choose rows with samples[rows]."
            )
        values = np.empty(len(ids), dtype)
        for number in np.unique(self.store_of_row):
            is_own = self.store_of_row == number
            values[is_own] = read(self.stores[number], ids[is_own])
        return values.reshape(sample_ids.shape)


def _texts(store: Store, sample_ids: Ints) -> Array:
    if not store.has_texts:
        raise EpisodicError(f"These samples have no texts: their corpus holds {store.kind}.")
    return np.fromiter(store.texts(sample_ids), object, len(sample_ids))
