"""Texts that stand in two splits, or under several labels."""

import pytest

import episodic
from episodic import Episodes, SamplingError
from episodic.protocols import Leopard
from tests.helpers import rows, stream


def texts(samples):
    return {sample["text"] for sample in samples}


def sides(corpus, shots, **options):
    episodes = stream(corpus, "train", protocol=Leopard(shots=shots), **options)
    return [[{text for text, _ in side} for side in episode[2:]] for episode in episodes]


@pytest.mark.parametrize("label", ["c0", "c1"])
def test_leopard_keeps_a_needed_shot_that_is_also_a_query(label):
    train, test = rows([4, 4]), rows([5, 5], note="test")
    corpus = episodic.load({"train": train, "test": [*test, {**train[0], "label": label}]})
    assert sides(corpus, 4) == [[texts(train), texts(test)]] * 20


def test_leopard_takes_no_more_queries_than_it_needs():
    train, test = rows([5, 9]), rows([5, 5], note="test")
    shared = [*train[:3], train[-1]]
    episodes = sides(episodic.load({"train": train, "test": test + shared}), 4)
    for support, queries in episodes:
        assert len(support) == 8
        assert not support & queries
        assert queries == episodes[0][1]
        assert len(queries) == 12
        assert train[-1]["text"] in queries


def test_leopard_leaves_every_class_a_query():
    train = rows([4, 4])
    corpus = episodic.load({"train": train, "test": [train[0], *rows([0, 3], note="test")]})
    with pytest.raises(SamplingError, match="it has 3 for support and 1 for queries"):
        sides(corpus, 4)
    assert [len(side) for side in sides(corpus, 3)[0]] == [6, 4]


def test_leopard_keeps_the_queries_whole_where_it_may_skip():
    train, test = rows([4, 4, 4]), rows([2, 2, 2], note="test")
    corpus = episodic.load({"train": train, "test": [*test, train[0]]})
    assert sides(corpus, 4, small="skip")[0] == [texts(train[4:]), texts(test[2:])]


def under_two_labels():
    return [
        {"text": f"story {number}", "label": "abc"[(number + turn) % 3], "asked": f"q{turn}"}
        for number in range(12)
        for turn in range(2)
    ]


@pytest.mark.parametrize("shape", [{"ways": 3, "shots": 1}, {"ways": 2, "shots": 5}])
def test_a_refusal_says_that_texts_stand_under_several_labels(shape):
    cause = r"12 texts stand under several labels, such as 'story \d+' under '.', '.'.*none for 'c'"
    with pytest.raises(SamplingError, match=cause):
        Episodes(episodic.load(under_two_labels()), queries=1, **shape)


def test_both_remedies_for_several_labels_work():
    samples = under_two_labels()
    for corpus in (episodic.load(samples[::2]), episodic.load(samples, columns={"task": "asked"})):
        assert sorted(Episodes(corpus, ways=3, shots=1, queries=1)[0].classes) == ["a", "b", "c"]


def test_several_labels_are_not_blamed_for_another_class():
    samples = rows([9, 9, 1])
    with pytest.raises(SamplingError, match=r"class 'c2' has 1") as refusal:
        Episodes(
            episodic.load([*samples, {**samples[0], "label": "c1"}]), ways=3, shots=1, queries=1
        )
    assert "several labels" not in str(refusal.value)
