"""Well-known collections of texts load in the shape in which they are published."""

import csv
import json

import pytest

import episodic


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def samples(corpus):
    return {
        (split, label, text)
        for split in corpus.splits
        for ids in [list(corpus.sample_ids(split))]
        for label, text in zip(corpus.values("label", ids), corpus.texts(ids), strict=True)
    }


def documents(path):
    rows = {
        (split, label, f"A {split} text on {label}, number {n}")
        for split in ("train", "test")
        for label in ("alt.atheism", "sci.med")
        for n in range(3)
    }
    return rows, {path.format(split, label, text[-1]): text for split, label, text in rows}


def test_quotes_that_would_swallow_whole_rows_are_text(tmp_path):
    texts = ["plain", '"opened', "between", 'closed"', "last"]
    lines = "".join(f"{n}\t{text}\tx\n" for n, text in enumerate(texts))
    write(tmp_path, {"data/a.tsv": f"index\ttext\tlabel\n{lines}"})
    assert samples(episodic.load(tmp_path / "data/a.tsv")) == {("all", "x", t) for t in texts}


def test_a_quoted_tsv_keeps_its_tabs_and_line_breaks(tmp_path):
    texts = ["two\nlines", "a\ttab", 'a "quote"', "both\there\nand there"]
    with open(tmp_path / "a.tsv", "w", newline="") as file:
        csv.writer(file, delimiter="\t").writerows([("text", "label"), *((t, "x") for t in texts)])
    assert samples(episodic.load(tmp_path / "a.tsv")) == {("all", "x", t) for t in texts}


@pytest.mark.parametrize("layout", [None, "{label}/*"])
def test_documents_without_an_ending_keep_their_classes_and_splits(tmp_path, layout):
    rows, files = documents("20news-bydate-{}/{}/500{}")
    root = write(tmp_path / "news", files | {"README": "Notes", "sources.txt": "Usenet"})
    corpus = episodic.load(root, layout=layout)
    assert samples(corpus) == rows
    assert corpus.reading.unused_files == ["README", "sources.txt"]
    assert len(episodic.load(root / "20news-bydate-train", layout=layout)) == 6


def test_binary_files_without_an_ending_are_no_documents(tmp_path):
    with pytest.raises(episodic.DataError, match="has no ending"):
        episodic.load(write(tmp_path / "data", {"a/1": "\0\1", "b/2": "\0\2"}))


@pytest.mark.parametrize("layout", [None, "{split}/{label}/*.txt", "{label}/*"])
def test_text_files_above_the_documents_are_listed_as_unused(tmp_path, layout):
    rows, files = documents("{}/{}/{}_7.txt")
    notes = ["imdbEr.txt", "test/urls_pos.txt", "train/urls_neg.txt", "train/urls_pos.txt"]
    root = write(tmp_path / "imdb", files | dict.fromkeys(notes, "http://a\nhttp://a\n"))
    corpus = episodic.load(root, layout=layout)
    assert samples(corpus) == rows
    assert sorted(corpus.reading.unused_files) == notes


def test_the_txt_twin_of_a_table_is_listed_as_unused(tmp_path):
    files = {"README.txt": "Notes"}
    for split in ("train", "test"):
        files[f"snli_1.0_{split}.jsonl"] = json.dumps({"text": split, "label": "x"})
        files[f"snli_1.0_{split}.txt"] = f"label\ttext\nx\t{split}\n"
    corpus = episodic.load(write(tmp_path / "snli", files))
    assert samples(corpus) == {("train", "x", "train"), ("test", "x", "test")}
    assert corpus.reading.unused_files == sorted(name for name in files if name.endswith(".txt"))


@pytest.fixture
def cola(tmp_path):
    files = {
        f"{split}.tsv": "".join(f"gj04\t{n % 2}\t\tThe {split} text is {n}.\n" for n in range(4))
        for split in ("train", "dev")
    }
    return write(tmp_path / "cola", files | {"test.tsv": "index\tsentence\n0\tOne.\n1\tTwo.\n"})


def test_positions_that_miss_one_table_lead_to_calls_that_work(cola):
    columns = {"label": 1, "text": 3}
    with pytest.raises(episodic.DataError, match=r'test\.tsv.*load\(\["train.tsv", "dev.tsv"\], '):
        episodic.load(cola, columns=columns)
    corpus = episodic.load([cola / "train.tsv", cola / "dev.tsv"], columns=columns)
    assert [len(corpus.sample_ids(split)) for split in ("train", "val")] == [4, 4]
    assert episodic.load(cola / "test.tsv").texts([0, 1]) == ["One.", "Two."]


def test_the_warning_names_a_table_that_was_left_out(cola):
    with pytest.warns(UserWarning, match=r"1 file of samples \(.*test\.tsv'\); see"):
        episodic.load(cola, columns={"label": 1, "text": 3}, on_error="skip")


def test_the_advice_on_encodings_ends_in_one_that_reads_any_byte(tmp_path):
    root = write(tmp_path / "news", {"a/1": "", "b/2": "plain"})
    (root / "a/1").write_bytes(b"caf\xe9 \x81")
    with pytest.raises(episodic.DataError, match='encoding="latin-1"'):
        episodic.load(root, encoding="cp1252")
    assert episodic.load(root, encoding="latin-1").texts([0]) == ["caf\xe9 \x81"]
