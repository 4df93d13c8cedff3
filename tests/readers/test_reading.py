"""Trees, JSON Lines and dicts, good and bad."""

import re
import tracemalloc

import numpy as np
import pytest

import episodic
from episodic import DataError, EpisodicError
from tests.helpers import ROOT, load, rows, write_json, write_jsonl, write_tree


def test_the_native_layout(tmp_path):
    sample = {"source_sentence": "dummy", "source": "chat", "teacher_name": "other"}
    places = ["Train/a_b/c/10", "Train/a_b/c/2", "DEV/a/b_c/x%2Fy", "test/a/zh_CN/100%"]
    for place, text in zip(places, ["42", "nan", "null", "ok"], strict=True):
        write_json(tmp_path / place / "0.JSON", {**sample, "target_sentence": text})
    for clutter in (".hidden/a.json", "__MACOSX/a.json", "test/a/zh_CN/100%/._0.json", "README.md"):
        write_json(tmp_path / clutter, "clutter")

    corpus = load(tmp_path)
    assert corpus.splits == ["train", "val", "test"]
    assert corpus.tasks() == ["a/b_c", "a/zh_CN", "a_b/c"]
    assert [corpus.classes(split) for split in corpus.splits] == [["2", "10"], ["x/y"], ["100%"]]
    assert corpus.texts(range(4)) == ["null", "42", "nan", "ok"]


@pytest.mark.parametrize(
    ("place", "layout", "expected"),
    [
        ("pos/1.json", None, ("all", "")),
        ("valid/pos/1.json", None, ("val", "")),
        ("de/pos/1.json", "{language}/{label}", ("all", "de")),
        ("dev/t/de/pos/1.json", "{language}/{label}/*.json", ("val", "de")),
        ("more/test/pos_de_7.json", "{split}/{label}_{language}_{take}.json", ("test", "de")),
    ],
)
def test_other_layouts(tmp_path, place, layout, expected):
    write_json(tmp_path / place, {"text": "hello"})
    corpus = load(tmp_path, layout=layout)
    assert (*corpus.splits, *corpus.tasks(), *corpus.classes()) == (*expected, "pos")


def test_folders_that_could_mean_two_things_are_not_guessed(tmp_path):
    write_json(tmp_path / "de/pos/1.json", {"text": "hello"})
    with pytest.raises(DataError, match="layout="):
        load(tmp_path)


def test_linked_folders_are_followed_but_not_in_circles(tmp_path):
    write_json(tmp_path / "elsewhere/1.json", {"text": "far"})
    write_json(tmp_path / "data/near/1.json", {"text": "near"})
    (tmp_path / "data/far").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "data/near/loop").symlink_to(tmp_path / "data")
    assert load(tmp_path / "data").class_sizes() == {"far": 1, "near": 1}


BAD_FILES = {
    b'{"target_sentence": ': "not valid JSON",
    b"": "it is empty",
    b'{"target_sentence": "  "}': "its text is empty",
    b'{"target_sentence": 42}': "put it in quotes",
    b'{"target_sentence": null}': "its text is missing",
    b'{"body": "a"}': "no text among the columns 'body'",
    b'{"target_sentence": "a [SEP] b [SEP] c"}': r"\[SEP\] must stand once",
    b'{"target_sentence": "a", "teacher_encoding": [NaN]}': "NaN",
    b'"a"': "must be an object",
    b'{"target_sentence": "\xe9"}': "encoding=",
    b"[" * 100_000: "not valid JSON",
}


def test_every_bad_file_is_named_with_its_cause(tmp_path):
    write_tree(tmp_path, rows([3], teacher="t", language="en"))
    for number, content in enumerate(BAD_FILES):
        (tmp_path / f"t/en/c0/bad{number}.json").write_bytes(content)
    write_json(tmp_path / "t/stray.json", {"text": "a"})
    (tmp_path / "t/en/c0/link.json").symlink_to("gone")
    reasons = {f"bad{n}": reason for n, reason in enumerate(BAD_FILES.values())}
    reasons |= {"stray": "1 folder deep", "link": "does not exist"}

    with pytest.raises(DataError, match='on_error="skip"') as raised:
        load(tmp_path)
    for name, reason in reasons.items():
        assert re.search(rf"{name}\.json.*{reason}", str(raised.value))
    for _ in ("built", "reopened"):
        with pytest.warns(UserWarning, match=f"Left out {len(reasons)} bad samples"):
            corpus = load(tmp_path, on_error="skip")
        assert (len(corpus), len(corpus.rejected)) == (3, len(reasons))


def test_the_error_lists_twenty_files_and_counts_the_rest(tmp_path):
    write_tree(tmp_path, [{"text": "", "label": "x"}] * 2500)
    with pytest.raises(DataError, match=r"(?s)in 2,500 files.*and 2,480 more") as raised:
        load(tmp_path)
    assert str(raised.value).count(".json") == 20


def test_json_lines_as_they_are_saved(tmp_path):
    path = tmp_path / "a.jsonl"
    lines = [
        '\ufeff{"Sentence": " a\u2028b ", "Intent ": 1.0}',
        "",
        '{"text": "c", "label": " 1"}',
        " ",
    ]
    path.write_bytes("\r\n".join(lines).encode())
    corpus = load(path)
    assert (corpus.texts([0, 1]), corpus.class_sizes()) == ([" a\u2028b ", "c"], {"1": 2})


def test_a_large_file_keeps_its_order_and_line_numbers(tmp_path):
    samples = rows([15_000, 15_000])
    path = write_jsonl(tmp_path / "a.jsonl", samples)
    assert load(path).texts(range(30_000)) == [sample["text"] for sample in samples]
    samples[20_000]["text"] = samples[25_000]["text"] = ""
    with pytest.raises(DataError, match=r"line 20001: its text is empty \(and 1 more sample\)"):
        load(write_jsonl(path, samples))


def test_dicts_may_come_from_a_generator_and_hold_arrays():
    samples = (
        {"q": f"t{n}", "y": np.int64(n % 2), "teacher_encoding": np.arange(2.0)} for n in range(4)
    )
    corpus = load({"dev": samples}, columns={"text": "q", "label": "y"})
    assert corpus.class_sizes("val") == {"0": 2, "1": 2}


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([], {}, "holds no samples"),
        ("no/such/path", {}, "Cannot read .*No such file"),
        ([{"text": "a", "sentence": "b"}], {}, "any of the columns 'text', 'sentence'"),
        ([{"text": "a", "topic": "b"}], {}, "no label among the columns 'text', 'topic'"),
        ([{"text": "a", "label": ["x", "y"]}], {}, "label must be one text or number"),
        ([{"text": "a", "label": "Pos"}, {"text": "b", "label": "pos"}], {}, "only by letter case"),
        (
            [{"text": "a", "teacher": "x"}, {"text": "b", "language": "x"}],
            {},
            "both be the task 'x'",
        ),
        ([{"text": "a"}], {"columns": {"sentence": "text"}}, "no field 'sentence'"),
        ([{"text": "a"}], {"columns": {"text": "q"}}, "no column 'q'"),
        ([{"text": object()}], {}, "row 1: its text is an object"),
        ([{"text": "\ud800"}], {}, "Sample 1"),
        ([{"text": "a"}], {"max_length": 2}, "max_length must be at least 3"),
        ([{"text": "a"}], {"on_error": "ignore"}, "on_error must be one of"),
        ([{"text": "a"}], {"columns": ["text"]}, "columns= maps"),
        ({"text": ["a"], "label": ["x"]}, {}, "look like columns"),
        ({"train": [{"text": "a", "split": "test"}]}, {}, "in split 'test' but was passed as"),
        (ROOT / "docs", {"layout": "{lable}/*"}, "Did you mean 'label'"),
        (ROOT / "docs", {"layout": "{label.json"}, "brace"),
        (42, {}, "Cannot load a"),
    ],
)
def test_mistakes_get_their_own_message(data, options, message):
    with pytest.raises(EpisodicError, match=message):
        load(data, **options)


def test_a_class_may_be_named_like_a_split(tmp_path):
    for name in ("bus", "train"):
        write_json(tmp_path / name / "1.json", {"text": name})
    for layout in (None, "{label}/*"):
        corpus = load(tmp_path, layout=layout)
        assert (corpus.splits, corpus.classes()) == (["all"], ["bus", "train"])


def test_a_column_named_by_the_user_outranks_the_folder(tmp_path):
    write_json(tmp_path / "shard0/1.json", {"text": "a", "label": "x"})
    assert load(tmp_path, columns={"label": "label"}).classes() == ["x"]


def test_a_tree_with_splits_cannot_be_passed_as_one(tmp_path):
    write_tree(tmp_path, rows([1], split="train") + rows([1], split="test"))
    with pytest.raises(DataError, match="in split 'test' but was passed as 'train'"):
        load({"train": tmp_path})


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["part-0", "part-1"], {"all": [""]}),
        (["de", "zh_CN"], {"all": ["de", "zh_CN"]}),
        (["data/intents_train", "data/test-00000"], {"train": [""], "test": [""]}),
        (["deu_Latn/dev", "fra_Latn/Train"], {"train": ["fra_Latn"], "val": ["deu_Latn"]}),
        (["train/a/de", "train/b/de"], {"train": ["a/de", "b/de"]}),
        (["en_train", "de_train"], {"train": ["de", "en"]}),
        (["book_train", "book_taxi"], "not named after exactly one"),
        (["shard0/part", "shard1/part"], "could be a language"),
        (["pos", "neg"], "could be a language, a class"),
    ],
)
def test_the_paths_of_tables_give_split_and_language(tmp_path, files, expected):
    paths = [write_jsonl(tmp_path / f"{name}.jsonl", rows([2])) for name in files]
    if isinstance(expected, str):
        with pytest.raises(DataError, match=expected):
            load(tmp_path)
        assert len(load(tmp_path, layout="*")) == len(load(paths)) == 4
    else:
        corpus = load(tmp_path)
        assert {split: corpus.tasks(split) for split in corpus.splits} == expected


def test_bad_rows_are_counted_and_not_kept(tmp_path):
    def peak_of(count):
        path = tmp_path / f"{count}.csv"
        path.write_text("text,label\n" + '"an unclosed quote,a\n"x" y,b\n' * count)
        tracemalloc.start()
        try:
            with pytest.raises(
                DataError, match=f"(?s)Found {count:,} problems.*{count - 20:,} more"
            ):
                episodic.load(path, workers=1)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak_of(120_000) < 1.5 * peak_of(40_000)


def test_too_many_bad_rows_cannot_be_skipped(monkeypatch):
    monkeypatch.setattr("episodic.store.problems.MOST_SKIPPED", 3)
    with pytest.raises(DataError, match="At most 3 can be skipped"):
        episodic.load([{"text": "fine"}, *[{"text": ""}] * 4], on_error="skip")
