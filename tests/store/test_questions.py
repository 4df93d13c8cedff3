"""`load` asks where what it would leave unused could matter, and its advice works."""

import ast
import re

import pandas as pd
import pytest

import episodic
from episodic import DataError
from tests.helpers import load, rows, tokenizer, write_json, write_jsonl
from tests.sample_tables import KINDS, data_of

FORMS = ("dicts", "csv", "jsonl", "parquet", "xlsx")


def saved(samples, form, folder):
    if form == "dicts":
        return samples
    path, frame = folder / f"samples.{form}", pd.DataFrame(samples)
    if form == "jsonl":
        return write_jsonl(path, samples)
    {"csv": frame.to_csv, "parquet": frame.to_parquet, "xlsx": frame.to_excel}[form](
        path, index=False
    )
    return path


def advice(data, **options):
    """Return each argument that the refusal of `data` suggests."""
    with pytest.raises(DataError) as refusal:
        episodic.load(data, **options)
    found = re.findall(r"(columns|unlabelled)=(\{.*?\}|\[.*?\])", str(refusal.value))
    return [{name: ast.literal_eval(value)} for name, value in found]


@pytest.mark.parametrize("form", FORMS)
def test_a_question_beside_a_sentence_is_a_pair(form, tmp_path):
    samples = [{"sentence": "It sails at dawn.", "Question": "When?", "label": "yes"}]
    assert load(saved(samples, form, tmp_path)).texts([0]) == [("When?", "It sails at dawn.")]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("other", ["the lamp is lit", "ランプが点いています"])
def test_other_texts_beside_a_lone_premise_are_asked_about(form, other, tmp_path):
    samples = [{"premise": f"It is dark {n}", "candidate": other, "label": "a"} for n in range(40)]
    data = saved(samples, form, tmp_path)
    paired, alone = (episodic.load(data, **options) for options in advice(data))
    assert (paired.texts([3]), alone.texts([3])) == ([("It is dark 3", other)], ["It is dark 3"])
    assert alone.reading.unused_columns == ["candidate"]


@pytest.mark.parametrize("form", FORMS)
def test_notes_need_no_word(form, tmp_path):
    notes = {
        "source": "A book of sea tales",
        "date": "4 May 1990",
        "english_translation": "The boat is late",
        "sentence_en": "The boat is late",
        "topic": "train",
        "thumbnail_url": "https://example.org/a.jpg",
        "rank": 3,
    }
    samples = [{"sentence": f"Das Boot {n}", "label": "a", **notes} for n in range(3)]
    assert load(saved(samples, form, tmp_path)).reading.unused_columns == list(notes)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("column", "values", "splits"),
    [
        ("partition", ["Train", "dev"], ["train", "val"]),
        ("usage", ["base", "novel"], ["base", "novel"]),
        ("is_training_image", [1, 0], ["0", "1"]),
    ],
)
def test_a_column_that_names_splits_is_asked_about(column, values, splits, form, tmp_path):
    samples = [{**row, column: values[n >= 90]} for n, row in enumerate(rows([50, 50]))]
    data = saved(samples, form, tmp_path)
    divided, merged = (episodic.load(data, **options) for options in advice(data))
    assert (divided.splits, merged.splits) == (splits, ["all"])
    assert sorted(len(divided.sample_ids(split)) for split in splits) == [10, 90]


@pytest.mark.parametrize("kind", KINDS)
def test_splits_are_asked_about_for_every_kind(kind, tmp_path):
    table = [{"label": "a", "set": name, "logits": [2, -1]} for name in ("train", "test")]
    data = data_of(kind, "csv", table, tmp_path)
    assert episodic.load(data, **advice(data)[0]).splits == ["train", "test"]


def test_a_file_added_later_can_show_that_a_column_names_splits(tmp_path):
    write_jsonl(tmp_path / "part-0.jsonl", rows([2], partition="train"))
    assert episodic.load(tmp_path).splits == ["all"]
    write_jsonl(tmp_path / "part-1.jsonl", rows([2], partition="test"))
    assert advice(tmp_path)[0] == {"columns": {"split": "partition"}}


def test_a_column_that_agrees_with_the_files_is_only_listed():
    corpus = load({split: rows([2], partition=split) for split in ("train", "test")})
    assert corpus.reading.unused_columns == ["partition"]


@pytest.mark.parametrize("form", ["csv", "jsonl", "dicts", "frame", "paths"])
@pytest.mark.parametrize("kind", ["images", "audio"])
def test_a_tokenizer_does_not_drop_the_media_unasked(kind, form, tmp_path):
    table = [{"text": f"caption {n}", "label": "a", "logits": [2, -1]} for n in range(2)]
    data = data_of(kind, form, table, tmp_path)
    [texts_alone] = advice(data, tokenizer=tokenizer())
    assert load(data, **texts_alone).texts([1]) == ["caption 1"]
    assert episodic.load(data).view.store.kind == kind


def test_a_table_of_missing_files_is_no_corpus_of_texts():
    samples = [{"path": "clips/gone.wav", "sentence": "Good morning", "label": "a"}]
    with pytest.raises(DataError, match=r"'path' holds each sample's audio.*exist"):
        episodic.load(samples)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("mark", "classes"), [(-1, [0, 1, 2]), ("-", ["no", "yes"])])
def test_a_mark_for_no_label_is_asked_about(mark, classes, form, tmp_path):
    samples = [{"text": f"text {label}", "gold": label} for label in [*classes, mark]]
    data, named = saved(samples, form, tmp_path), {"columns": {"label": "gold"}}
    without, kept = (episodic.load(data, **named, **own) for own in advice(data, **named))
    assert without.values("label", range(len(samples))) == [*map(str, classes), None]
    assert sorted(kept.classes()) == sorted(map(str, [*classes, mark]))


@pytest.mark.parametrize("labels", [[-1, 1], [-1, 0, 1], [-2, -1, 0, 1, 2], ["-", "+"]])
def test_the_ends_of_a_scale_are_classes(labels):
    corpus = load([{"text": f"text {label}", "label": label} for label in labels])
    assert corpus.values("label", range(len(labels))) == [*map(str, labels)]


def test_minus_one_throughout_one_split_is_no_label(tmp_path):
    labelled = [{"text": f"seen {n}", "label": n} for n in (0, 1)]
    write_jsonl(tmp_path / "train.jsonl", labelled)
    write_jsonl(tmp_path / "test.jsonl", [{"text": f"secret {n}", "label": -1} for n in (0, 1)])
    corpus = load(tmp_path)
    assert (corpus.classes(), corpus.classes("test")) == (["0", "1"], [])
    assert load(tmp_path, unlabelled=[]).classes("test") == ["-1"]
    write_jsonl(tmp_path / "train.jsonl", [*labelled, {"text": "bad", "label": -1}])
    assert load(tmp_path).classes("test") == ["-1"]


@pytest.mark.parametrize("form", FORMS)
def test_fractions_are_classes_only_if_the_user_says_so(form, tmp_path):
    data = saved([{"text": f"text {n}", "Label": n} for n in (3.8, 5.0)], form, tmp_path)
    classes, none = (episodic.load(data, **options).classes() for options in advice(data))
    assert (sorted(classes), none) == (["3.8", "5"], [])


def test_the_command_line_has_the_same_remedies(command, tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", [{"text": n, "label": n} for n in ("yes", "-")])
    assert "--unlabelled='-'. To keep it as a class, pass --unlabelled=''" in command(
        "info", path, status=1
    )
    for option, count in (("--unlabelled=-", 1), ("--unlabelled=", 2)):
        listing = command("info", path, option, "--classes").partition("Classes")[2]
        assert len(re.findall(r"\s(yes|-)\s+1\b", listing)) == count


@pytest.mark.parametrize(
    ("first", "second"),
    [("#1 String", "#2 String"), ("sentence_A", "sentence_B"), ("question", "passage")],
)
def test_naming_half_of_a_pair_asks_about_the_other(first, second):
    samples = [{first: "Is it far?", second: "It is a mile off.", "title": "A walk by the sea"}]
    named = {"text": first, "label": None}
    paired, alone = (
        load(samples, columns=named | own["columns"]) for own in advice(samples, columns=named)
    )
    assert (paired.texts([0]), alone.texts([0])) == (
        [("Is it far?", "It is a mile off.")],
        ["Is it far?"],
    )


@pytest.mark.parametrize("form", FORMS)
def test_only_a_test_set_may_lack_the_named_labels(form, tmp_path):
    def data(name, **fields):
        (tmp_path / name).mkdir()
        return saved([{"text": name, "pair number": 7, **fields}], form, tmp_path / name)

    train, secret, renamed = data("a", is_same="yes"), data("b"), data("c", gold_label="no")
    named = {"columns": {"label": "is_same"}}
    assert load({"train": train, "test": secret}, **named).values("label", [0, 1]) == ["yes", None]
    for wrong in (
        {"train": train, "val": secret},
        {"train": train, "test": renamed},
        {"test": secret},
    ):
        with pytest.raises(DataError, match="no column 'is_same'"):
            load(wrong, **named)


def test_a_folder_of_unlabelled_samples_is_no_class_unasked(tmp_path):
    for name in ("neg", "pos", "unsup"):
        write_json(tmp_path / name / "0.json", {"text": f"a {name} review"})
    without, kept = (episodic.load(tmp_path, **options) for options in advice(tmp_path))
    assert without.values("label", range(3)) == ["neg", "pos", None]
    assert kept.classes() == ["neg", "pos", "unsup"]
