"""Take stock of the data given to `load`: which files there are, and whether they changed."""

import os
import time
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from episodic.atomic import explaining_disk_errors
from episodic.errors import DataError, EpisodicError, listed
from episodic.names import split_name
from episodic.readers.fields import USUAL_NAMES, folded
from episodic.readers.files import File, ReadOptions
from episodic.readers.formats import READERS, UNREAD, data_files
from episodic.readers.layout import Layout, compiled
from episodic.readers.listing import Folder, list_folders
from episodic.readers.memory import as_rows, spool
from episodic.rng import Words, key, words

IN_MEMORY = "the samples passed in"

Samples = str | os.PathLike[str] | Iterable[Any]
Data = Samples | Mapping[str, Samples]


@dataclass(frozen=True)
class Root:
    """One path, or one collection of samples, with the files that it comes to.

    Attributes:
        origin: What identifies it from one load to the next: its path, or its content's digest.
        in_memory: Whether its file is only a temporary copy of Python objects.
    """

    origin: str
    in_memory: bool
    folders: list[Folder]
    layout: Layout

    def digest(self) -> str:
        if self.in_memory:
            return self.origin
        digest = xxhash.xxh3_128()
        for folder in self.folders:
            digest.update(os.fsencode("\0".join((*folder.parts, "", *folder.files))))
            digest.update(b"".join(folder.files.values()))
        return digest.hexdigest()


def take_stock(data: Data, options: ReadOptions, scratch: Path) -> list[Root]:
    """Return the roots of `data`. Samples in memory are written to `scratch`."""
    if isinstance(data, Mapping) and {folded(str(key)) for key in data} & {*USUAL_NAMES["text"]}:
        raise EpisodicError(
            f"A mapping goes from splits to their data, and {listed(data)} look like columns. "
            "Pass one dict per sample."
        )
    roots: list[Root] = []
    for name, samples in data.items() if isinstance(data, Mapping) else [(None, data)]:
        split = None if name is None else split_name(name)
        are_paths = isinstance(samples, list | tuple) and samples and _is_path(samples[0])
        parts: Any = samples if are_paths else [samples]
        for part in parts:
            roots.append(_root(part, split, options, scratch / str(len(roots))))
    if not roots:
        raise DataError("The data holds no samples: the mapping has no splits.")
    return roots


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _root(samples: Any, split: str | None, options: ReadOptions, scratch: Path) -> Root:
    if not _is_path(samples):
        if not isinstance(samples := as_rows(samples), Iterable) or isinstance(
            samples, Mapping | bytes
        ):
            raise EpisodicError(
                f"Cannot load a {type(samples).__name__}. Pass a path, an iterable of dicts, "
                "a data frame, or a mapping from splits to either."
            )
        with explaining_disk_errors(scratch.parent):
            digest = spool(samples, copy := scratch.with_suffix(".jsonl"))
        folders = list_folders(copy)
        return Root(digest, True, folders, Layout.of(folders, None, split, alone=True))

    path = Path(samples).expanduser().absolute()
    alone = not path.is_dir()
    if options.layout:
        compiled(options.layout)  # A mistake in it is not to be blamed on the files.
    folders = data_files(list_folders(path), options.layout)
    layout = Layout.of(folders, options.layout, split, alone)
    if not options.augmented:
        folders = [folder for folder in folders if not layout.is_augmented(folder.parts)]
    if not folders:
        matching = f" that match layout={options.layout!r}" if options.layout else ""
        raise DataError(
            f"Found no data files{matching} at {str(path)!r}. "
            f"Their names must end in one of {listed([e for e in READERS if e not in UNREAD])}."
        )
    return Root(str(path.parent.resolve() / path.name), False, folders, layout)


class Inventory:
    """The files of all roots, numbered in reading order."""

    def __init__(self, roots: list[Root], encoding: str) -> None:
        self._encoding = encoding
        self._folders = [(root, folder) for root in roots for folder in root.folders]
        self._starts = [0, *accumulate(len(folder.files) for _, folder in self._folders)]
        self._names = [name for _, folder in self._folders for name in folder.files]
        statuses = chain.from_iterable(folder.files.values() for _, folder in self._folders)
        self._statuses = np.frombuffer(b"".join(statuses), "<i8").reshape(-1, 4)
        self._sizes = self._statuses[:, 0].tolist()

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, number: int) -> File:
        root, folder = self._folders[bisect_right(self._starts, number) - 1]
        name = self._names[number]
        path = folder.path + os.sep + name
        encoding, shown = ("utf-8", IN_MEMORY) if root.in_memory else (self._encoding, path)
        size, status = self._sizes[number], folder.files[name]
        return File(number, path, folder.parts, name, size, status, root.layout, encoding, shown)

    def relative_paths(self) -> list[str]:
        paths: list[str] = []
        for root, folder in self._folders:
            prefix = "/".join((*folder.parts, ""))
            paths += [IN_MEMORY] if root.in_memory else [prefix + name for name in folder.files]
        return paths

    def stamps(self) -> Words:
        """Return a number per file that is the same only while the file gives the same records."""
        places = [
            key(root.origin, root.layout, ascii(folder.parts)) for root, folder in self._folders
        ]
        stamps = np.concatenate(places).repeat(np.diff(self._starts))
        names = "\0".join(self._names).encode(errors="surrogatepass").split(b"\0")
        stamps ^= np.fromiter(map(xxhash.xxh3_64_intdigest, names), np.uint64)
        for column in self._statuses.T:
            stamps = words(stamps, column)
        return stamps

    def wait_for_clock(self) -> None:
        """Wait until any further change to a file is sure to get a new time stamp.

        File systems keep time in ticks, and a second change within a tick would go unnoticed.
        """
        changed = self._statuses[:, 2]
        tick = 0.02 if (changed % 10**9).any() else 2.0
        time.sleep(min(max(changed.max() / 1e9 + tick - time.time(), 0), tick))
