"""The time that a `Mix` takes through a `Loader`, over that of one source of the same samples."""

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
SAMPLES = 96_000  # In all, however many corpora they are divided into.
TARGET = 2
# Each turn serves this many rows, which is several of a mix's blocks.
ROWS = 200_000
MOST_BATCHES = 6_000


def rival(source: Any, batch_size: int, steps: int, is_iterated: bool) -> Callable[[], None]:
    batches = iter(episodic.Loader(source, batch_size))

    def take() -> None:
        for batch in islice(batches, steps):
            if is_iterated:
                deque(batch, 0)

    return take


def ratios(
    corpora: dict[int, list[episodic.Corpus]],
    shape: tuple[int, int, int],
    batch_size: int,
    is_iterated: bool,
) -> list[float]:
    """Return the ratio for each number of sources."""
    ways, shots, queries = shape
    steps = min(ROWS // (batch_size * ways * (shots + queries)), MOST_BATCHES)
    rivals = {}
    for count, own in corpora.items():
        sources = [episodic.Episodes(c, ways=ways, shots=shots, queries=queries) for c in own]
        source = episodic.Mix(sources) if count > 1 else sources[0]
        rivals[str(count)] = rival(source, batch_size, steps, is_iterated)
    times = seconds(rivals, rounds=5)
    return [times[str(count)] / times["1"] for count in SOURCES]


def divided(samples: list[dict[str, Any]], count: int) -> list[episodic.Corpus]:
    size, tokenizer = len(samples) // count, synthetic.bert_without_types()
    return [episodic.load(samples[n * size : (n + 1) * size], tokenizer) for n in range(count)]


def run(scratch: Path) -> None:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    for teacher in (False, True):
        samples = list(synthetic.samples(SAMPLES, 100, teacher=teacher))
        corpora = {count: divided(samples, count) for count in (1, *SOURCES)}
        del samples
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
