"""`export` and `teach`."""

import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModelForSequenceClassification

import episodic
from episodic import Batches, EpisodicError
from tests.helpers import ROOT, load, rows, run, tokenizer, write_jsonl

SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
AWKWARD = [
    "../x",
    "..",
    ".",
    "/etc",
    "a\\b",
    "aug",
    "%",
    "%2F",
    "test",
    ".hid",
    "~$a",
    "__MACOSX",
    "why?",
]
names = st.none() | st.sampled_from(AWKWARD)
texts = st.sampled_from(["a", " b ", "c [SEP] d", "=1+1", "e\nf"])
FIELDS = {"text": texts, "text_pair": st.none() | texts, "label": names, "group": names}


@given(
    st.lists(st.fixed_dictionaries(FIELDS), min_size=1, max_size=6),
    st.fixed_dictionaries({"split": names, "teacher": names, "language": names}),
    st.sampled_from(["tree", "out.jsonl"]),
)
def test_an_export_loads_as_the_same_corpus_and_stays_in_its_folder(samples, task, name):
    corpus = load([{**sample, **task} for sample in samples])
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "a", "b", name)
        episodic.export(corpus, out)
        assert all(path.is_relative_to(out) for path in Path(folder).rglob("*") if path.is_file())
        assert load(out).fingerprint == corpus.fingerprint


@pytest.mark.parametrize("name", ["tree", "out.jsonl"])
def test_an_export_keeps_logits_and_copies(command, tmp_path, name):
    samples = [
        {**r, "teacher_encoding": [n / 3, -1], "augmented": n == 0, "id": max(n, 1)}
        for n, r in enumerate(rows([4, 4]))
    ]
    data = write_jsonl(tmp_path / "in.jsonl", samples)
    command("export", data, "--teacher-classes", "=c1,c0", "--augmented", "--out", tmp_path / name)
    before = load(data, teacher_classes={"": ["c1", "c0"]}, augmented=True)
    after = load(tmp_path / name, augmented=True)
    for old, new in zip(
        *(episodic.Episodes(c, ways=2, shots=2, queries=1, count=9) for c in (before, after)),
        strict=True,
    ):
        assert before.texts(old.support.sample_ids) == after.texts(new.support.sample_ids)
        assert torch.equal(old.support.teacher_logits, new.support.teacher_logits)
    assert "exists already" in command("export", data, "--out", tmp_path / name, status=1)


def reviews():
    moods = {"positive": ["great", "lovely", "superb"], "negative": ["awful", "dull", "a mess"]}
    return [
        {"text": f"The {thing} was {'really ' * n}{word}.", "label": label, "split": split}
        for split, things in (("train", ["film", "food"]), ("val", ["hotel", "book"]))
        for label, words in moods.items()
        for thing in things
        for n, word in enumerate(words)
    ]


def test_a_real_teachers_logits_reach_the_distillation_example(command, tmp_path, tiny_model):
    samples = reviews()
    unlabelled = [{**row, "label": None} if n % 2 else row for n, row in enumerate(samples)]
    data, out = write_jsonl(tmp_path / "in.jsonl", unlabelled), tmp_path / "taught"
    command(
        "teach", data, "--model", SENTIMENT, "--out", out, "--batch-tokens", 40, "--teacher", "sst"
    )

    corpus, label_of = load(out), {row["text"]: row["label"] for row in samples}
    model = AutoModelForSequenceClassification.from_pretrained(SENTIMENT)
    assert (corpus.tasks(), corpus.classes(), len(corpus)) == (
        ["sst"],
        ["negative", "positive"],
        24,
    )
    for split in corpus.splits:
        [batch] = Batches(corpus, split, batch_size=99)
        texts = corpus.texts(batch.sample_ids)
        direct = [model(**tokenizer(SENTIMENT)(text, return_tensors="pt")).logits for text in texts]
        torch.testing.assert_close(batch.teacher_logits, torch.cat(direct), atol=1e-4, rtol=0)
        assert [corpus.classes()[n] for n in batch.labels] == [label_of[text] for text in texts]

    options = "--ways", 2, "--gold-share", 0, "--steps", 3, "--score-episodes", 5
    assert "After:" in run(ROOT / "examples/protomaml.py", out, "--model", tiny_model, *options)


@pytest.fixture(scope="module")
def classifier(tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("classifier")
    model = AutoModelForSequenceClassification.from_pretrained(
        tiny_model, id2label={0: "z", 1: "a"}
    )
    model.save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return folder


def test_teaching_resumes_after_a_kill(classifier, tmp_path):
    data = write_jsonl(tmp_path / "in.jsonl", [{"text": row["text"]} for row in rows([3000])])
    arguments = ["-m", "episodic.cli", "teach", data, "--model", classifier, "--batch-tokens", 20]
    with subprocess.Popen(
        list(map(str, [sys.executable, *arguments, "--out", tmp_path / "a.jsonl"]))
    ) as job:
        while not any(path.stat().st_size > 800 for path in tmp_path.glob(".*.logits")):
            assert job.poll() is None
            time.sleep(0.005)
        job.kill()
    [partial] = tmp_path.glob(".*.logits")
    assert not (tmp_path / "a.jsonl").exists()
    # A mark shows that the saved work is used, and the odd byte is a write cut short.
    partial.write_bytes(torch.tensor([77.0]).numpy().tobytes() + partial.read_bytes()[4:] + b"x")

    for name in ("a.jsonl", "b.jsonl"):
        episodic.teach(load(data), classifier, tmp_path / name, batch_tokens=20)
    resumed, whole = ((tmp_path / name).read_text().splitlines() for name in ("a.jsonl", "b.jsonl"))
    differing = [json.loads(a) for a, b in zip(resumed, whole, strict=True) if a != b]
    assert [sample["teacher_encoding"]["z"] for sample in differing] == [77]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.jsonl", "b.jsonl", "in.jsonl"]


def test_labels_are_matched_to_the_models_classes(classifier, tmp_path):
    def taught(name, labels, **options):
        corpus = load([{"text": "hi", "label": label} for label in labels])
        episodic.teach(corpus, classifier, tmp_path / name, **options)
        return json.loads((tmp_path / name).read_text().splitlines()[0])["teacher_encoding"]

    by_name = taught("a.jsonl", ["A", "Z"])
    assert taught("b.jsonl", [1, 0]) == {"0": by_name["Z"], "1": by_name["A"]}
    assert taught("c.jsonl", ["x", "y"], classes=["y", "x"]) == {
        "y": by_name["Z"],
        "x": by_name["A"],
    }
    with pytest.raises(EpisodicError, match=re.escape("the model's classes are 'z', 'a'")):
        taught("d.jsonl", ["x", "y"])


def test_models_that_cannot_teach_this_corpus_are_refused(classifier, tiny_model, tmp_path):
    with pytest.raises(EpisodicError, match="no trained head"):
        episodic.teach(load([{"text": "a"}]), tiny_model, tmp_path / "a.jsonl")
    with pytest.raises(EpisodicError, match="vocabulary"):
        episodic.teach(load([{"text": "a"}]), SENTIMENT, tmp_path / "a.jsonl")


def test_an_export_still_shows_which_samples_share_an_id(tmp_path):
    corpus = episodic.load(
        [
            {"text": text, "label": "a", "id": number}
            for text, number in zip("xyz", [7, 7, 8], strict=True)
        ]
    )
    episodic.export(corpus, tmp_path / "out.jsonl")
    assert "repeated-ids" in [
        f.check for f in episodic.check(episodic.load(tmp_path / "out.jsonl")).findings
    ]
