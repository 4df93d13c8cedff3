"""Columns that are computed from a store and cached beside it, such as embeddings."""

import os
import uuid
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from episodic.columns import Array, Column
from episodic.rng import Ints, digest
from episodic.store.cache import cache_folder, open_or_build
from episodic.store.mapped import FORMAT_VERSION, INDEX, Mapped, file_entry, index_bytes

# Batches of sample ids, each with a vector for every id.
Vectors = Iterator[tuple[Ints, Array]]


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


def cached_vectors(
    store: Mapped,
    name: str,
    compute: Callable[[], Vectors],
    *,
    encoder: str,
    made_by: dict[str, Any],
    key: Sequence[object],
    reuse: bool,
    cache_dir: str | os.PathLike[str] | None,
) -> AddedColumns:
    """Return a column of vectors for samples of `store`, computing it unless it is cached.

    Args:
        store: The store whose sample ids the column follows.
        name: The column's name.
        compute: Yields the vectors.
        encoder: See `AddedColumns`.
        made_by: See `AddedColumns`.
        key: Everything that decides the vectors, as JSON-like values.
        reuse: Whether `key` is sure to cover everything, so that a cached column may be used.
        cache_dir: The cache, as in `load`.
    """

    def build(folder: Path, _: Mapped | None) -> None:
        file = folder / f"{name}.npy"
        count, width = _write_vectors(file, compute(), store.size)
        column = Column(
            name=name, dtype="float32", shape=(width,), served_as="float32", is_extra=True
        )
        index = {
            "origins": [str(store.path)],
            "settings": encoder,
            "samples": count,
            "made_by": made_by,
            "columns": [column],
            "files": {file.name: file_entry(file)},
        }
        (folder / INDEX).write_bytes(index_bytes(index))

    entry = cache_folder(cache_dir) / digest(FORMAT_VERSION, *key)
    # A result that must not be reused gets a name that no later call asks for.
    path = entry / (name if reuse else uuid.uuid4().hex)
    return open_or_build(AddedColumns, path, build, rebuild=False)


def _write_vectors(file: Path, batches: Vectors, size: int) -> tuple[int, int]:
    """Write each vector at its sample's id, and return their number and their width.

    The ids that get none stay a hole in the file.
    """
    first, count = next(batches), 0
    width = first[1].shape[1]
    start = np.lib.format.open_memmap(file, "w+", np.float32, (size, width)).offset
    # Not through the map, where a full disk would be a crash instead of an error.
    with file.open("r+b") as out:
        for rows, vectors in chain([first], batches):
            count += len(rows)
            for row, vector in zip(rows.tolist(), vectors, strict=True):
                out.seek(start + row * vector.nbytes)
                out.write(vector.tobytes())
        out.flush()
        os.fsync(out.fileno())
    return count, width
