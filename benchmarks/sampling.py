"""Episodes a second through each interface, beside the peers, on one thread."""

import itertools
import random
from pathlib import Path

import numpy as np
import torch

import episodic
from benchmarks import peers, synthetic
from benchmarks.peers import Maker, Padded, Shape
from benchmarks.timing import at_least, at_most, print_table, rates

SHAPES = (Shape(5, 1, 1), Shape(5, 5, 15), Shape(20, 5, 5))
LOADER, ITERATED, IN_ORDER, AT_RANDOM = OURS = (
    "`Loader`, batches of 8",
    "`for episode in batch`",
    "`episodes[i]` in order",
    "`episodes[i]` at random",
)
NUMPY = "Hand-written NumPy"


def ours(corpus: episodic.Corpus, shape: Shape) -> dict[str, Maker]:
    """Return the interfaces. Their tensors are all made at once, whether or not they are read."""
    episodes = episodic.Episodes(corpus, **shape._asdict())
    batches, indices = iter(episodic.Loader(episodes, batch_size=8)), itertools.count()

    def loader(count: int) -> None:
        for _ in itertools.islice(batches, count // 8):
            pass

    def iterated(count: int) -> None:
        for batch in itertools.islice(batches, count // 8):
            for _ in batch:
                pass

    def in_order(count: int) -> None:
        for index in itertools.islice(indices, count):
            episodes[index]

    def at_random(count: int) -> None:
        for _ in range(count):
            episodes[random.getrandbits(40)]

    return dict(zip(OURS, (loader, iterated, in_order, at_random), strict=True))


def run(scratch: Path) -> None:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    for teacher in (False, True):
        samples = list(synthetic.samples(100_000, 100, teacher=teacher))
        corpus = episodic.load(samples, synthetic.bert_without_types())
        padded = synthetic.bert()([s["text"] for s in samples], padding=True, return_tensors="np")
        data = Padded(
            padded["input_ids"],
            padded["attention_mask"],
            np.array([s["label"] for s in samples]),
            np.array([s["teacher_encoding"] for s in samples], np.float32) if teacher else None,
        )
        del samples
        measured = [
            rates(
                {
                    **ours(corpus, shape),
                    NUMPY: peers.hand_written(data, shape),
                    "learn2learn": peers.learn2learn(data, shape),
                    "easyfsl": peers.easyfsl(data, shape),
                }
            )
            for shape in SHAPES
        ]
        rows = [[name, *(f"{rate[name]:,.0f}" for rate in measured)] for name in measured[0]]
        for name, peer, target in (
            (LOADER, "learn2learn", 10),
            (LOADER, "easyfsl", 10),
            (LOADER, NUMPY, 5),
            (ITERATED, NUMPY, 2),
            (IN_ORDER, NUMPY, 2),
        ):
            ratios = (at_least(rate[name] / rate[peer], target) for rate in measured)
            rows.append([f"{name} over {peer} (target: {target}x)", *ratios])
        ratios = (at_most(rate[NUMPY] / rate[AT_RANDOM], 2) for rate in measured)
        rows.append([f"Time of {AT_RANDOM} over {NUMPY} (target: under 2x)", *ratios])
        title = f"Episodes a second, {'with' if teacher else 'without'} teacher logits"
        print_table(title, ["", *map(str, SHAPES)], rows)
    torch.set_num_threads(threads)
