"""What other packages may do with the cache: find it, list its entries and prune them."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from episodic.store.cache import cache_folder, clear, days_unused, entries, newest_store
from episodic.store.mapped import Mapped

__all__ = ["CacheEntry", "cache_folder", "list_entries", "prune_entries"]


class CacheEntry(NamedTuple):
    """The stores of one source and settings.

    Attributes:
        folder: Where they are.
        days_unused: The time since any was opened.
        size_in_bytes: Of them all, and of unfinished builds.
        newest: The folder of the newest, if any is complete.
        samples: How many the newest has.
        origins: What the newest was built from. None stands for data in memory.
    """

    folder: Path
    days_unused: float
    size_in_bytes: int
    newest: Path | None = None
    samples: int = 0
    origins: tuple[str | None, ...] = ()


def list_entries(cache: Path) -> list[CacheEntry]:
    """Return the entries of a cache and of the caches within it, the latest used first."""
    caches = [cache, *cache.glob("*.episodic")]
    found = [_described(folder) for own in caches for folder in entries(own)]
    return sorted(found, key=lambda entry: entry.days_unused)


def prune_entries(cache: Path, *, if_source_is_gone: bool, unused_for: float | None) -> int:
    """Delete older builds, and the whole entries that the arguments name. Return the bytes freed.

    Stores that are open stay.
    """
    freed = 0
    for entry in list_entries(cache):
        has_source = all(os.path.exists(origin) for origin in entry.origins if origin)
        is_gone = if_source_is_gone and not has_source
        is_unused = unused_for is not None and entry.days_unused >= unused_for
        clear(entry.folder, keep=None if is_gone or is_unused else entry.newest)
        freed += entry.size_in_bytes - _bytes_in(entry.folder)
    return freed


def _described(folder: Path) -> CacheEntry:
    entry = CacheEntry(folder, days_unused(folder), _bytes_in(folder))
    # The store is not kept, since an open one cannot be deleted.
    if store := newest_store(Mapped, folder):
        return entry._replace(newest=store.path, samples=store.size, origins=tuple(store.origins))
    return entry


def _bytes_in(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # A build may be moving it, or it is another user's.
                total += os.path.getsize(os.path.join(parent, name))
    return total
