"""Guarantees 1 and 4: replay, and nested shots."""

import hashlib
import json
import pickle
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import DataLoader

import episodic
from episodic import Episodes, Loader
from tests.helpers import content, load, rows, stream, write_jsonl, write_tree

FIXED = {"ways": 3, "shots": 2, "queries": 2}
SETTINGS = {
    "fixed": FIXED,
    "ranges": {"ways": (2, 9), "shots": (0, 3), "queries": (1, 2)},
    "all": {"ways": "all", "shots": 1, "queries": "all", "shuffle_labels": False},
    "pools": {**FIXED, "pools": 0.5},
    "weights": {**FIXED, "task_weights": "sqrt", "class_weights": "log"},
}
settings_ = st.sampled_from(list(SETTINGS.values()))


def samples(groups=0):
    both = rows([8, 9, 12, 8], teacher="t", language="de") + rows(
        [20] * 5, teacher="t", language="fr"
    )
    return [{**row, "group": n % groups} for n, row in enumerate(both)] if groups else both


@given(st.randoms(use_true_random=True), settings_, st.sampled_from([0, 4, 40]), st.integers())
def test_files_order_format_and_tokenizer_do_not_matter(random, options, groups, seed):
    original = samples(groups)
    original += [{**original[0], "label": "c1"}, original[9]]  # Content must decide between these.
    shuffled = random.sample(original, len(original))
    with tempfile.TemporaryDirectory() as folder:
        corpora = (
            load(original),
            load(write_tree(Path(folder, "tree"), shuffled)),
            episodic.load(write_jsonl(Path(folder, "any.jsonl"), shuffled[::-1])),
        )
    first, *others = (stream(corpus, seed=seed, **options) for corpus in corpora)
    assert others == [first, first]
    assert corpora[0].fingerprint == corpora[1].fingerprint != corpora[2].fingerprint


@given(settings_, st.sampled_from([0, 4, 40]), st.integers(1, 9), st.randoms(use_true_random=True))
def test_an_episode_is_the_same_however_it_is_reached(options, groups, batch_size, random):
    corpus = load(samples(groups))
    episodes = Episodes(corpus, count=60, **options)
    scattered = {index: episodes[index] for index in random.sample(range(60), 60)}
    in_order = [scattered[index] for index in range(60)]
    assert list(episodes) == in_order
    assert [episodes[index] for index in range(1, 60, 3)] == in_order[1::3]
    assert [e for batch in Loader(episodes, batch_size) for e in batch] == in_order


def test_other_splits_and_views_do_not_matter():
    train = [{**row, "split": "train"} for row in samples()]
    others = rows([9] * 7, split="test", teacher="a") + rows([9], split="train", language="it")
    beside = load(others + train).select(teacher="t")
    assert stream(beside, "train", **FIXED) == stream(load(train), **FIXED)


@pytest.mark.parametrize(
    ("name", "groups", "digest"),
    [
        ("fixed", 0, "3ae1d65bc70ace5c"),
        ("ranges", 0, "b805076c1de4c16e"),
        ("all", 0, "aadc6ce836b02cbc"),
        ("pools", 0, "da7422898f48cf74"),
        ("weights", 0, "dfe125453bd6d312"),
        ("fixed", 4, "f9635a77d23736ca"),
        ("fixed", 40, "dc85ad94a878507f"),
        ("pools", 4, "519916f607606218"),
    ],
)
def test_streams_are_pinned(name, groups, digest):
    """A change here changes everyone's episodes."""
    corpus = load(samples(groups))
    episodes = Episodes(corpus, seed=7, **SETTINGS[name])
    seen = [content(corpus, episodes[index]) for index in (*range(50), 10**6, 2**61)]
    assert hashlib.sha256(json.dumps(seen).encode()).hexdigest()[:16] == digest


def test_near_seeds_and_other_splits_share_no_episodes():
    same = rows([30] * 10)
    corpus = load({"train": same, "val": same})
    streams = [
        stream(corpus, s, seed=n, count=300, **FIXED) for s in corpus.splits for n in (0, 1, 2)
    ]
    assert len({repr(episode) for one in streams for episode in one}) == 6 * 300


def test_changing_a_tensor_does_not_change_the_replay():
    corpus = load(
        [{**row, "teacher_encoding": {f"c{n}": n for n in range(5)}} for row in samples()]
    )
    episodes = Episodes(corpus, **FIXED)
    for index in range(20):
        side = episodes[index].query
        for tensor in (*side.inputs.values(), side.labels, side.sample_ids, side.teacher_logits):
            tensor.fill_(7)
        assert episodes[index] == Episodes(corpus, **FIXED)[index]


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_data_loader_workers_serve_the_same_episodes(start):
    episodes = Episodes(load(samples()).select(language="fr"), count=12, **FIXED)
    loader = DataLoader(episodes, batch_size=None, num_workers=2, multiprocessing_context=start)
    assert list(loader) == list(episodes)
    assert len(pickle.dumps(episodes)) < 2000


@given(st.integers(), st.integers(1, 3), st.integers(1, 3), st.sampled_from([None, 0.5]))
def test_more_shots_keep_classes_queries_and_support(seed, few, queries, pools):
    options = {"ways": 4, "queries": queries, "seed": seed, "pools": pools}
    corpus = load(samples())
    pairs = zip(
        stream(corpus, shots=few, **options), stream(corpus, shots=4, **options), strict=True
    )
    for (task, classes, support, query), larger in pairs:
        assert (task, classes, query) == (larger[0], larger[1], larger[3])
        assert set(support) < set(larger[2])
