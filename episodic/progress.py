"""The progress bar."""

import threading

from tqdm.auto import tqdm


class ProgressBar(tqdm):  # type: ignore[type-arg]
    """A tqdm bar that leaves the process as it found it."""

    # tqdm's own lock would fix multiprocessing's start method, and its monitor thread never ends.
    _lock = threading.RLock()
    monitor_interval = 0
