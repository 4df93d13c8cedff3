"""Number the files of a corpus, and tell whether each has changed."""

import os
import time
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate, chain

import numpy as np
import xxhash

from episodic.readers.containers import arrow_tables
from episodic.readers.contract import File
from episodic.readers.discovery.roots import Root
from episodic.readers.discovery.tar_trees import in_reading_order
from episodic.rng import Words, key, words


class FileList:
    """The files of all roots, numbered in reading order."""

    def __init__(self, roots: list[Root], encoding: str) -> None:
        self._encoding = encoding
        self._folders = [
            (root, folder) for root in roots for folder in in_reading_order(root.folders)
        ]
        self._bare = [folder.bare() for _, folder in self._folders]
        self._starts = [0, *accumulate(len(folder.files) for _, folder in self._folders)]
        self._names = [name for _, folder in self._folders for name in folder.files]
        statuses = chain.from_iterable(folder.files.values() for _, folder in self._folders)
        self._statuses = np.frombuffer(b"".join(statuses), "<i8").reshape(-1, 4)
        self._sizes = self._statuses[:, 0].tolist()

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, number: int) -> File:
        return next(self.between(number, number + 1))

    def __iter__(self) -> Iterator[File]:
        return self.between(0, len(self))

    def between(self, start: int, stop: int) -> Iterator[File]:
        """Yield the files with the numbers from `start` up to `stop`."""
        encoding = self._encoding
        for place in range(bisect_right(self._starts, start) - 1, bisect_left(self._starts, stop)):
            (root, folder), bare = self._folders[place], self._bare[place]
            layout, memory, notes = root.layout, root.memory, folder.notes
            prefix = "" if memory else folder.path + os.sep
            for number in range(
                max(self._starts[place], start), min(self._starts[place + 1], stop)
            ):
                name, size = self._names[number], self._sizes[number]
                path, status, own = prefix + name, folder.files[name], notes.get(name, ())
                yield File(
                    number, bare, name, path, size, status, layout, encoding, path, own, memory
                )

    def relative_paths(self) -> list[str]:
        paths: list[str] = []
        for _, folder in self._folders:
            prefix = "/".join((*folder.parts, ""))
            paths += [prefix + name for name in folder.files]
        return paths

    def class_orders(self) -> list[Sequence[str]]:
        """Return the names of every `ClassLabel` column, in the order of their numbers."""
        orders: list[Sequence[str]] = []
        for root, folder in self._folders:
            orders += root.memory.class_names.values() if root.memory else ()
            for name in folder.ending_in(arrow_tables.ENDINGS):
                orders += arrow_tables.class_names_in(os.path.join(folder.path, name)).values()
        return orders

    def stamps(self) -> Words:
        """Return a number per file that is the same only while the file gives the same records."""
        key_of = cache(key)  # A shuffled manifest returns to each folder many times.
        places = [
            key_of(root.origin, root.layout, ascii((folder.parts, folder.split)))
            for root, folder in self._folders
        ]
        stamps = np.concatenate(places).repeat(np.diff(self._starts))
        names = "\0".join(self._names).encode(errors="surrogatepass").split(b"\0")
        stamps ^= np.fromiter(map(xxhash.xxh3_64_intdigest, names), np.uint64)
        for (_, folder), start in zip(self._folders, self._starts, strict=False):
            if folder.notes:
                notes = map(xxhash.xxh3_64_intdigest, map(folder.notes_stamp, folder.files))
                stamps[start : start + len(folder.files)] ^= np.fromiter(notes, np.uint64)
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
