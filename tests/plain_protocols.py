"""Each published rule as its paper states it, one episode at a time, in floating point.

A rule takes the class sizes and a generator, and returns the classes drawn with the shots and
the queries of each. The tests compare distributions with these, and the benchmarks speed.
"""

import numpy as np


def _classes(sizes, random, ways):
    classes = random.choice(len(sizes), ways, replace=False)
    return classes, sizes[classes]


def shot_budget(sizes, random, queries=3):
    if len(sizes) < 7:
        ways = len(sizes)
        low, high = {2: (8, 8), 3: (4, 6), 4: (4, 5), 5: (3, 4), 6: (2, 3)}[ways]
        shots = random.integers(low, high + 1)
    else:
        ways = random.integers(7, min(len(sizes), 19) + 1)
        shots = 2 if ways <= 10 else 1
    return _classes(sizes, random, ways)[0], np.full(ways, shots), np.full(ways, queries)


def meta_dataset(sizes, random):
    ways = random.integers(5, min(50, len(sizes)) + 1)
    classes, m = _classes(sizes, random, ways)
    q = min(10, (m // 2).min())
    total = min(500, np.floor(random.random() * np.minimum(100, m - q) + 1).sum())
    share = m * np.exp(random.uniform(np.log(0.5), np.log(2), ways))
    shots = np.minimum(np.floor(share / share.sum() * (total - ways)) + 1, m - q)
    return classes, shots.astype(int), np.full(ways, q)


def flex(sizes, random):
    ways = random.integers(5, len(sizes) + 1)
    classes, m = _classes(sizes, random, ways)
    q = max(1, min(110, (m // 2).min()))
    return classes, random.integers(1, np.minimum(5, m - q) + 1), np.full(ways, q)


def flex_zero_shot(sizes, random):
    ways = random.integers(5, len(sizes) + 1)
    classes, m = _classes(sizes, random, ways)
    return classes, np.zeros(ways, int), np.full(ways, min(110, m.min()))


def imbalanced(sizes, random, shots=1):
    exact = 75 * random.dirichlet([2] * 5)
    queries = np.floor(exact).astype(int)
    queries[np.argsort(queries - exact)[: 75 - queries.sum()]] += 1
    return _classes(sizes, random, 5)[0], np.full(5, shots), queries


def open_set(sizes, random, shots=1):
    return (
        _classes(sizes, random, 7)[0],
        np.array([shots] * 5 + [0] * 2),
        np.array([3] * 5 + [2] * 2),
    )
