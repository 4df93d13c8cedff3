"""Look inside the containers of a folder, to tell whether they hold its samples, and which kind."""

import os

from episodic.errors import DataError
from episodic.readers.containers import arrow_tables, npz, webdataset
from episodic.readers.containers.saved_datasets import without_side_files
from episodic.readers.discovery.tar_shards import kind_in_shard
from episodic.readers.discovery.walk import Folder
from episodic.schema.matching import Schema


def with_containers(
    everything: list[Folder], kind: str, found: list[Folder], schema: Schema, preferred: str | None
) -> tuple[str, list[Folder]]:
    """Return the kind of sample and its files, given what the names of files alone have `found`."""
    if (found and kind != "text") or any(folder.archive for folder in everything):
        return kind, found
    found = without_side_files(everything, found)
    # Notes on shards and arrays come as JSON or text. Beside any other table, those are extras.
    if all(name.lower().endswith((".json", ".txt")) for f in found for name in f.files):
        return (
            _shards(everything, found, preferred)
            or _arrays(everything, found, preferred)
            or (
                kind,
                found,
            )
        )
    if preferred == "text":
        return kind, found
    return _tables_of_media(found, schema) or (kind, found)


def _shards(
    everything: list[Folder], found: list[Folder], preferred: str | None
) -> tuple[str, list[Folder]] | None:
    tars = _ending_in(everything, webdataset.ENDINGS)
    kind = next(filter(None, map(kind_in_shard, _paths(tars))), None)
    if kind is None or (kind == "text" and any(folder.parts for folder in found)):
        return None
    return "text" if preferred == "text" else kind, tars


def _arrays(
    everything: list[Folder], found: list[Folder], preferred: str | None
) -> tuple[str, list[Folder]] | None:
    arrays = _ending_in(everything, npz.ENDINGS)
    if not arrays or (
        found and (preferred == "text" or not any(map(npz.has_images, _paths(arrays))))
    ):
        return None
    return "images", arrays


def _tables_of_media(found: list[Folder], schema: Schema) -> tuple[str, list[Folder]] | None:
    kinds: dict[str, str] = {}
    folders = []
    for folder in _ending_in(found, arrow_tables.ENDINGS):
        notes = dict(folder.notes)
        for name in folder.files:
            path = os.path.join(folder.path, name)
            if inside := arrow_tables.media_in_table(path, schema):
                kind, named = inside
                kinds.setdefault(kind, path)
                if named:  # So that the cache watches them too.
                    notes[name] = [*notes.get(name, ()), *({"file": file} for file in named)]
        folders.append(folder._replace(notes=notes))
    if len(kinds) > 1:
        examples = " and ".join(f"{kind} (in {path!r})" for kind, path in kinds.items())
        raise DataError(f"The data holds {examples}. Load each kind on its own.")
    return (min(kinds), folders) if kinds.keys() - {"text"} else None


def _ending_in(folders: list[Folder], endings: tuple[str, ...]) -> list[Folder]:
    kept = []
    for folder in folders:
        if files := {n: own for n, own in folder.files.items() if n.lower().endswith(endings)}:
            kept.append(folder._replace(files=files))
    return kept


def _paths(folders: list[Folder]) -> list[str]:
    return [os.path.join(folder.path, name) for folder in folders for name in folder.files]
