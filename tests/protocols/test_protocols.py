"""The published protocols, against plain versions of their rules, on long-tailed class sizes."""

import hashlib
import json
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from scipy.stats import ks_2samp

import episodic
from episodic import Episodes, EpisodicError, Loader, Mix, SamplingError, protocols
from episodic.protocols import (
    CrossLingual,
    Flex,
    Imbalanced,
    Leopard,
    MetaDataset,
    OpenSet,
    ShotBudget,
)
from tests import plain_protocols as plain
from tests.distributions import assert_follows
from tests.helpers import content, load, rows, stream, tokenizer
from tests.protocol_cases import EVERY, long_tail, parallel


def statistics(shots, queries, sizes):
    known = shots > 0
    return (
        *(
            len(shots),
            shots.sum(),
            shots.max(),
            shots[0],
            shots[sizes.argmax()],
            shots[known].min(initial=500),
        ),
        *(queries.sum(), queries.max(), queries.min(), queries[0], sizes[0], sizes.max()),
    )


@pytest.mark.parametrize(
    ("protocol", "rule", "sizes"),
    [
        *(
            (ShotBudget(queries=3), plain.shot_budget, long_tail(n, 11))
            for n in (2, 3, 4, 5, 6, 9, 30)
        ),
        (MetaDataset(), plain.meta_dataset, long_tail(60, 0)),
        (MetaDataset(), plain.meta_dataset, long_tail(9, 0)),
        (Flex(), plain.flex, long_tail(60, 0)),
        (Flex(), plain.flex, long_tail(7, 190)),
        (Flex(zero_shot=True), plain.flex_zero_shot, long_tail(9, 40)),
        (Imbalanced(shots=1), plain.imbalanced, long_tail(20, 76)),
        (
            OpenSet(ways=5, shots=1, queries=3, open_ways=2, open_queries=2),
            plain.open_set,
            long_tail(20, 0),
        ),
    ],
)
def test_shapes_are_distributed_as_the_rule_says(protocol, rule, sizes):
    class_of = np.arange(len(sizes)).repeat(sizes)
    random, ours, expected = np.random.default_rng(0), [], []
    for episode in Episodes(episodic.load(rows(sizes)), protocol=protocol, count=3000):
        support, query = (class_of[side.sample_ids] for side in (episode.support, episode.query))
        named = [int(name[1:]) for name in episode.classes]
        classes = [*named, *sorted(set(query) - set(named))]
        counts = (np.bincount(side, minlength=len(sizes))[classes] for side in (support, query))
        ours.append(statistics(*counts, sizes[classes]))
        ids = torch.cat([episode.support.sample_ids, episode.query.sample_ids])
        assert len(ids.unique()) == len(ids)
        assert episode.query.labels.tolist() == [
            named.index(c) if c in named else -100 for c in query
        ]
        classes, shots, queries = rule(sizes, random)
        expected.append(statistics(shots, queries, sizes[classes]))
    assert ks_2samp(ours, expected, method="asymp").pvalue.min() > 1e-3


PINNED = {
    "budget": "b8d358821707366c",
    "meta-dataset": "fbdb018ed6349a9c",
    "flex": "c59f1c1c28e0603f",
    "zero-shot": "fa6d62022aea5b78",
    "leopard": "61d206e47bf8a7de",
    "imbalanced": "e7c5ebbd37912c7f",
    "open": "32c7e0111d0016a3",
    "out-of-scope": "bf0d53d1b09c2d35",
    "cross-lingual": "dc6f50d3afaed70f",
}


@pytest.mark.parametrize("groups", [0, 5, 200])
@pytest.mark.parametrize("name", EVERY)
def test_every_protocol_keeps_the_guarantees(name, groups):
    samples = parallel(groups)
    corpus, options = load(samples), {"protocol": EVERY[name], "count": 24}
    episodes = Episodes(corpus, "train", **options)
    alone = [episodes[index] for index in range(23, -1, -1)][::-1]
    assert [episode for batch in Loader(episodes, 7) for episode in batch] == alone
    assert stream(load(samples[::-1]), "train", **options) == [content(corpus, e) for e in alone]
    for episode in alone:
        sides = episode.support, episode.query
        support, query = ([samples[n] for n in side.sample_ids] for side in sides)
        assert len({sample["text"] for sample in support + query}) == len(support + query)
        assert not groups or not {s["group"] for s in support} & {s["group"] for s in query}
        for side, own in zip(sides, (support, query), strict=True):
            logits = [[sample["teacher_encoding"][c] for c in episode.classes] for sample in own]
            assert side.teacher_logits.tolist() == logits
    if not groups:
        seen = json.dumps([content(corpus, episode) for episode in alone])
        assert hashlib.sha256(seen.encode()).hexdigest()[:16] == PINNED[name]


@pytest.mark.parametrize("groups", [0, 4])
@pytest.mark.parametrize(("sizes", "queries"), [([9, 20, 30], 9), ([1, 5, 5], 1), ([150] * 3, 110)])
def test_flex_without_shots_holds_no_query_back(sizes, queries, groups):
    samples = [
        {**row, "group": n % groups if groups else None} for n, row in enumerate(rows(sizes))
    ]
    episode = Episodes(load(samples), protocol=Flex(zero_shot=True))[0]
    assert (len(episode.support), sorted(episode.classes)) == (0, ["c0", "c1", "c2"])
    assert episode.query.labels.bincount().tolist() == [queries] * 3


def test_saved_states_of_flex_resume_unless_their_queries_were_halved():
    def resume(protocol, saved_fingerprint):
        loader = Loader(Episodes(episodic.load(rows([9, 20, 30])), protocol=protocol))
        state = {"format": 1, "source": saved_fingerprint, "epoch": 0, "consumed": 7, "end": None}
        loader.load_state_dict(state)
        return next(iter(loader)).index

    assert resume(Flex(), "ae241284687cab6ed95a659717c64aaf") == 7
    assert resume(Flex(all_classes=True), "d8df4f9a892cfa9dcc885a53c2f5b9ff") == 7
    with pytest.raises(EpisodicError, match="saved for another"):
        resume(Flex(zero_shot=True), "12851c3f892df10cf8283ffc0d9d329a")


def test_leopard_asks_the_whole_of_the_other_split():
    train, test = rows([40, 9, 6], split="train"), rows([7, 30, 1], split="test")
    corpus = load([*train, {**test[0], "split": "train"}, *test])
    episodes = stream(corpus, "train", protocol=Leopard(shots=4), count=2000)
    assert {frozenset(text for text, _ in e[3]) for e in episodes} == {
        frozenset(r["text"] for r in test)
    }
    sizes = Counter(row["label"] for row in train)
    assert_follows(
        (t for e in episodes for t, _ in e[2]), {r["text"]: 1 / sizes[r["label"]] for r in train}
    )
    with pytest.raises(SamplingError, match="both be all of split 'test'"):
        Episodes(corpus, "test", protocol=Leopard(shots=4))


def test_imbalanced_keeps_its_total_when_classes_are_small():
    episodes = Episodes(load(rows([16, 16, 20, 30, 99])), protocol=Imbalanced(shots=1), count=300)
    assert {len(episode.query) for episode in episodes} == {75}


@pytest.mark.parametrize("weights", [None, "size"])
def test_an_out_of_scope_class_gives_only_open_queries(weights):
    corpus = load({"test": rows([5, 0, 5, 5]), "oos_test": rows([0, 9])}).rename_splits(
        oos_test="test"
    )
    protocol = OpenSet(ways=2, shots=1, queries=2, open_queries=9, out_of_scope="c1")
    episodes = Episodes(
        corpus, protocol=protocol, count=300, class_weights=weights, shuffle_labels=False
    )
    assert_follows((e.classes for e in episodes), [("c0", "c2"), ("c0", "c3"), ("c2", "c3")])
    query = episodes[0].query
    assert query.is_open.tolist() == [
        text.startswith("c1") for text in corpus.texts(query.sample_ids)
    ]
    assert query.is_open.sum() == 9
    assert torch.equal(query.targets().sum(1), (query.labels != -100).float())
    with pytest.raises(SamplingError, match="has no class 'c1'"):
        Episodes(corpus.select(label=["c0", "c2", "c3"]), protocol=protocol)


def test_cross_lingual_pairs_languages_of_one_teacher_uniformly():
    places = [("t", "de"), ("t", "en"), ("t", "fr"), ("u", "de")]
    samples = [r for t, language in places for r in rows([30, 4, 3], teacher=t, language=language)]
    corpus, shape = load(samples), {"ways": 2, "shots": 3, "queries": 3}
    episodes = list(Episodes(corpus, protocol=CrossLingual(**shape), count=3000))
    for episode in episodes[:50]:
        for side, task in ((episode.support, episode.support_task), (episode.query, episode.task)):
            assert {"t/" + samples[n]["language"] for n in side.sample_ids} == {task}
            assert [samples[n]["label"] for n in side.sample_ids] == [
                episode.classes[n] for n in side.labels
            ]
    tasks = ["t/de", "t/en", "t/fr"]
    assert_follows(
        ((e.support_task, e.task) for e in episodes),
        [(a, b) for a in tasks for b in tasks if a != b],
    )
    chances = {
        n: 1 / [30, 4, 3][int(s["label"][1])] for n, s in enumerate(samples) if s["teacher"] == "t"
    }
    assert_follows((n for e in episodes for n in e.query.sample_ids.tolist()), chances)
    english = Episodes(corpus, protocol=CrossLingual(support_language="en", **shape), count=30)
    assert {(e.support_task, e.language) for e in english} == {("t/en", "de"), ("t/en", "fr")}


def test_no_sib200_sentence_has_a_translation_on_the_other_side(real_data):
    corpus = episodic.load(real_data / "sib200", columns={"group": "index_id"})
    files = sorted((real_data / "sib200").glob("*/*.tsv"))
    lines = [line for file in files for line in file.read_text().split("\n")[1:] if line]
    sentence = np.array([int(line.split("\t")[0]) for line in lines])
    episodes = Episodes(
        corpus, "train", protocol=CrossLingual(ways=5, shots=5, queries=15), count=10_000
    )
    for episode in episodes:
        support, query = (
            set(sentence[side.sample_ids]) for side in (episode.support, episode.query)
        )
        assert (len(support), len(query), len(support | query)) == (25, 75, 100)
        assert episode.support_task != episode.task


def test_masked_words_are_the_classes():
    random = np.random.default_rng(0)
    words = [a + b for a in ("ka", "Lo", "mü") for b in "bcdfg"]
    texts = [
        " ".join(random.choice(words, 5, p=long_tail(15, 0) / long_tail(15, 0).sum())) + f", {n}."
        for n in range(300)
    ]
    corpus = episodic.masked_words(
        episodic.load([{"text": t} for t in texts]), tokenizer(), min_sentences=15, max_sentences=60
    )

    holders = {w.lower(): [t for t in texts if w in t] for w in words}
    assert corpus.class_sizes() == {
        w: min(len(own), 60) for w, own in holders.items() if len(own) >= 15
    }
    episodes = stream(corpus, ways=3, shots=2, queries=2, count=2000)
    assert_follows((name for e in episodes for name in e[1]), corpus.classes())
    for _, classes, support, query in episodes[:200]:
        for text, label in support + query:
            original = texts[int(re.search(r"\d+", text)[0])]
            assert (
                text == re.sub(classes[label], "[MASK]", original, flags=re.IGNORECASE) != original
            )
        assert not {t.split(",")[1] for t, _ in support} & {t.split(",")[1] for t, _ in query}


def test_a_protocol_of_ones_own():
    @dataclass(frozen=True)
    class Tenth(protocols.Protocol):
        def needs(self, classes):
            return protocols.Needs(ways=2, shots=1, queries=1)

        def draw_ways(self, classes, dice):
            return protocols.ALL

        def draw_samples(self, sizes, dice):
            return sizes // 10, 99

    _, classes, support, query = stream(load(rows([10, 50])), protocol=Tenth())[0]
    assert Counter(classes[label] for _, label in support) == {"c0": 1, "c1": 5}
    assert len(query) == 54


def test_corpora_mix_by_weight_and_batch_together():
    taught = load(parallel(0)).select(split="train", language="de")
    sources = [
        Episodes(taught, protocol=ShotBudget(queries=1)),
        Episodes(load(rows([9] * 3)), ways=2, shots=(0, 2), queries=3),
    ]
    mix = Mix(sources, [1, 3], count=2000)
    assert_follows((episode.task for episode in mix), {"t/de": 1, "": 3})
    batch = next(iter(Loader(mix, 12)))
    assert list(batch) == [mix[index] for index in range(12)]
    assert batch.support.attention_mask.any(-1).all()
    for episode, targets in zip(batch, batch.query.targets(), strict=True):
        own = mix.source_of(episode.index)[episode.index].query
        assert torch.equal(episode.query.input_ids, own.input_ids)
        torch.testing.assert_close(targets[: len(own), : own.ways], own.targets())
    assert list(map(len, Loader(Mix(sources, count=1), 2, rank=1, world_size=2))) == [0]
    with pytest.raises(EpisodicError, match="different tokenizers"):
        Mix([sources[0], Episodes(episodic.load(rows([3, 3])), ways=2, shots=1, queries=1)])


@pytest.mark.parametrize(
    ("ways", "samples"),
    [(0, (1, 1)), (2, 3), (2, (1.5, 1)), (2, (-1, 1)), (2, (np.ones(7, int), 1))],
)
def test_a_protocol_that_returns_no_counts_is_named(ways, samples):
    class Faulty(protocols.Fixed):
        def draw_ways(self, classes, dice):
            return ways

        def draw_samples(self, sizes, dice):
            return samples

    with pytest.raises(EpisodicError, match=r"Faulty.*: draw_\w+ must return"):
        Episodes(load(rows([3, 3])), protocol=Faulty(ways=2, shots=1, queries=1))[0]


def test_groups_cut_a_count_only_when_the_class_runs_out():
    samples = [{**row, "group": n % 80} for n, row in enumerate(rows([800] * 8))]
    episodes = Episodes(episodic.load(samples), protocol=Flex(), count=100)
    assert {len(episode.query) / len(episode.classes) for episode in episodes} == {110}
