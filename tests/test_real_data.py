"""Public data sets, from disk to episodes."""

import csv
import json
import random

import pandas as pd
import pytest
import torch

import episodic
from tests.helpers import content, stream, tokenizer, write_jsonl, write_tree

MULTILINGUAL = "google-bert/bert-base-multilingual-cased"


def test_sib200_as_a_tree_and_as_shuffled_json_lines(real_data, tmp_path):
    samples = []
    for path in sorted(real_data.glob("sib200/*/*.tsv")):
        place = {"split": path.stem, "teacher": "gold", "language": path.parent.name}
        with path.open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file, delimiter="\t"):
                samples.append({**place, "text": row["text"], "label": row["category"]})
    own = tokenizer(MULTILINGUAL)
    tree = episodic.load(write_tree(tmp_path / "tree", samples), own)
    random.Random(0).shuffle(samples)
    lines = episodic.load(write_jsonl(tmp_path / "shuffled.jsonl", samples), own)

    assert [len(tree.select(split=split)) for split in tree.splits] == [7010, 990, 2040]
    assert len(tree.tasks("val")) == 10
    assert "science/technology" in tree.classes("train", "gold/zho_Hans")
    for split in tree.splits:
        shape = {"ways": 5, "shots": 5, "queries": 3, "count": 200}
        assert stream(tree, split, **shape) == stream(lines, split, **shape)
    for episode in episodic.Episodes(tree, "train", ways=5, shots=5, queries=15, count=20):
        texts = tree.texts(episode.query.sample_ids)
        expected = own(texts, padding=True, truncation=True, max_length=128, return_tensors="pt")
        assert all(torch.equal(episode.query.inputs[name], expected[name]) for name in expected)


@pytest.mark.parametrize(
    ("name", "size", "classes"),
    [("BANKING77", 13_083, 77), ("HWU64", 11_036, 64), ("OOS", 22_500, 150)],
)
def test_protaugment(real_data, tmp_path, name, size, classes):
    folder = real_data / "protaugment" / name
    corpus = episodic.load(folder / "full.jsonl", tokenizer(MULTILINGUAL))
    assert (len(corpus), len(corpus.classes())) == (size, classes)

    published = [json.loads(line) for line in (folder / "full.jsonl").read_bytes().splitlines()]
    labelled = {(row["sentence"], row["label"]) for row in published}
    names = {
        part: (folder / f"few_shot/01/labels.{file}.txt").read_text().split()
        for part, file in (("train", "train"), ("val", "valid"), ("test", "test"))
    }
    corpus = corpus.split(by="class", **names)
    for episode in episodic.Episodes(corpus, "test", ways=5, shots=5, queries=5, count=200):
        _, drawn, support, query = content(corpus, episode)
        assert set(drawn) <= set(names["test"])
        assert len({text for text, _ in support + query}) == 50
        assert {(text, drawn[label]) for text, label in support + query} <= labelled


@pytest.mark.parametrize(
    ("path", "sizes", "tasks", "classes"),
    [
        ("banking77", {"train": 10_003, "test": 3080}, 1, 77),
        ("sib200", {"train": 7010, "val": 990, "test": 2040}, 10, 7),
        ("americasnli", {"val": 3 * 743}, 3, 3),
        ("protaugment/BANKING77", {"all": 13_083}, 1, 77),
        ("protaugment/HWU64", {"all": 11_036}, 1, 64),
        ("protaugment/OOS", {"all": 22_500}, 1, 150),
        (
            "clinc150",
            {"train": 15_000, "val": 3000, "test": 4500}
            | {"oos_train": 100, "oos_val": 100, "oos_test": 1000},
            1,
            151,
        ),
    ],
)
def test_sets_load_as_published(real_data, path, sizes, tasks, classes):
    corpus = episodic.load(real_data / path)
    assert {split: len(corpus.sample_ids(split)) for split in corpus.splits} == sizes
    assert [len(corpus.classes(task=task)) for task in corpus.tasks()] == [classes] * tasks


@pytest.mark.parametrize(
    ("path", "columns"),
    [("banking77", "text"), ("sib200", "text"), ("americasnli", "premise hypothesis")],
)
def test_texts_are_those_that_pandas_reads(real_data, path, columns):
    files, corpus = sorted((real_data / path).rglob("*.?sv")), episodic.load(real_data / path)
    frame = pd.concat(pd.read_csv(f, sep="," if f.suffix == ".csv" else "\t") for f in files)
    expected = [
        row if len(row) > 1 else row[0] for row in frame[columns.split()].itertuples(False, None)
    ]
    assert corpus.texts(range(len(corpus))) == expected


def test_check_finds_the_known_quirks(real_data):
    def found(path, **options):
        return {
            f.check: f.count
            for f in episodic.check(episodic.load(real_data / path, **options)).findings
        }

    assert found("clinc150")["texts-in-two-classes"] == 4
    assert found("sib200").keys() == {"classes-in-two-splits"}
    assert found("americasnli")["texts-in-two-classes"] == 1
    assert found("americasnli")["repeated-premises"] > 700


def test_no_sentence_of_sib200_meets_its_translation(real_data):
    sentence_of = {}
    for path in real_data.glob("sib200/*/*.tsv"):
        with path.open(encoding="utf-8", newline="") as file:
            sentence_of |= {r["text"]: r["index_id"] for r in csv.DictReader(file, delimiter="\t")}
    corpus = episodic.load(real_data / "sib200")

    def sentences(sample_ids):
        return {sentence_of[text] for text in corpus.texts(sample_ids)}

    across = episodic.protocols.CrossLingual(ways=7, shots=10, queries=10)
    for episode in episodic.Episodes(corpus, "train", protocol=across, count=1000):
        assert not sentences(episode.support.sample_ids) & sentences(episode.query.sample_ids)
    divided = corpus.split("sample", train=0.8, test=0.2, merge=True)
    train, test = (sentences(divided.sample_ids(split)) for split in divided.splits)
    assert (len(train & test), round(len(test) / 1004, 2)) == (0, 0.2)


def test_check_finds_the_test_rows_of_banking77_that_bert_has_seen(real_data):
    bert = tokenizer("google-bert/bert-base-uncased")
    corpus = episodic.load(real_data / "banking77", bert)
    train, test = (
        {*map(tuple, bert(corpus.texts(corpus.sample_ids(split))).input_ids)}
        for split in ("train", "test")
    )
    found = {finding.check: finding.count for finding in episodic.check(corpus).findings}
    assert found["same-input-in-two-splits"] == len(train & test) == 10
