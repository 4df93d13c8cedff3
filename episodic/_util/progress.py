"""The progress bar."""

import threading

from tqdm.auto import tqdm


class _Bar(tqdm):  # type: ignore[type-arg]
    """A tqdm bar that leaves the process as it found it."""

    # tqdm's own lock would fix multiprocessing's start method, and its monitor thread never ends.
    _lock = threading.RLock()
    monitor_interval = 0


def progress_bar(doing: str, total: int, units: str, show: bool | None, done: int = 0) -> _Bar:
    """Return a bar. If `show` is None, it appears only on a terminal."""
    hidden = None if show is None else not show
    return _Bar(total=total, initial=done, desc=doing, unit=f" {units}", disable=hidden)
