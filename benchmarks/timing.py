"""Time rivals in turns, so that a busy moment slows them all, and judge ratios."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, count, islice
from pathlib import Path
from statistics import median

import numpy as np
from torch.utils._pytree import tree_leaves


def seconds(rivals: Mapping[str, Callable[[], object]], rounds: int = 7) -> dict[str, float]:
    """Return the median time of each rival's call."""
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, call in rivals.items():
            start = time.perf_counter()
            call()
            times[name].append(time.perf_counter() - start)
    return {name: median(taken) for name, taken in times.items()}


def rates(rivals: Mapping[str, Callable[[int], object]], turn: float = 0.15) -> dict[str, float]:
    """Return each rival's items a second. `rival(n)` makes `n` items, a multiple of 8."""
    counts = {}
    for name, rival in rivals.items():
        rival(16)
        trial = seconds({name: lambda rival=rival: rival(64)}, rounds=1)[name]
        counts[name] = 8 * max(round(turn / trial * 8), 1)
    times = seconds({name: lambda name=name: rivals[name](counts[name]) for name in rivals})
    return {name: counts[name] / times[name] for name in rivals}


def at_least(ratio: float, target: float) -> str:
    return f"{ratio:.1f}x" + ("" if ratio >= target else " (miss)")


def at_most(ratio: float, target: float) -> str:
    return f"{ratio:.2f}x" + ("" if ratio <= target else " (miss)")


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print(f"\n{title}\n")
    for row in (header, ["---", *["--:"] * (len(header) - 1)], *rows):
        print("| " + " | ".join(row) + " |", flush=True)


def taking(passes: Callable[[], Iterable[object]], each: int = 1) -> Callable[[int], None]:
    """Return a rival that takes its items from one pass after another, `each` at a time."""
    stream = chain.from_iterable(passes() for _ in count())

    def take(items: int) -> None:
        deque(islice(stream, items // each), 0)

    return take


def writing(batches: Iterable[object], each: int = 1) -> Callable[[int], None]:
    """Return a floor for batches like these: filling as many bytes of memory that is ready."""
    sizes = [sum(t.nbytes for t in tree_leaves(batch)) for batch in islice(batches, 32)]
    memory = np.ones(max(sizes), np.uint8)
    return taking(lambda: (memory[:size].fill(1) for size in sizes), each)


def real_data(name: str) -> Path | None:
    """Return the folder of a public data set, or say why its rows are left out."""
    if folder := os.environ.get("EPISODIC_TEST_DATA"):
        return Path(folder, name)
    print(f"\nSet EPISODIC_TEST_DATA for the figures on {name}.")
    return None
