"""Texts load from line formats, from files of any ending and from JSON keyed by class."""

import gzip
import json
import os
import random
from contextlib import suppress

import pytest

import episodic
from episodic import DataError
from tests.damage import mutated
from tests.sound_files import clip, write_sound
from tests.table_files import delimited, read, saved, workbook

ROUNDS = int(os.environ.get("EPISODIC_FUZZ_ROUNDS", 300))
PAIRS = [["where is it, then", "card"], ['"when" do you open', "branch"], ["lost it", "card"]]
LABELLED = "".join(f"__label__{label} {text}\n" for text, label in PAIRS)
BY_CLASS = {"card": ["where is it", "lost it"], "branch": ["when do you open"]}
OF_CLASSES = [[text, label] for label, texts in BY_CLASS.items() for text in texts]


@pytest.mark.parametrize("name", ["a.train", "a", "a.txt", "a.csv", "a.tsv", "a.ft.gz", "a.txt.gz"])
def test_labelled_lines_under_any_ending(tmp_path, name):
    content = gzip.compress(LABELLED.encode()) if name.endswith(".gz") else LABELLED
    assert read(saved(tmp_path / name, content)) == PAIRS


def test_a_label_may_end_its_line(tmp_path):
    content = "".join(f"{text}\t__label__{label}\r\n\r\n" for text, label in PAIRS)
    assert read(saved(tmp_path / "a.valid", content)) == PAIRS


@pytest.mark.parametrize(
    ("line", "cause"), [("__label__a __label__b hi", "2 labels"), ("hi", "no label")]
)
def test_a_line_has_one_label(tmp_path, line, cause):
    with pytest.raises(DataError, match=f"4: it has {cause}"):
        read(saved(tmp_path / "a.train", LABELLED + line))


@pytest.mark.parametrize("name", ["a.t2.train", "a.txt", "a.dat", "a", "labels.txt"])
@pytest.mark.parametrize("separator", ",\t;|")
def test_a_table_of_any_ending_passed_by_name(tmp_path, name, separator):
    path = saved(tmp_path / name, delimited([["text", "label"], *PAIRS], delimiter=separator))
    assert read(path) == PAIRS
    path = saved(tmp_path / "bare" / name, delimited(PAIRS, delimiter=separator))
    with pytest.raises(DataError, match=r'columns={"text": 0, "label": 1}'):
        read(path)
    assert read({"train": path}, columns={"text": 0, "label": 1}) == PAIRS


def test_json_lines_of_any_ending(tmp_path):
    content = "\n".join(json.dumps({"text": text, "label": label}) for text, label in PAIRS)
    assert read(saved(tmp_path / "a.jl", content)) == PAIRS


def test_a_binary_file_of_unknown_ending_is_refused(tmp_path):
    with pytest.raises(DataError, match="ending is not one that is read"):
        read(saved(tmp_path / "a.pkl", b"\x80\x04\0\0,\0"))


def test_the_advice_for_lines_without_a_separator_works(tmp_path):
    lines = ["LOC:city Where is it ?\n", "HUM:ind Who, then ?\n"]
    path = saved(tmp_path / "train.txt", "".join(lines))
    for data in (tmp_path, path):
        with pytest.raises(DataError, match=r'put a tab.*columns={"label": 0, "text": 1}'):
            read(data)
    saved(path, "".join(line.replace(" ", "\t", 1) for line in lines))
    expected = [["Where is it ?", "LOC:city"], ["Who, then ?", "HUM:ind"]]
    assert read(path, columns={"label": 0, "text": 1}) == expected


def write_seq(folder, pairs):
    saved(folder / "seq.in", "".join(f"{text}\n" for text, _ in pairs))
    saved(folder / "seq.out", "O O\n" * len(pairs))
    return saved(folder / "label", "\r\n".join(label for _, label in pairs))


def test_seq_in_beside_label(tmp_path):
    write_seq(tmp_path / "train", PAIRS)
    write_seq(tmp_path / "valid", PAIRS[:1])
    saved(tmp_path / "intent_label.txt", "card\nbranch\n")
    corpus = episodic.load(tmp_path)
    assert (corpus.splits, corpus.classes("val")) == (["train", "val"], ["card"])
    assert read(tmp_path) == PAIRS + PAIRS[:1]
    assert read(tmp_path / "train") == read(tmp_path / "train/seq.in") == PAIRS
    assert "seq.out" in str(corpus.reading)
    assert "train/label" not in str(corpus.reading)


def test_changed_or_missing_labels_of_seq_in_are_noticed(tmp_path):
    labels = write_seq(tmp_path, PAIRS)
    assert read(tmp_path) == PAIRS
    saved(labels, "a\nb\nc\n\n")
    assert [label for _, label in read(tmp_path)] == ["a", "b", "c"]
    saved(labels, "a\nb\n")
    with pytest.raises(DataError, match="3 lines, and 'label' beside it has 2"):
        read(tmp_path)
    labels.unlink()
    with pytest.raises(DataError, match="beside a file 'label'"):
        read(tmp_path)


@pytest.mark.parametrize("form", [str, str.split, lambda text: {"tokens": text.split()}])
def test_json_keyed_by_class(tmp_path, form):
    classes = {label: list(map(form, texts)) for label, texts in BY_CLASS.items()}
    assert read(saved(tmp_path / "a.json", json.dumps(classes))) == OF_CLASSES
    path = saved(tmp_path / "b.json", json.dumps({"train": classes, "dev": classes}))
    assert (episodic.load(path).splits, read(path)) == (["train", "val"], OF_CLASSES * 2)


def test_a_class_may_be_named_like_a_field_or_a_split(tmp_path):
    names = ["text", "train", "call", "alarm", "timer"]
    path = saved(tmp_path / "a.json", json.dumps({name: [f"a {name}"] for name in names}))
    assert read(path) == [[f"a {name}", name] for name in names]


@pytest.mark.parametrize(
    "document",
    [
        {"text": ["a b", "c d"], "label": ["x", "y"]},
        {"body": ["a b", "c d", "e f"], "topic": ["x", "y", "x"]},
        {"en": ["a b"], "de": ["c d"]},
        {"train": ["card"], "test": ["branch"]},
        {"bank": [{"text": "a", "label": "x"}], "home": [{"text": "b", "label": "y"}]},
    ],
)
def test_columns_languages_and_splits_are_no_classes(tmp_path, document):
    with pytest.raises(DataError):
        read(saved(tmp_path / "a.json", json.dumps(document)))


def test_a_formula_on_another_sheet_spoils_no_row(tmp_path):
    book = workbook(
        Sums=[["n"], ["=1+1", "=2"], *[[]] * 5, ["=3"]], Data=[["text", "label"], *PAIRS]
    )
    path = saved(tmp_path / "a.xlsx", book)
    assert read(path) == read(path, sheet="Data") == PAIRS


@pytest.mark.parametrize("name", ["train.corpus.gz", "train.corpus"])
def test_a_bliss_corpus_of_any_ending(tmp_path, name):
    write_sound(tmp_path / "a.wav", clip(8000))
    content = (
        b'<?xml version="1.0"?>\n<corpus name="c"><recording name="r" audio="a.wav">'
        b'<segment start="0" end="0.2"><orth>a cat</orth></segment></recording></corpus>'
    )
    path = saved(tmp_path / name, gzip.compress(content) if name.endswith(".gz") else content)
    assert episodic.load(path).texts([0]) == ["a cat"]


DAMAGED = {
    "a.train": (LABELLED.encode(), {}),
    "a.txt": (delimited(PAIRS, delimiter="\t"), {}),
    "a.dat": (delimited(PAIRS, delimiter="\t"), {"text": 0, "label": 1}),
    "a.corpus.gz": (gzip.compress(LABELLED.encode()), {}),
    "a.json": (json.dumps({"train": BY_CLASS}).encode(), {}),
    "a.tsv": (b"tokens\tlabel\tlogits\n['a', \"b's\"]\t[x]\t[ 1. -2.]\n['\\xe9']\ty\t[0 1]\n", {}),
    "seq.in": (b"a b\nc d\n", {}),
    "label": (b"x\ny\n", {}),
}


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("name", DAMAGED)
def test_damaged_files_give_samples_or_a_data_error(tmp_path, name):
    write_seq(tmp_path, PAIRS[:2])
    (content, columns), dice = DAMAGED[name], random.Random(name)
    for _ in range(ROUNDS // 5):
        path = saved(tmp_path / name, mutated(content, dice))
        with suppress(DataError):
            data = tmp_path if name == "label" else path
            assert len(episodic.load(data, columns=columns, on_error="skip")) > 0
