"""Find the original of each augmented copy."""

import os
import posixpath
from collections.abc import Mapping, Sequence

import numpy as np
from xxhash import xxh3_64_intdigest

from episodic.columns import Array
from episodic.readers.discovery.folder_levels import AUGMENTED
from episodic.rng import Words, words

NO_ORIGINAL = (
    "it is an augmented copy of no sample of its task and split; begin its file's name with the "
    "original's, or give it the original's id or group (if the original is held out, delete it)"
)


def ids_with_originals(columns: Mapping[str, Array], files: Sequence[str]) -> Words:
    """Return each sample's id, where a copy in an `aug/` folder has the id of its original.

    The original is the file beside that folder with the longest stem that begins the copy's name.
    """
    ids = columns["given_id"].copy()
    stems = {_stem(path) for path in files}
    # Only a file that is one sample can be named after another.
    whole_files = np.flatnonzero(columns["line"] == 0)
    paths = [files[file] for file in columns["file"][whole_files].tolist()]
    stem_of_copy, rows_of_stem = {}, dict[str, list[int]]()
    for row, path in zip(whole_files.tolist(), paths, strict=True):
        if not columns["augmented"][row]:
            rows_of_stem.setdefault(_stem(path), []).append(row)
        elif stem := _original_of(path, stems):
            stem_of_copy[row] = stem
    for row, stem in stem_of_copy.items():
        originals = rows_of_stem.get(stem, [])
        shared = ids[originals].max(initial=0) or xxh3_64_intdigest(os.fsencode(stem))
        ids[[row, *originals]] = shared
    return ids


def orphans(columns: Mapping[str, Array], files: Sequence[str], places: Array) -> Array:
    """Mark the copies that have no original and no group. `places` numbers tasks and splits."""
    ids, is_copy = ids_with_originals(columns, files), columns["augmented"]
    keys = words(ids, places)
    has_original = (ids != 0) & np.isin(keys, keys[~is_copy])
    return is_copy & ~has_original & (columns["group"] == 0)


def _stem(path: str) -> str:
    return posixpath.splitext(path.removesuffix(".gz"))[0]


def _original_of(path: str, stems: set[str]) -> str | None:
    folder, name = posixpath.split(path)
    above, last = posixpath.split(folder)
    if last != AUGMENTED:
        return None
    beginnings = (posixpath.join(above, name[:end]) for end in range(len(name), 0, -1))
    return next((stem for stem in beginnings if stem in stems), None)
