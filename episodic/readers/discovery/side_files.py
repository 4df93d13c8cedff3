"""The files beside the samples that may list them, and the messages that ask about those."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from episodic.errors import DataError, listed
from episodic.readers.discovery.archives import read_member
from episodic.readers.discovery.name_lists import (
    LIST_ENDINGS,
    cells_in,
    entries_in,
    keys_in_json,
    text_in,
)
from episodic.readers.discovery.path_names import split_of
from episodic.readers.discovery.walk import Folder, size_in
from episodic.readers.formats import kind_of
from episodic.schema.fields import MEDIA
from episodic.schema.names import SPLIT_WORD, SPLITS, named_for_training

# Lists are few. Of more files than this, those named for a split or nearest the top are read.
MOST_SIDE_FILES = 200
MAX_LIST_BYTES = 2**27
NO_SPLITS = "columns={'split': None}"

_PROSE = re.compile(r"(?i)readme|licen[cs]e|copying|citation|changelog|requirements")


class SideFile(NamedTuple):
    """A file that is no sample, with its lines, or the names and outermost keys of its JSON."""

    folder: Folder
    name: str
    entries: list[str]
    keys: list[str]

    @property
    def path(self) -> str:
        return os.path.join(self.folder.path, self.name)

    @property
    def split(self) -> str | None:
        """The split that its name gives, or else its folder's."""
        return next(filter(None, map(split_of, (self.name, *self.folder.parts[-1:]))), None)


def side_files(files: Iterable[tuple[Folder, str]], encoding: str) -> list[SideFile]:
    """Read those of `files` that could be lists."""
    lists = [(f, n) for f, n in files if n.lower().endswith(LIST_ENDINGS) and not _PROSE.match(n)]
    lists.sort(key=lambda own: (not SPLIT_WORD.search(own[1].lower()), len(own[0].parts)))
    read = (read_side_file(folder, name, encoding) for folder, name in lists[:MOST_SIDE_FILES])
    return [file for file in read if file.entries]


def read_side_file(folder: Folder, name: str, encoding: str) -> SideFile:
    path, status = os.path.join(folder.path, name), folder.files[name]
    try:
        if size_in(status) > MAX_LIST_BYTES:
            content = b""
        elif folder.archive:
            content = read_member(folder.archive, path, status)
        else:
            content = Path(path).read_bytes()
    except (OSError, DataError):  # It is then listed as unused, like any other file.
        content = b""
    text = text_in(content, encoding)
    keys = keys_in_json(text) if name.lower().endswith(".json") else []
    return SideFile(folder, name, entries_in(name, text), keys)


def with_ids_resolved(lists: list[SideFile]) -> list[SideFile]:
    """Return `lists`, with files in place of the ids in a list of splits, as CUB-200 has one."""
    return [_by_file(file, lists) if "split" in file.name.lower() else file for file in lists]


def _by_file(file: SideFile, lists: list[SideFile]) -> SideFile:
    # Only under this name is it known which of the two numbers means training.
    flags = {"1": "train", "0": "test"} if file.name.lower() == "train_test_split.txt" else {}
    names = SPLITS | flags
    splits = {key: names.get(value.lower()) for key, value in _pairs_in(file).items()}
    if not splits or not all(splits.values()):
        return file
    for other in lists:
        if other.folder.path == file.folder.path and kind_of(other.entries[-1]) in MEDIA:
            paths = _pairs_in(other)
            if paths.keys() == splits.keys():
                return file._replace(entries=[f"{paths[key]}\t{splits[key]}" for key in paths])
    return file


def _pairs_in(file: SideFile) -> dict[str, str]:
    """Return what follows the id on each line, or nothing unless every line has its own id."""
    pairs = {cells[0]: " ".join(cells[1:]) for cells in map(cells_in, file.entries) if cells}
    return pairs if len(pairs) == len(file.entries) else {}


def ask_to_split_classes(root: Path, lists: Sequence[SideFile]) -> DataError:
    """Return the error that shows the call which applies the first set of class lists."""
    paths: dict[str, str] = {}
    for file in sorted(lists, key=lambda file: file.split not in ("train", "val", "test")):
        split = file.split or ""
        if split not in ("train", "val", "test"):
            split = "train" if named_for_training(split) else "test"
        if set_of(file) == set_of(lists[0]):
            paths.setdefault(split, file.path)
    shares = ", ".join(f"{split}={path!r}" for split, path in paths.items())
    return DataError(
        f"{listed([file.path for file in lists])} divide the classes into splits. Apply such "
        f"lists with load({str(root)!r}, {NO_SPLITS}).split('class', {shares}), or leave out "
        ".split(...) to do without them."
    )


def set_of(file: SideFile) -> tuple[str, ...]:
    """Return what the lists of one division have in common: their paths, less the split."""
    parts = (*file.folder.parts, file.name)
    return tuple(
        ""
        if split_of(part) and part.partition(".")[0].isalpha() and part.count(".") < 2
        else SPLIT_WORD.sub("", part.lower())
        for part in parts
    )
