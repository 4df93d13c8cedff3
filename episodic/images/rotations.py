"""Count each quarter turn of a class as a class of its columns, as is usual for Omniglot."""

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
    tasks = [replace(task, classes=_with_turned_names(task.classes)) for task in store.tasks]

    def turned() -> Iterator[Part]:
        for part in parts_of(view):
            columns: dict[str, Any] = part.columns
            for turn in TURNS:
                cells = [
                    c._replace(label=c.label and _turned_name(c.label, turn)) for c in part.cells
                ]
                identity = (
                    rng.words(columns["identity"], np.array([turn]))
                    if turn
                    else columns["identity"]
                )
                pixels = np.rot90(columns[PIXELS], turn, (2, 3))
                yield Part(cells, {**columns, PIXELS: pixels, "identity": identity}, part.readings)

    notes: dict[str, object] = {"split_before": "with_rotations"}
    return Corpus(derived_store(view, "rotations", turned(), tasks, notes, cache_dir))


def _with_turned_names(classes: list[str]) -> list[str]:
    names = {_turned_name(name, turn) for name in classes for turn in TURNS}
    return sorted(names, key=natural_order)


def _turned_name(name: str, turn: int) -> str:
    return f"{name}/{90 * turn}" if turn else name
