"""Look inside the containers of a folder, to tell whether they hold its samples, and which kind."""

import os
import re

from episodic.errors import DataError
from episodic.readers.containers import arrow_tables, npz
from episodic.readers.containers.saved_datasets import without_side_files
from episodic.readers.discovery import tar_files
from episodic.readers.discovery.tar_shards import first_files, kind_in_shard
from episodic.readers.discovery.walk import Folder
from episodic.schema.matching import Schema
from episodic.schema.names import UNSPLIT, split_in


def with_containers(
    everything: list[Folder], kind: str, found: list[Folder], schema: Schema, preferred: str | None
) -> tuple[str, list[Folder]]:
    """Return the kind of sample and its files, given what the names of files alone have `found`."""
    if (found and kind != "text") or any(folder.archive for folder in everything):
        return kind, found
    found = without_side_files(everything, found)
    inside = _shards(everything, found, preferred) or _arrays(everything, found, preferred)
    if not inside and preferred != "text":
        inside = _tables_of_media(found, schema)
    return inside or (kind, found)


def _shards(
    everything: list[Folder], found: list[Folder], preferred: str | None
) -> tuple[str, list[Folder]] | None:
    """Return any WebDataset shards. Tables beside those of images or sound only describe them."""
    tars = _ending_in(everything, tar_files.ENDINGS)
    peeked = {path: first_files(path) for path in _paths(tars)}
    kinds = {path: kind_in_shard(path, files) for path, files in peeked.items()}
    if not (kind := next(filter(None, kinds.values()), None)):
        return None
    has_classes = any(name.endswith(".cls") for files in peeked.values() for name in files)
    if "text" in (kind, preferred) and found and not (has_classes and _may_be_notes(found)):
        return None
    for path, files in peeked.items():
        if not kinds[path] and any("/" in name for name in files):
            raise DataError(
                f"{path!r} holds folders, and the tar files beside it are WebDataset shards. "
                "Move it away, or list the paths to read."
            )
    return "text" if preferred == "text" else kind, tars


def _arrays(
    everything: list[Folder], found: list[Folder], preferred: str | None
) -> tuple[str, list[Folder]] | None:
    """Return any `.npz` files, unless they are extras beside texts, such as their embeddings."""
    arrays = _ending_in(everything, npz.ENDINGS)
    if not found:
        _refuse_labels_apart(arrays)
        return ("images", arrays) if arrays else None
    may_be_samples = preferred != "text" and _may_be_notes(found)
    return (
        ("images", arrays) if may_be_samples and any(map(npz.has_images, _paths(arrays))) else None
    )


def _refuse_labels_apart(arrays: list[Folder]) -> None:
    """Refuse images whose labels are in a file of their own, as KMNIST's are."""
    for folder in arrays:
        for name in folder.files:
            labels = re.sub(r"(?<![a-z])(imgs|images|x)(?![a-z])", _labels_word, name)
            if labels != name and labels in folder.files:
                raise DataError(
                    f"The images in {os.path.join(folder.path, name)!r} have their labels in "
                    f"another file, {labels!r}. Save each such pair as one file in a new folder, "
                    f"as in numpy.savez('joined/{split_in(name) or UNSPLIT}.npz', images=images, "
                    "labels=labels), and load that folder."
                )


def _labels_word(images: re.Match[str]) -> str:
    return "y" if images[0] == "x" else "labels"


def _may_be_notes(found: list[Folder]) -> bool:
    return all(len(f.ending_in((".json", ".txt"))) == len(f.files) for f in found)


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
        if files := folder.ending_in(endings):
            kept.append(folder._replace(files=files))
    return kept


def _paths(folders: list[Folder]) -> list[str]:
    return [os.path.join(folder.path, name) for folder in folders for name in folder.files]
