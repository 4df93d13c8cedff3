"""Write a view as a store of its own, as it is or changed."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from episodic._util.atomic import is_vacant, replacing
from episodic.corpus.serving import AS_STORED
from episodic.corpus.view import View
from episodic.errors import EpisodicError
from episodic.rng import digest
from episodic.schema.names import is_training_split
from episodic.store.cache import cache_folder, open_or_build
from episodic.store.format import Store, is_store
from episodic.store.mapped import FORMAT_VERSION, INDEX
from episodic.store.parts import Part
from episodic.store.tasks import Task
from episodic.store.writer import Writer


def save_view(view: View, path: Path) -> None:
    if not is_vacant(path, _files_of_store):
        raise EpisodicError(
            f"{str(path)!r} holds something other than a store. Save to a new or empty folder."
        )
    with replacing(path, _files_of_store, last=INDEX) as folder:
        _write_parts(folder, view, parts_of(view), view.store.tasks)


def derived_store(
    view: View,
    name: str,
    parts: Iterable[Part],
    tasks: list[Task],
    notes: dict[str, object],
    cache_dir: str | os.PathLike[str] | None,
) -> Store:
    """Return a cached store that is made from `view`. `parts` are read only if it is missing."""

    def build(folder: Path, _: Store | None) -> None:
        _write_parts(folder, view, parts, tasks, origins=[str(view.store.path)], notes=notes)

    purposes = [view.trains_on(split) for split in view.splits]
    key = digest(FORMAT_VERSION, view.store.checksum, view.fingerprint, view.split_of_row, purposes)
    return open_or_build(Store, cache_folder(cache_dir) / key / name, build, rebuild=False)


def _files_of_store(folder: Path) -> set[str]:
    return Store(folder).file_names if is_store(folder) else set()


def parts_of(view: View) -> Iterator[Part]:
    """Yield the samples of a view, in the splits that it gives them."""
    for rows in view.store.in_pieces(view.rows()):
        part = view.store.part(rows)
        pairs = np.c_[part.columns["cell"], view.split_of_row[rows]]
        distinct, numbers = np.unique(pairs, axis=0, return_inverse=True)
        part.columns["cell"] = numbers.ravel()
        part.cells = [part.cells[c]._replace(split=view.splits[s]) for c, s in distinct]
        yield part


def _write_parts(
    folder: Path, view: View, parts: Iterable[Part], tasks: list[Task], **metadata: object
) -> None:
    """Write `parts` as a store that has the columns, settings and sources of `view`."""
    like = view.store
    # What a split is for, where its name alone would not say.
    training = {
        s: view.trains_on(s) for s in view.splits if view.trains_on(s) != is_training_split(s)
    }
    metadata = {
        "kind": like.kind,
        "settings": {**like.settings, "encoder": view.encoding},
        "notes": like.notes,
        "kept": like.kept,
        "unused_files": like.unused_files,
        "training": training,
        "one_hot_is_gold": view.gold_among_logits is not None,
        **metadata,
    }
    if view.serving != AS_STORED:
        raise EpisodicError(
            "This corpus changes its samples or labels as it serves them, which a store cannot "
            "keep. Use the corpus that it was made from, and make this one from the result."
        )
    writer = Writer(folder, like.columns)
    for part in parts:
        writer.append(part)
    writer.finish(
        kept=np.arange(writer.size),
        tasks=tasks,
        metadata=metadata,
        sources=like.source_files,
        stamps=np.zeros(0, np.uint64),
        rejected=like.rejected,
    )
