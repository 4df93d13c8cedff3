"""Find the tables of a folder that `save_to_disk` of `datasets` wrote."""

from pathlib import Path

import orjson

from episodic.errors import DataError, listed
from episodic.readers.contract import SUBSET
from episodic.readers.discovery.walk import Folder

SIDE_FILES = ("state.json", "dataset_info.json", "dataset_dict.json")


def without_side_files(everything: list[Folder], tables: list[Folder]) -> list[Folder]:
    """Return `tables` with only the samples of each saved data set, and a note of their split."""
    saved = {
        folder.path
        for folder in everything
        if "state.json" in folder.files and "dataset_info.json" in folder.files
    }
    split_of = {
        str(Path(folder.path, split)): split
        for folder in everything
        if "dataset_dict.json" in folder.files
        for split in _listed_in(Path(folder.path, "dataset_dict.json"), "splits")
    }
    if missing := sorted(split_of.keys() - saved):
        raise DataError(f"The saved splits {listed(missing)} are missing. Copy or save them again.")
    if not saved:
        return tables
    kept = []
    for folder in tables:
        names = [name for name in folder.files if name != "dataset_dict.json"]
        if folder.path in saved:
            # Other Arrow files beside them are what `map` and `filter` have cached.
            names = _listed_in(Path(folder.path, "state.json"), "_data_files")
            if missing := [name for name in names if name not in folder.files]:
                raise DataError(f"{folder.path!r} lacks {listed(missing)}. Copy or save it again.")
        split = split_of.get(folder.path)
        notes = {name: [{SUBSET: split}] for name in names if split}
        if names:
            kept.append(folder._replace(files={n: folder.files[n] for n in names}, notes=notes))
    return kept


def _listed_in(path: Path, key: str) -> list[str]:
    try:
        entries = orjson.loads(path.read_bytes())[key]
        return [entry if isinstance(entry, str) else str(entry["filename"]) for entry in entries]
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise DataError(f"Cannot read {str(path)!r} ({error!r}). Copy or save it again.") from None
