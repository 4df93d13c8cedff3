"""Write a view as a store of its own."""

from pathlib import Path

import numpy as np

from episodic.atomic import replacing
from episodic.errors import EpisodicError
from episodic.store.format import Store, is_store
from episodic.store.mapped import INDEX
from episodic.store.view import View
from episodic.store.writer import Writer


def save_view(view: View, path: Path) -> None:
    store = view.store
    if path.exists():
        own = {INDEX, *Store(path).index["files"]} if is_store(path) else set()
        if not path.is_dir() or {file.name for file in path.iterdir()} - own:
            raise EpisodicError(
                f"{str(path)!r} holds something other than a store. Save to a new or empty folder."
            )
    with replacing(path) as folder:
        writer = Writer(folder, store.columns)
        for rows in store.in_pieces(view.rows()):
            part = store.part(rows)
            pairs = np.c_[part.columns["cell"], view.split_of_row[rows]]
            distinct, numbers = np.unique(pairs, axis=0, return_inverse=True)
            part.columns["cell"] = numbers.ravel()
            part.cells = [part.cells[c]._replace(split=view.splits[s]) for c, s in distinct]
            writer.append(part)
        writer.finish(
            kept=np.arange(writer.size),
            tasks=store.tasks,
            about={name: store.index[name] for name in ("settings", "notes")},
            sources=store.source_files,
            stamps=np.zeros(0, np.uint64),
            rejected=store.rejected,
        )
