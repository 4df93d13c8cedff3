"""The time that a `Mix` takes through a `Loader`, over that of one of its sources alone."""

from collections import deque
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import torch

import episodic
from benchmarks import synthetic
from benchmarks.timing import at_most, print_table, seconds

SHAPES = ((5, 1, 1), (5, 5, 15), (20, 5, 5))
SOURCES = (2, 4, 8)
BATCH_SIZES = (1, 8, 64)
SAMPLES = 12_000  # In each corpus.
TARGET = 2
# Each turn serves this many rows, which is several of a mix's blocks.
ROWS = 250_000
MOST_BATCHES = 8_000


def rival(source: Any, batch_size: int, steps: int, is_iterated: bool) -> Callable[[], None]:
    batches = iter(episodic.Loader(source, batch_size))

    def take() -> None:
        for batch in islice(batches, steps):
            if is_iterated:
                deque(batch, 0)

    return take


def ratios(
    corpora: list[episodic.Corpus], shape: tuple[int, int, int], batch_size: int, is_iterated: bool
) -> list[float]:
    """Return the ratio for each number of sources."""
    ways, shots, queries = shape
    sources = [episodic.Episodes(c, ways=ways, shots=shots, queries=queries) for c in corpora]
    steps = min(ROWS // (batch_size * ways * (shots + queries)), MOST_BATCHES)
    served = {"alone": sources[0], **{str(n): episodic.Mix(sources[:n]) for n in SOURCES}}
    rivals = {name: rival(own, batch_size, steps, is_iterated) for name, own in served.items()}
    times = seconds(rivals, rounds=5)
    return [times[str(count)] / times["alone"] for count in SOURCES]


def run(scratch: Path) -> None:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    for teacher in (False, True):
        samples = synthetic.samples(SAMPLES * max(SOURCES), 100, teacher=teacher)
        corpora = [
            episodic.load(list(islice(samples, SAMPLES)), synthetic.bert_without_types())
            for _ in range(max(SOURCES))
        ]
        rows = []
        for is_iterated in (False, True):
            for size in BATCH_SIZES:
                measured = [ratios(corpora, shape, size, is_iterated) for shape in SHAPES]
                cells = [" / ".join(at_most(ratio, TARGET) for ratio in own) for own in measured]
                rows.append([f"Batches of {size}" + (", iterated" if is_iterated else ""), *cells])
        title = (
            f"Time of a Mix of {' / '.join(map(str, SOURCES))} sources over that of one, "
            f"{'with' if teacher else 'without'} teacher logits (target: under {TARGET}x)"
        )
        print_table(title, ["", *("{}-way {}-shot {}-query".format(*s) for s in SHAPES)], rows)
    torch.set_num_threads(threads)
