"""Count each quarter turn of a class as a class of its own, as is usual for Omniglot."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from episodic import rng
from episodic.corpus.corpus import Corpus, checked_corpus
from episodic.corpus.saving import parts_of, write_parts
from episodic.encoders.images import PIXELS
from episodic.errors import EpisodicError
from episodic.schema.names import natural_order
from episodic.store.cache import cache_folder, open_or_build
from episodic.store.format import Store
from episodic.store.mapped import FORMAT_VERSION
from episodic.store.parts import Part

TURNS = range(4)


def with_rotations(corpus: Corpus, *, cache_dir: str | os.PathLike[str] | None = None) -> Corpus:
    """Return `corpus` with three more classes for each: `name/90`, `name/180` and `name/270`.

    They are turned anticlockwise and stay in their class's split, so split first.
    """
    view = checked_corpus(corpus, "with_rotations", "images").view
    store = view.store
    if corpus.notes.get("split_before") == "with_rotations":
        raise EpisodicError("This corpus has its rotations already.")
    if len(set(store.values(PIXELS).shape[2:])) > 1:
        raise EpisodicError("Only square images can be turned. Load them with Pixels(size=...).")
    tasks = [
        replace(task, classes=sorted(names, key=natural_order))
        for task in store.tasks
        for names in [{_named(name, turn) for name in task.classes for turn in TURNS}]
    ]

    def turned() -> Iterator[Part]:
        for part in parts_of(view):
            own: dict[str, Any] = part.columns
            for turn in TURNS:
                cells = [c._replace(label=c.label and _named(c.label, turn)) for c in part.cells]
                identity = rng.words(own["identity"], np.array([turn])) if turn else own["identity"]
                pixels = np.rot90(own[PIXELS], turn, (2, 3))
                yield Part(cells, {**own, PIXELS: pixels, "identity": identity})

    def build(folder: Path, _: Store | None) -> None:
        write_parts(
            folder,
            view,
            turned(),
            tasks,
            origins=[str(store.path)],
            notes={"split_before": "with_rotations"},
        )

    purposes = [view.trains_on(split) for split in view.splits]
    shelf = rng.digest(
        FORMAT_VERSION, store.checksum, corpus.fingerprint, view.split_of_row, purposes
    )
    path = cache_folder(cache_dir) / shelf / "rotations"
    return Corpus(open_or_build(Store, path, build, rebuild=False))


def _named(name: str, turn: int) -> str:
    return f"{name}/{90 * turn}" if turn else name
