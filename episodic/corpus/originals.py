"""Get back the images or clips of a corpus as they were before the encoder changed them.

Episodes are drawn by the identities of those, so nothing else would give the same ones again.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from episodic.columns import Ragged
from episodic.corpus.view import View
from episodic.encoders.images import PIXELS
from episodic.errors import DataError, EpisodicError, counted
from episodic.readers.chunks import chunks_of
from episodic.readers.contract import ReadOptions
from episodic.readers.discovery.archives import close_archives
from episodic.readers.discovery.file_list import FileList
from episodic.readers.discovery.roots import Data, list_roots
from episodic.rng import Ints
from episodic.schema.fields import INPUT_OF_KIND
from episodic.schema.matching import Schema
from episodic.schema.media import Media
from episodic.store.format import Store

_COLUMN_OF_KIND = {"images": PIXELS, "audio": "input_values", "features": "input_features"}


def originals(view: View, source: Data | None) -> Iterator[tuple[int, Media]]:
    """Yield each distinct sample with its identity: from the store if it is there unchanged."""
    store, rows = view.store, view.rows()
    wanted = set(store.identities(rows).tolist())
    for identity, media in _candidates(store, rows, source):
        if identity in wanted:
            wanted.remove(identity)
            yield identity, media
            if not wanted:
                return
    where = "are no longer where they were loaded from" if source is None else "are not in source="
    raise EpisodicError(
        f"The encoder changed {counted(len(wanted), 'sample')}, and their originals {where}. Pass "
        "the data that was loaded, as in export(corpus, path, source=data), or keep the changed "
        "samples with corpus.save."
    )


def _candidates(store: Store, rows: Ints, source: Data | None) -> Iterator[tuple[int, Media]]:
    for piece in store.in_pieces(rows):
        yield from ((media.identity(), media) for media in _as_stored(store, piece))
    options = _read_options(store)
    if source is not None:
        yield from _read_again(source, options)
        return
    if paths := [path for path in store.strings("path", rows) if path and Path(path).is_file()]:
        files = [{INPUT_OF_KIND[store.kind]: path} for path in paths]
        yield from _read_again(files, ReadOptions().for_kind(store.kind))
    for origin in filter(None, store.origins):
        with suppress(DataError):  # It is gone, or holds something else now.
            yield from _read_again(origin, options)


def _as_stored(store: Store, rows: Ints) -> Iterator[Media]:
    if not store.has_column(name := _COLUMN_OF_KIND[store.kind]):
        return
    values = store.read(name, rows)
    each = (
        np.split(values.values, values.lengths.cumsum()[:-1])
        if isinstance(values, Ragged)
        else values
    )
    for own in each:
        if store.kind == "images":
            own = np.moveaxis(own, 0, -1)
        yield Media(own, "", store.notes.get("sample_rate") or 0)


def _read_options(store: Store) -> ReadOptions:
    saved: dict[str, Any] = store.settings["reading"]
    schema = saved.get("schema", saved)  # Format 1 has its settings among the others.
    return ReadOptions(
        schema=Schema(
            columns=schema["columns"],
            keep=store.kept,
            augmented=schema["augmented"],
            kind=store.kind,
        ),
        layout=saved["layout"],
        encoding=saved["encoding"],
    )


def _read_again(data: Data, options: ReadOptions) -> Iterator[tuple[int, Media]]:
    try:
        files = FileList(list_roots(data, options, options.schema.kind), options.encoding)
        for chunk in chunks_of(files, options):
            for records in chunk.read():
                yield from zip(records.values("identity"), records.values("media"), strict=True)
    finally:
        close_archives()
