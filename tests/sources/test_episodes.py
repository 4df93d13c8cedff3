"""The options and errors of `Episodes`, and its containers."""

import dataclasses
import pickle

import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map
from transformers import BertConfig, BertModel

from episodic import Episodes, EpisodicError, Loader, SamplingError, protocols
from episodic.protocols import Fixed
from tests.helpers import load, rows, stream

SHAPE = {"ways": 3, "shots": 2, "queries": 3}


@pytest.fixture(scope="module")
def corpus():
    small = rows([9, 9, 4, 9], teacher="t", language="de") + rows(
        [9, 9], teacher="t", language="fr"
    )
    return load({"train": rows([10] * 5, teacher="t", language="en"), "val": small})


def test_an_episode_says_where_it_came_from(corpus):
    episode = Episodes(corpus, "train", **SHAPE)[10**12]
    origin = episode.task, episode.teacher, episode.language, episode.is_gold, episode.index
    assert origin == ("t/en", "t", "en", True, 10**12)
    with pytest.raises(dataclasses.FrozenInstanceError):
        episode.query.labels = None


def test_count_makes_a_sequence(corpus):
    episodes = Episodes(corpus, "train", count=7, **SHAPE)
    assert len(episodes) == len(list(episodes)) == 7
    assert episodes[-1] == episodes[6] != episodes[5]
    with pytest.raises(IndexError):
        episodes[7]
    with pytest.raises(TypeError, match="endless"):
        len(Episodes(corpus, "train", **SHAPE))


def test_a_protocol_stands_for_its_shape(corpus):
    by_protocol = Episodes(corpus, "train", protocol=Fixed(**SHAPE), count=9)
    by_shape = Episodes(corpus, "train", count=9, **SHAPE)
    assert list(by_protocol) == list(by_shape)
    assert by_protocol.fingerprint == by_shape.fingerprint


def test_unshuffled_labels_follow_the_class_order():
    samples = [{**row, "label": row["label"][1:]} for row in rows([3] * 12)]
    episodes = stream(load(samples), ways="all", shots=1, queries=1, shuffle_labels=False)
    assert {classes for _, classes, *_ in episodes} == {tuple(map(str, range(12)))}


def test_pools_divide_each_class_by_the_share(corpus):
    episodes = stream(corpus, "train", pools=0.3, count=300, **SHAPE)
    assert [len({text for e in episodes for text, _ in e[side]}) for side in (2, 3)] == [15, 35]


def test_skipping_lists_what_was_too_small(corpus):
    episodes = Episodes(corpus, "dev", small="skip", count=30, **SHAPE)
    assert [(item.task, item.label) for item in episodes.skipped] == [
        ("t/fr", None),
        ("t/de", "c2"),
    ]
    assert {(e.task, *sorted(e.classes)) for e in episodes} == {("t/de", "c0", "c1", "c3")}


@pytest.mark.parametrize(
    ("split", "options", "message"),
    [
        ("val", {"shots": 1}, r"(?s)Too few.*'t/fr' has 2 classes and needs 3.*Lower ways"),
        ("val", {"ways": 2}, r"(?s)too small.*'c2' of task 't/de' has 4 .*needs 5.*Lower shots"),
        ("train", {"pools": 0.1}, "its pools hold 1 for support and 9 for queries"),
        ("train", {"ways": 6, "small": "skip"}, "Too few classes"),
        ("tran", {}, "no split 'tran'. Did you mean 'train'.*'train', 'val'"),
        (None, {}, "has the splits 'train', 'val'"),
        ("train", {"gold_tasks": ["t/de"]}, "no task 't/de'"),
        ("val", {"task_weights": {"t/de": 1}}, "no weight for 't/fr'"),
    ],
)
def test_what_cannot_be_drawn_is_refused_at_once(corpus, split, options, message):
    with pytest.raises(SamplingError, match=message):
        Episodes(corpus, split, **{**SHAPE, **options})


@pytest.mark.parametrize(
    "options",
    [
        {"ways": 0},
        {"ways": 2.5},
        {"ways": (4, 2)},
        {"shots": "all"},
        {"shots": 0, "queries": 0},
        {"queries": None},
        {"protocol": Fixed(**SHAPE)},
        {"pools": 1},
        {"gold_share": 2},
        {"class_weights": "big"},
        {"small": "ignore"},
        {"seed": None},
        {"pad_to": 0},
    ],
)
def test_bad_arguments_are_named(corpus, options):
    with pytest.raises(EpisodicError, match=next(iter(options))):
        Episodes(corpus, "train", **{**SHAPE, **options})


@pytest.fixture
def ragged(corpus):
    return next(iter(Loader(Episodes(corpus, "train", ways=(2, 5), shots=(0, 2), queries=2), 16)))


def test_filler_is_marked_and_harmless(ragged):
    support = ragged.support
    assert support.valid.sum(1).tolist() == [len(episode.support) for episode in ragged]
    assert torch.equal(support.labels == -100, ~support.valid)
    assert not support.valid.all()
    assert torch.equal(support.targets().sum(-1), support.valid.float())
    model = BertModel(BertConfig(hidden_size=12, num_hidden_layers=1, intermediate_size=8))
    flat = {name: tensor.flatten(0, 1) for name, tensor in support.inputs.items()}
    assert model(**flat).last_hidden_state.isfinite().all()
    assert flat["attention_mask"].any(1).all()


def test_containers_are_pytrees_that_move_and_pickle(ragged):
    for container in (ragged, ragged[3], ragged.query):
        assert (
            tree_map(torch.clone, container) == pickle.loads(pickle.dumps(container)) == container
        )
        assert {t.device.type for t in tree_leaves(container.to("meta"))} == {"meta"}
    shapes = [episode.query.input_ids.shape for episode in ragged]
    assert [episode.query.input_ids.shape for episode in ragged.to("meta")] == shapes
    lengths = torch.vmap(lambda samples: samples.attention_mask.sum())(ragged.query)
    assert torch.equal(lengths, ragged.query.attention_mask.sum((1, 2)))


def test_leopard_does_not_leave_out_a_class_without_queries_in_silence():
    corpus = load(rows([3, 3, 3], split="train") + rows([2, 2], split="test"))
    protocol = protocols.Leopard(shots=2)
    with pytest.raises(SamplingError, match=r"'c2' .* 0 for queries"):
        Episodes(corpus, "train", protocol=protocol)
    assert len(Episodes(corpus, "train", protocol=protocol, small="skip")[0].classes) == 2
