"""The vectorised draws, against plain loops."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from episodic import rng
from episodic.plans.draws import Lanes, Slots, distinct, weighted_distinct


def test_words_are_splitmix64():
    def splitmix64(state):
        while True:
            z = state = (state + 0x9E3779B97F4A7C15) % 2**64
            z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
            z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
            yield z ^ z >> 31

    plain = splitmix64(1234567)
    words = rng.words(np.array([1234567], np.uint64), np.arange(1, 101))
    assert words.tolist() == [next(plain) for _ in range(100)]


@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 4)), min_size=1), st.integers(0, 99))
def test_distinct_is_fisher_yates(shapes, seed):
    counts, spare = np.array(shapes).T
    slots = Slots.of(counts)
    random = rng.words(rng.key(seed), np.arange(counts.sum()))
    sizes = counts + spare

    drawn = distinct(random, slots.rank, sizes[slots.owner], Lanes.of(slots.owner, len(sizes), 16))

    expected, words = [], iter(random.tolist())
    for count, size in zip(counts.tolist(), sizes.tolist(), strict=True):
        deck = list(range(size))
        for step in range(count):
            other = step + next(words) % (size - step)
            deck[step], deck[other] = deck[other], deck[step]
        expected += deck[:count]
    assert drawn.tolist() == expected


@settings(max_examples=200)
@given(st.lists(st.integers(1, 9), min_size=1, max_size=9), st.data())
def test_weighted_draws_remove_what_they_take(weights, data):
    counts = np.array(data.draw(st.lists(st.integers(1, len(weights)), min_size=1, max_size=4)))
    random = rng.words(rng.key(*weights), np.arange(counts.sum()))
    ends = np.cumsum([0, 5, *weights])  # The first item belongs to another task.

    first, stop = np.full(len(counts), 1), np.full(len(counts), len(weights) + 1)
    drawn = weighted_distinct(random, Slots.of(counts), first, stop, ends)

    expected, words = [], iter(random.tolist())
    for count in counts:
        urn = [item for item, weight in enumerate(weights, 1) for _ in range(weight)]
        for _ in range(count):
            expected.append(urn[next(words) % len(urn)])
            urn = [item for item in urn if item != expected[-1]]
    assert drawn.tolist() == expected
