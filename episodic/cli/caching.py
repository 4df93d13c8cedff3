"""`episodic cache`."""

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
    from episodic.store.upkeep import cache_folder, list_entries, prune_entries

    folder = cache_folder(cache_dir)
    if prune or unused_for is not None:
        freed = prune_entries(folder, if_source_is_gone=prune, unused_for=unused_for)
        print(f"Freed {freed / 1e6:,.1f} MB.")

    rows = [["store", "samples", "MB", "last used", "data"]]
    for entry in list_entries(folder):
        data = ", ".join(origin or "(in memory)" for origin in entry.origins) or "(unfinished)"
        size, days = f"{entry.size_in_bytes / 1e6:,.1f}", int(entry.days_unused)
        last_used = f"{days} d ago" if days else "today"
        rows.append([entry.folder.name[:8], f"{entry.samples:,}", size, last_used, data])
    if len(rows) > 1:
        print_table(f"Stores in {folder}", rows)
    else:
        print(f"No stores in {printable(str(folder))}")
