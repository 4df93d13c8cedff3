"""`episodic cache`."""

import os
from contextlib import suppress
from pathlib import Path

from click import FloatRange, option

from episodic.cli.options import cache_option, flag
from episodic.errors import printable


@flag("--prune", help="Delete older builds, and stores whose files are gone.")
@option(
    "--unused-for",
    type=FloatRange(0),
    metavar="DAYS",
    help="Delete stores unused so long; 0 is all.",
)
@cache_option
def cache(prune: bool, unused_for: float | None, cache_dir: Path | None) -> None:
    """List the cached stores, or delete some. Stores that are open are never deleted."""
    from episodic.cli.tables import print_table
    from episodic.store.cache import cache_folder, clear, days_unused, shelves

    folder = cache_folder(cache_dir)

    def every_shelf() -> list[Path]:
        return [shelf for each in (folder, *folder.glob("*.episodic")) for shelf in shelves(each)]

    if prune or unused_for is not None:
        before = sum(map(_bytes_in, every_shelf()))
        for shelf in every_shelf():
            newest, _, origins = _newest(shelf)
            is_gone = prune and not all(map(os.path.exists, filter(None, origins)))
            is_unused = unused_for is not None and days_unused(shelf) >= unused_for
            clear(shelf, keep=None if is_gone or is_unused else newest)
        print(f"Freed {(before - sum(map(_bytes_in, every_shelf()))) / 1e6:,.1f} MB.")

    rows = [["store", "samples", "MB", "last used", "data"]]
    for shelf in sorted(every_shelf(), key=days_unused):
        _, samples, origins = _newest(shelf)
        data = ", ".join(origin or "(in memory)" for origin in origins) or "(unfinished)"
        size, days = f"{_bytes_in(shelf) / 1e6:,.1f}", int(days_unused(shelf))
        rows.append(
            [shelf.name[:8], f"{samples:,}", size, f"{days} d ago" if days else "today", data]
        )
    if len(rows) > 1:
        print_table(f"Stores in {folder}", rows)
    else:
        print(f"No stores in {printable(str(folder))}")


def _newest(shelf: Path) -> tuple[Path | None, int, list[str | None]]:
    """Return a shelf's newest store, its size and its sources, without keeping it open."""
    from episodic.store.cache import newest_store
    from episodic.store.mapped import Mapped

    store = newest_store(Mapped, shelf)
    return (store.path, store.size, store.origins) if store else (None, 0, [])


def _bytes_in(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # A build may be moving it, or it is another user's.
                total += os.path.getsize(os.path.join(parent, name))
    return total
