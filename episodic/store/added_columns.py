"""Columns that are computed from a store and cached beside it, such as embeddings."""

from typing import Any

from episodic.store.mapped import Mapped


class AddedColumns(Mapped):
    """Columns for `Store.with_columns`.

    Attributes:
        encoder: A digest of the settings that made them, for fingerprints.
        made_by: A record of what made them, by which two stores' columns can be compared.
    """

    def _read(self, index: dict[str, Any]) -> None:
        super()._read(index)
        self.encoder: str = index["settings"]
        self.made_by: dict[str, Any] = index["made_by"]
