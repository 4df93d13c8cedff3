"""Count each quarter turn of a class as a class of its own, as is usual for Omniglot."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from episodic import rng
from episodic.corpus.corpus import Corpus, checked_corpus
from episodic.corpus.saving import derived_store, parts_of
from episodic.encoders.images import PIXELS
from episodic.errors import EpisodicError
from episodic.schema.names import natural_order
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

    notes: dict[str, object] = {"split_before": "with_rotations"}
    return Corpus(derived_store(view, "rotations", turned(), tasks, notes, cache_dir))


def _named(name: str, turn: int) -> str:
    return f"{name}/{90 * turn}" if turn else name
