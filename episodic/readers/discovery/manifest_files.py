"""Find the files that a manifest names, in whichever folder near it they lie."""

import os
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path

from episodic.errors import DataError, listed
from episodic.readers.discovery.path_names import MEDIA_FOLDER, split_of
from episodic.readers.discovery.walk import HIDDEN, list_folders
from episodic.readers.formats import kind_of
from episodic.schema.fields import MEDIA

# How many of a manifest's names are tried in each folder.
PROBES = 16


def located(table: Path, names: list[str], root: Path, files: str | None) -> list[Path]:
    """Return the path of each name. `root` is what the user passed, and `files` their `files=`."""
    probes = names[:: max(len(names) // PROBES, 1)]
    path_in = _PathFinder()
    home = table.parent if files is None else _given_folder(table, files)

    def hits(folder: Path) -> int:
        return sum(os.path.lexists(path_in(folder, name)) for name in probes)

    if hits(home):
        return [path_in(home, name) for name in names]
    below = _subfolders(home)
    beside = [] if files else _beside(table, root)
    for folders in (below, beside):
        counts = {folder: hits(folder) for folder in folders}
        holders = [folder for folder in folders if counts[folder]]
        if folder := _chosen(table, holders, counts, len(probes)):
            return [path_in(folder, name) for name in names]
    # The files may be spread over folders that the table leaves out, such as classes or folds.
    media = [folder for folder in (*below, *beside) if MEDIA_FOLDER.fullmatch(folder.name)]
    for folder in [home] if files or (root.is_dir() and home == root) else media:
        if paths := _found_anywhere(table, names, folder):
            return paths
    raise DataError(
        f"{str(table)!r} lists files such as {names[0]!r}, which does not exist in or near "
        f'{str(home)!r}. Name the folder that holds them, as in files="path/to/folder".'
    )


class _PathFinder:
    """Joins a folder and a name, and adds the ending if the name has none."""

    def __init__(self) -> None:
        self._by_stem: Callable[[Path], dict[str, list[str]]] = cache(_media_by_stem)

    def __call__(self, folder: Path, name: str) -> Path:
        path = folder / name
        if kind_of(name):
            return path
        found = self._by_stem(path.parent).get(path.name, [path.name])
        if len(found) > 1:
            raise DataError(
                f"{name!r} could be any of {listed(found)} in {str(path.parent)!r}. "
                "Write the names in the table with their endings."
            )
        return path.parent / found[0]


def _media_by_stem(folder: Path) -> dict[str, list[str]]:
    found = defaultdict(list)
    for entry in _entries(folder):
        if kind_of(entry.name) in MEDIA:
            found[entry.name.rpartition(".")[0]].append(entry.name)
    return found


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            shown = [entry for entry in entries if not entry.name.startswith(HIDDEN)]
    except (OSError, ValueError):
        return []
    return sorted(shown, key=lambda entry: entry.name)


def _subfolders(folder: Path) -> list[Path]:
    return [Path(entry.path) for entry in _entries(folder) if os.path.isdir(entry)]


def _given_folder(table: Path, files: str) -> Path:
    """Return the folder of `files=`, which is looked for from here and then from the table."""
    for start in (Path.cwd(), table.parent, table.parent.parent):
        if (start / files).is_dir():
            return start / files
    raise DataError(f"files={files!r} is not a folder. Name the one that holds the listed files.")


def _beside(table: Path, root: Path) -> list[Path]:
    """Return the folders above the table's own, and those in them that may hold its files."""
    above = [table.parent.parent, *(f for f in table.parents[2:] if f.is_relative_to(root))]
    return [
        folder
        for parent in above
        for folder in (parent, *_subfolders(parent))
        # Outside what the user passed, a folder of any other name may be another data set.
        if folder == parent or folder.is_relative_to(root) or MEDIA_FOLDER.fullmatch(folder.name)
    ]


def _chosen(table: Path, holders: list[Path], counts: dict[Path, int], most: int) -> Path | None:
    """Return the one folder that holds the files, or None if they are spread over several."""
    split = split_of(table.name)
    holders = [f for f in holders if split and split_of(f.name) == split] or holders
    whole = [folder for folder in holders if counts[folder] == most]
    if len(whole) > 1:
        raise _unclear(table, whole)
    is_alone = len(holders) == 1 and 2 * counts[holders[0]] > most and not _has_peers(holders[0])
    return whole[0] if whole else holders[0] if is_alone else None


def _has_peers(folder: Path) -> bool:
    """Return whether a folder may be one class or fold of several."""
    return not MEDIA_FOLDER.fullmatch(folder.name) and len(_subfolders(folder.parent)) > 1


def _found_anywhere(table: Path, names: list[str], top: Path) -> list[Path] | None:
    """Return the paths of `names` at any depth below `top`, or None if none of them is there."""
    homes = defaultdict(list)
    for folder in list_folders(top):
        for name in folder.files:
            if kind_of(name) in MEDIA:
                for key in (name, name.rpartition(".")[0]):
                    homes[key].append(f"{folder.path}/{name}".replace(os.sep, "/"))
    split, paths, is_found = split_of(table.name), [], False
    for name in names:
        found = homes.get(name.rpartition("/")[2], [])
        found = [path for path in found if f"/{name}" in path]
        if split and len(found) > 1:
            found = [
                p for p in found if split in map(split_of, Path(p).relative_to(top).parts)
            ] or found
        if len(found) > 1:
            raise _unclear(table, [Path(path).parent for path in found])
        paths.append(Path(found[0]) if found else top / name)
        is_found = is_found or bool(found)
    return paths if is_found else None


def _unclear(table: Path, folders: list[Path]) -> DataError:
    return DataError(
        f"The files that {str(table)!r} lists could be those in any of "
        f"{listed([str(folder) for folder in folders])}. If one of these holds them all, name it, "
        f"as in files={str(folders[0])!r}. Otherwise write each file's folder in the table."
    )
