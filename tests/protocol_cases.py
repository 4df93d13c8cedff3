"""One of each protocol, and samples that all of them can draw from."""

import numpy as np

from episodic.protocols import (
    CrossLingual,
    Flex,
    Imbalanced,
    Leopard,
    MetaDataset,
    OpenSet,
    ShotBudget,
)
from tests.helpers import rows


def long_tail(classes, smallest):
    return np.array([smallest + 900 // (n + 1) ** 2 + 240 // (n + 1) for n in range(classes)])


def parallel(groups):
    return [
        {
            **row,
            "group": n % groups if groups else None,
            "teacher_encoding": {f"c{c}": n + c * (language == "de") for c in range(8)},
        }
        for split in ("train", "test")
        for language in ("de", "en", "fr")
        for n, row in enumerate(
            rows(long_tail(8, 30) // 3, split=split, teacher="t", language=language)
        )
    ]


EVERY = {
    "budget": ShotBudget(queries=2),
    "meta-dataset": MetaDataset(),
    "flex": Flex(),
    "zero-shot": Flex(zero_shot=True, all_classes=True),
    "leopard": Leopard(shots=4),
    "imbalanced": Imbalanced(shots=1, total_queries=30),
    "open": OpenSet(ways=3, shots=2, queries=2, open_ways=2),
    "out-of-scope": OpenSet(ways=3, shots=2, queries=2, open_queries=5, out_of_scope="c1"),
    "cross-lingual": CrossLingual(ways=(2, 5), shots=2, queries=3),
}
