"""Guarantee 3: draws are uniform unless weights are asked for, and then follow them."""

import math
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from episodic import Episodes
from tests.distributions import assert_follows
from tests.helpers import load, rows, stream


@settings(max_examples=6)
@given(st.integers(), st.lists(st.integers(4, 9), min_size=4, max_size=4))
def test_classes_labels_samples_and_query_order_are_uniform(seed, sizes):
    episodes = stream(load(rows(sizes)), ways=3, shots=2, queries=2, seed=seed, count=4000)
    assert_follows((e[1] for e in episodes), permutations([f"c{n}" for n in range(4)], 3))
    orders = (tuple(label for _, label in query) for *_, query in episodes)
    assert_follows(orders, set(permutations([0, 0, 1, 1, 2, 2])))
    texts = [row["text"] for row in rows(sizes[:1])]
    for side in (2, 3):
        pairs = (tuple(t for t, _ in e[side] if t in texts) for e in episodes if "c0" in e[1])
        assert_follows(pairs, permutations(texts, 2))


@pytest.mark.parametrize("groups", [4, 12])
def test_samples_are_uniform_within_their_side_with_groups(groups):
    samples = [{**row, "group": n % groups} for n, row in enumerate(rows([24, 24]))]
    episodes = stream(load(samples), ways=2, shots=1, queries=1, count=4000)
    for side in (2, 3):
        assert_follows((t for e in episodes for t, _ in e[side]), [s["text"] for s in samples])


SIZES = {"a": 4, "b": 16, "c": 64}
WEIGHTS = [
    (None, lambda size: 1),
    ("size", lambda size: size),
    ("sqrt", math.sqrt),
    (0.25, lambda size: size**0.25),
    ("log", math.log),
]


def three_tasks():
    return load([r for name, size in SIZES.items() for r in rows([size // 2] * 2, language=name)])


@pytest.mark.parametrize(("weights", "formula"), WEIGHTS)
def test_task_weights(weights, formula):
    episodes = Episodes(three_tasks(), ways=2, shots=1, queries=1, task_weights=weights, count=6000)
    assert_follows((e.task for e in episodes), {name: formula(n) for name, n in SIZES.items()})


def test_weights_by_name_and_a_share_for_gold():
    options = {"ways": 2, "shots": 1, "queries": 1, "count": 6000}
    named = Episodes(three_tasks(), task_weights={"a": 3, "b": 1, "c": 0}, **options)
    assert_follows((e.task for e in named), {"a": 3, "b": 1})
    mixed = Episodes(
        three_tasks(), task_weights="size", gold_tasks=["a"], gold_share=0.4, **options
    )
    expected = {name: 0.6 * size / 84 + 0.4 * (name == "a") for name, size in SIZES.items()}
    assert_follows((e.task for e in mixed), expected)


@pytest.mark.parametrize(("weights", "formula"), WEIGHTS)
def test_class_weights_choose_classes_but_not_their_labels(weights, formula):
    corpus = load(rows(SIZES.values()))
    episodes = Episodes(corpus, ways=2, shots=1, queries=1, class_weights=weights, count=6000)
    weight = {f"c{n}": formula(size) for n, size in enumerate(SIZES.values())}
    total = sum(weight.values())
    expected = {
        (a, b): weight[a] * weight[b] * (1 / (total - weight[a]) + 1 / (total - weight[b]))
        for a, b in permutations(weight, 2)
    }
    assert_follows((e.classes for e in episodes), expected)


def test_ranges_are_uniform_and_clipped_to_the_task():
    corpus = load(rows([9] * 3, language="few") + rows([9] * 8, language="many"))
    episodes = Episodes(corpus, ways=(2, 5), shots=(1, 3), queries=(1, 2), count=6000)
    shapes = ((e.task, len(e.classes), len(e.support), len(e.query)) for e in episodes)
    expected = {
        (task, ways, ways * shots, ways * queries): 1 / (most - 1)
        for task, most in (("few", 3), ("many", 5))
        for ways in range(2, most + 1)
        for shots in (1, 2, 3)
        for queries in (1, 2)
    }
    assert_follows(shapes, expected)


def test_a_gold_task_with_no_weight_gets_exactly_its_share():
    options = {"task_weights": {"a": 0, "b": 1, "c": 1}, "gold_tasks": ["a"], "gold_share": 0.2}
    episodes = Episodes(three_tasks(), ways=2, shots=1, queries=1, count=6000, **options)
    assert_follows((e.task for e in episodes), {"a": 1, "b": 2, "c": 2})
