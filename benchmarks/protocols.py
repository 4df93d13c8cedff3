"""The published protocols beside plain NumPy, and scoring beside the usual loops."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
import orjson
import torch
from transformers import AutoModel, AutoTokenizer

import episodic
from benchmarks import peers, synthetic
from benchmarks.timing import (
    at_least,
    at_most,
    print_table,
    rates,
    real_data,
    seconds,
    taking,
    writing,
)
from episodic import protocols
from episodic.corpus.exporting import records_of
from episodic.evaluation import nearest_prototype
from tests import plain_protocols as plain

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def through_loader(corpus, **options):
    return taking(episodic.Loader(episodic.Episodes(corpus, **options), 8).__iter__, 8)


class Plain:
    """Draws as a researcher would by hand, from padded rows in memory."""

    def __init__(self, corpus: episodic.Corpus) -> None:
        records = list(records_of(corpus))
        padded = synthetic.bert()([r["text"] for r in records], padding=True, return_tensors="np")
        self.ids, self.masks = padded["input_ids"], padded["attention_mask"]
        self.groups = np.unique([r["group"] or "" for r in records], return_inverse=True)[1]
        members: dict = {}
        for row, record in enumerate(records):
            members.setdefault((record["split"], record["language"]), {}).setdefault(
                record["label"], []
            ).append(row)
        self.places = [
            [np.array(own[c]) for c in sorted(own)] for _, own in sorted(members.items())
        ]
        self.random = np.random.default_rng(0)

    def finish(self, *sides: list) -> None:
        for side in sides:
            rows, labels = np.concatenate(side), np.arange(len(side)).repeat([*map(len, side)])
            list(map(torch.from_numpy, (self.ids[rows], self.masks[rows], labels)))

    def by_rule(self, rule, count: int) -> None:
        members = self.places[0]
        sizes = np.array([*map(len, members)])
        for _ in range(count):
            classes, shots, queries = rule(sizes, self.random)
            drawn = [
                self.random.choice(members[c], n, False)
                for c, n in zip(classes, shots + queries, strict=True)
            ]
            self.finish(
                *zip(
                    *((own[:k], own[k:]) for own, k in zip(drawn, shots, strict=True)), strict=True
                )
            )

    def leopard(self, count: int) -> None:
        test, train = self.places
        for _ in range(count):
            self.finish([self.random.choice(own, 8, False) for own in train], test)

    def grouped(self, count: int) -> None:
        """5 ways, 5 shots and 15 queries of other groups, in two places if there are several."""
        for _ in range(count):
            source, target = self.random.choice(len(self.places), 2, len(self.places) == 1)
            classes = self.random.choice(len(self.places[0]), 5, False)
            support = [self.random.choice(self.places[source][c], 5, False) for c in classes]
            is_free = np.ones(len(self.groups), bool)
            is_free[self.groups[np.concatenate(support)]] = False
            free = (
                own[is_free[self.groups[own]]] for own in (self.places[target][c] for c in classes)
            )
            self.finish(support, [self.random.choice(own, 15, False) for own in free])


def drawing() -> None:
    load, shape = (
        partial(episodic.load, tokenizer=synthetic.bert_without_types()),
        {"ways": 5, "shots": 5, "queries": 15},
    )
    samples = list(synthetic.samples(100_000, 100))
    tail = 1 / np.arange(1, 101) ** 0.8
    labels = np.random.default_rng(0).choice(100, len(samples), p=tail / tail.sum()).tolist()
    corpus = load({**sample, "label": label} for sample, label in zip(samples, labels, strict=True))
    few = [{**sample, "label": n % 4} for n, sample in enumerate(samples[:11_000])]
    two_splits = load({"train": few[1000:], "test": few[:1000]})
    translated = load(
        {**s, "label": n // 10 % 10, "language": n % 10, "group": n // 10}
        for n, s in enumerate(samples)
    )
    masked = episodic.masked_words(
        corpus.select(label=0), synthetic.bert_without_types(), min_sentences=25
    )

    by_rule = Plain(corpus).by_rule
    open_set = protocols.OpenSet(ways=5, shots=1, queries=3, open_ways=2, open_queries=2)
    cases = {
        "`ShotBudget`": (
            corpus,
            protocols.ShotBudget(queries=3),
            partial(by_rule, plain.shot_budget),
        ),
        "`MetaDataset`": (corpus, protocols.MetaDataset(), partial(by_rule, plain.meta_dataset)),
        "`Flex`": (corpus, protocols.Flex(), partial(by_rule, plain.flex)),
        "`Imbalanced`": (corpus, protocols.Imbalanced(shots=1), partial(by_rule, plain.imbalanced)),
        "`OpenSet`": (corpus, open_set, partial(by_rule, plain.open_set)),
        "`Leopard`": (two_splits, protocols.Leopard(shots=8), Plain(two_splits).leopard),
        "`CrossLingual`, with groups": (
            translated,
            protocols.CrossLingual(**shape),
            Plain(translated).grouped,
        ),
        "Masked words": (masked, protocols.Fixed(**shape), Plain(masked).grouped),
    }
    rows = []
    for name, (source, protocol, peer) in cases.items():
        episodes = episodic.Episodes(source, source.splits[0], protocol=protocol)
        rivals = {"ours": taking(episodic.Loader(episodes, 8).__iter__, 8), "plain": peer}
        rivals["floor"] = writing(episodic.Loader(episodes, 8), 8)
        ours, theirs, floor = rates(rivals).values()
        figures = f"{ours:,.0f}", f"{theirs:,.0f}", at_least(ours / theirs, 3)
        rows.append([name, *figures, f"{floor / theirs:.1f}x"])

    varied = episodic.Episodes(corpus, protocol=protocols.MetaDataset(), count=2000)
    ways, shots, queries = np.mean(
        [(len(e.classes), len(e.support), len(e.query)) for e in varied], 0
    )
    fixed = {"ways": round(ways), "shots": round(shots / ways), "queries": round(queries / ways)}
    both = {
        "varied": through_loader(corpus, protocol=protocols.MetaDataset()),
        "fixed": through_loader(corpus, **fixed),
    }
    ours, theirs = rates(both).values()
    name = f"`MetaDataset` beside our fixed {peers.Shape(**fixed)} (target: within 2x)"
    rows.append([name, f"{ours:,.0f}", f"{theirs:,.0f}", at_most(theirs / ours, 2), ""])
    print_table(
        "Episodes a second through `Loader`",
        ["", "Ours", "Plain NumPy", "Ratio (target: 3x)", "Ratio of the floor"],
        rows,
    )


def scoring(folder: Path, cache: Path) -> None:
    classes, shape = folder / "few_shot/01/labels.test.txt", {"ways": 5, "shots": 5, "queries": 5}

    def embedded() -> episodic.Corpus:
        shutil.rmtree(cache, ignore_errors=True)
        corpus = episodic.load(folder / "full.jsonl", MODEL, cache_dir=cache).split(
            "class", test=classes
        )
        return episodic.embed(corpus, MODEL, device="cpu", cache_dir=cache)

    def ours(corpus: episodic.Corpus, count: int) -> None:
        episodic.evaluate(
            nearest_prototype, episodic.Episodes(corpus, count=count, **shape), batch_size=64
        )

    @torch.no_grad()
    def encoding_each() -> None:
        tokenizer, model = AutoTokenizer.from_pretrained(MODEL), AutoModel.from_pretrained(MODEL)
        samples = list(map(orjson.loads, (folder / "full.jsonl").read_bytes().splitlines()))
        texts = [
            [s["sentence"] for s in samples if s["label"] == c] for c in classes.read_text().split()
        ]
        random = np.random.default_rng(0)
        for _ in range(600):
            drawn = [
                texts[c][n]
                for c in random.choice(len(texts), 5, False)
                for n in random.choice(len(texts[c]), 10, False)
            ]
            inputs = tokenizer(drawn, padding=True, return_tensors="pt")
            summed = (model(**inputs).last_hidden_state * inputs["attention_mask"][..., None]).sum(
                1
            )
            support, query = torch.nn.functional.normalize(summed).view(5, 10, -1).split(5, 1)
            torch.cdist(query.flatten(0, 1), support.mean(1)).argmin(1)

    whole = seconds({"ours": lambda: ours(embedded(), 600), "peer": encoding_each}, rounds=1)
    corpus = embedded()
    [everything] = episodic.Batches(corpus, batch_size=len(corpus))
    peer = peers.easyfsl_scoring(everything.embeddings, everything.labels, peers.Shape(**shape))
    cached = seconds(
        {"ours": partial(ours, corpus, 10_000), "peer": partial(peer, 10_000)}, rounds=3
    )
    rows = [
        [
            name,
            f"{taken['ours']:.2f} s",
            beside,
            f"{taken['peer']:.2f} s",
            at_least(taken["peer"] / taken["ours"], goal),
            f"{goal}x faster",
        ]
        for name, taken, beside, goal in (
            ("10,000 episodes from embeddings", cached, "easyfsl's loop over features", 10),
            ("600 episodes, file to score", whole, "encoding each episode", 5),
        )
    ]
    print_table(
        "Scoring BANKING77, 5w 5s 5q", ["", "Ours", "Beside", "Its time", "Ratio", "Target"], rows
    )


def run(scratch: Path) -> None:
    drawing()
    if data := real_data("protaugment"):
        scoring(Path(data, "BANKING77"), scratch / "scoring")
