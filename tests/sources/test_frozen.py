"""Frozen episode sets."""

import json
import pickle
import random
from contextlib import suppress

import pytest

import episodic
from episodic import DataError, Episodes, EpisodicError, Loader, freeze, open_frozen
from tests.damage import mutated
from tests.helpers import content, load, rows, write_tree
from tests.protocol_cases import EVERY, parallel


@pytest.mark.parametrize("name", EVERY)
def test_frozen_episodes_are_the_drawn_ones(tmp_path, name):
    corpus = load(parallel(0))
    episodes = Episodes(corpus, "train", protocol=EVERY[name], count=21)
    freeze(episodes, tmp_path / "a.jsonl")
    frozen = pickle.loads(pickle.dumps(open_frozen(tmp_path / "a.jsonl", corpus)))
    assert (
        list(frozen)
        == [episode for batch in Loader(frozen, 4) for episode in batch]
        == list(episodes)
    )


@pytest.fixture
def saved(tmp_path):
    episodes = Episodes(load(rows([3, 3])), ways=2, shots=1, queries=2, count=5)
    freeze(episodes, tmp_path / "a.jsonl", texts=True)
    return tmp_path / "a.jsonl", episodes


def test_they_open_against_any_copy_with_any_tokenizer(saved, tmp_path):
    path, episodes = saved
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    larger = [{**row, "split": "test"} for row in rows([9, 5, 4])[::-1]]
    copy = episodic.load(write_tree(tmp_path / "tree", larger))
    assert [content(copy, e) for e in open_frozen(path, copy)] == [
        content(episodes.corpus, e) for e in episodes
    ]


def test_the_texts_can_be_read_without_this_package(saved):
    path, episodes = saved
    entry = json.loads(path.read_text().splitlines()[3])
    query = list(zip(entry["query_texts"], entry["query_labels"], strict=True))
    assert (tuple(entry["classes"]), query) == content(episodes.corpus, episodes[2])[1::2]


def test_missing_and_changed_samples_are_named(saved):
    samples = rows([3, 3])
    gone, moved = samples[0]["text"], samples[1]["text"]
    samples[0]["text"], samples[1]["label"] = "edited", "c1"
    with pytest.raises(DataError, match="2 differences") as raised:
        open_frozen(saved[0], load(samples))
    changed, missing = sorted(raised.value.problems)
    assert missing.startswith("missing")
    assert repr(gone) in missing
    assert repr(moved) in changed
    assert changed.endswith("is now in task '', class 'c1'")


def test_a_damaged_file_is_refused(saved):
    path, episodes = saved
    whole, dice = path.read_bytes(), random.Random(0)
    for damaged in (whole.replace(b"[0,1]", b"[1,0]"), b"".join(whole.splitlines(True)[:-1])):
        path.write_bytes(damaged)
        with pytest.raises(DataError, match="checksum"):
            open_frozen(path, episodes.corpus)
    for _ in range(500):
        path.write_bytes(mutated(whole, dice))
        with suppress(DataError):
            assert list(open_frozen(path, episodes.corpus)) == list(episodes)


def test_freezing_replaces_nothing_else(saved, tmp_path):
    (other := tmp_path / "data.jsonl").write_text("mine")
    with pytest.raises(EpisodicError, match="holds something else"):
        freeze(saved[1], other)


def test_a_text_in_two_splits_is_taken_from_the_one_that_was_frozen(tmp_path):
    corpus = load({"train": rows([3, 3]), "test": rows([3, 3])})
    episodes = Episodes(corpus, "test", ways=2, shots=1, queries=2, count=3)
    freeze(episodes, tmp_path / "a.jsonl")
    assert list(open_frozen(tmp_path / "a.jsonl", corpus)) == list(episodes)
