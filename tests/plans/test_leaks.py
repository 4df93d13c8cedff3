"""Guarantee 2: no sample twice, and no group on both sides."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from episodic import Episodes, SamplingError
from tests.helpers import load, rows, stream, write_json, write_tree


@settings(max_examples=60)
@given(
    st.lists(st.integers(1, 25), min_size=2, max_size=6),
    st.sampled_from([None, 2, 3, 6, 25, 80]),
    st.integers(0, 3),
    st.integers(1, 4),
    st.sampled_from([None, 0.4]),
    st.randoms(use_true_random=True),
)
def test_nothing_is_on_both_sides(sizes, groups, shots, queries, pools, random):
    samples = rows([30, 30, *sizes])
    for sample in samples:
        sample["group"] = groups and random.randrange(groups)
    by_text = {sample["text"]: sample for sample in samples}
    corpus = load(samples + random.sample(samples, 20))
    options = {"ways": (2, 4), "shots": shots, "queries": queries, "pools": pools}

    pooled = set(), set()
    for _, classes, support, query in stream(corpus, count=60, small="skip", **options):
        texts = [text for text, _ in support + query]
        assert len(set(texts)) == len(texts)
        assert all(by_text[text]["label"] == classes[label] for text, label in support + query)
        assert [label for _, label in support] == sorted(list(range(len(classes))) * shots)
        assert Counter(label for _, label in query) == dict.fromkeys(range(len(classes)), queries)
        sides = [{by_text[t]["group"] if groups else t for t, _ in s} for s in (support, query)]
        assert not sides[0] & sides[1]
        for seen, side in zip(pooled, sides, strict=True):
            seen |= side
    assert not (pools and pooled[0] & pooled[1])


def test_a_text_under_two_labels_counts_once():
    corpus = load([*rows([2, 3]), {"text": rows([1])[0]["text"], "label": "c1"}])
    for _, _, support, query in stream(corpus, ways=2, shots=1, queries="all"):
        assert sorted(text for text, _ in support + query) == sorted(
            r["text"] for r in rows([2, 3])
        )


def test_a_pair_differs_from_its_halves_joined():
    twins = [{"text": "a", "text_pair": "bc"}, {"text": "ab", "text_pair": "c"}, {"text": "abc"}]
    corpus = load([{**twin, "label": "x"} for twin in twins])
    assert len(Episodes(corpus, ways=1, shots=1, queries="all")[0].query) == 2


def test_few_large_groups_change_sides_between_episodes():
    samples = [{**row, "group": n % 4} for n, row in enumerate(rows([40] * 5))]
    group = {sample["text"]: sample["group"] for sample in samples}
    episodes = stream(load(samples), ways=5, shots=5, queries=5, count=400)
    # Every way to put one to three of the four groups in the support.
    assert len({frozenset(group[text] for text, _ in e[2]) for e in episodes}) == 14


def test_groups_that_only_just_fit_are_served():
    samples = [{**row, "group": f"{row['label']} {n // 2}"} for n, row in enumerate(rows([8] * 12))]
    episodes = stream(load(samples), ways=12, shots=2, queries=6)
    assert {(len(support), len(query)) for _, _, support, query in episodes} == {(24, 72)}


def test_all_queries_are_those_of_the_other_groups():
    samples = [{**row, "group": n // 2} for n, row in enumerate(rows([20, 20]))]
    episodes = stream(load(samples), ways=2, shots=1, queries="all")
    assert {len(query) for *_, query in episodes} == {36}


def test_a_class_of_one_group_is_refused_at_once():
    samples = [{**row, "group": row["label"]} for row in rows([9, 9])]
    with pytest.raises(SamplingError, match="its groups give"):
        Episodes(load(samples), ways=2, shots=1, queries=1)


@pytest.mark.parametrize("pools", [None, 0.5])
@pytest.mark.parametrize("groups", [False, True])
def test_augmented_copies_go_only_to_training_support(tmp_path, pools, groups):
    for split in ("train", "test"):
        samples = rows([8, 8], split=split, teacher="t", language="en")
        write_tree(
            tmp_path, [{**r, "group": n // 2 if groups else None} for n, r in enumerate(samples)]
        )
        for n in range(6):
            write_json(tmp_path / split / f"t/en/c0/aug/{n}.json", {"target_sentence": f"copy {n}"})
    assert len(load(tmp_path)) == 32
    corpus = load(tmp_path, augmented=True)

    def copies(split, side):
        episodes = stream(corpus, split, ways=2, shots=2, queries=2, pools=pools, count=200)
        return {text for episode in episodes for text, _ in episode[side] if "copy" in text}

    assert copies("train", 2)
    assert not copies("train", 3) | copies("test", 2) | copies("test", 3)
