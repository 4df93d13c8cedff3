"""The same fields come out of every kind of sample, from every kind of source."""

from decimal import Decimal

import numpy as np
import pytest
import torch

import episodic
from episodic import Episodes, EpisodicError, protocols
from tests.helpers import load, rows, tokenizer, write_json, write_jsonl
from tests.image_files import served, write_folders
from tests.sample_tables import FORMS, INPUTS, KINDS, data_of, field_rows, value_of

TABLE = field_rows()


def task_of(row):
    return f"{row['task']}/{row['teacher']}/{row['language']}"


def loaded(kind, form, folder, **options):
    data = data_of(kind, form, TABLE, folder)
    return episodic.load(data, tokenizer() if kind == "text" else None, **options)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", KINDS)
def test_one_table_gives_the_same_fields(kind, form, tmp_path):
    corpus = loaded(kind, form, tmp_path, augmented=True, keep=["site"])
    ids = range(len(TABLE))
    assert (len(corpus), corpus.splits) == (len(TABLE), ["train", "test"])
    assert corpus.tasks() == sorted({*map(task_of, TABLE)})
    assert corpus.classes("test", "topic/large/en") == ["c0", "c1", "c2"]
    assert corpus.values("task", ids) == [*map(task_of, TABLE)]
    for name in ("split", "teacher", "language", "label", "group", "id", "site"):
        assert corpus.values(name, ids) == [row[name] for row in TABLE]
    assert corpus.reading.fields[INPUTS[kind]] == [f"the column {INPUTS[kind]!r}"]
    assert corpus.reading.fields["teacher_encoding"] == ["the column 'logits'"]
    assert corpus.reading.unused_columns == ["note"]

    copies_served = 0
    for episode in Episodes(corpus, "train", ways=3, shots=2, queries=1, count=30):
        support, query = (
            [TABLE[n] for n in s.sample_ids] for s in (episode.support, episode.query)
        )
        assert {*map(task_of, support + query)} == {episode.task}
        assert not {row["group"] for row in support} & {row["group"] for row in query}
        assert not any(row["augmented"] for row in query)
        copies_served += sum(row["augmented"] for row in support)
        assert [episode.classes[n] for n in episode.query.labels] == [row["label"] for row in query]
        logits = [[row["logits"][name] for name in episode.classes] for row in support]
        assert episode.support.teacher_logits.tolist() == logits
        assert_inputs(kind, episode.query)
    assert copies_served


def assert_inputs(kind, samples):
    values = [value_of(kind, number) for number in samples.sample_ids.tolist()]
    if kind == "text":
        assert samples.texts == values
    elif kind == "images":
        assert torch.equal(samples.pixel_values, torch.as_tensor(served(np.stack(values))))
    else:
        assert np.array_equal(samples.input_values, np.stack(values))


@pytest.mark.parametrize("form", ["csv", "dicts"])
@pytest.mark.parametrize("kind", KINDS)
def test_copies_are_left_out_unless_asked_for(kind, form, tmp_path):
    corpus = loaded(kind, form, tmp_path)
    originals = [row["id"] for row in TABLE if not row["augmented"]]
    assert corpus.values("id", corpus.sample_ids()) == originals
    assert corpus.reading.unused_columns == ["site", "note"]


@pytest.mark.parametrize("kind", KINDS)
def test_languages_are_paired_within_a_task(kind):
    table = [{**row, "teacher": "one"} for row in TABLE]
    corpus = episodic.load(data_of(kind, "dicts", table, None), columns={"group": None})
    protocol = protocols.CrossLingual(ways=3, shots=2, queries=2)
    for episode in Episodes(corpus, "train", protocol=protocol, count=20):
        support, query = episode.support.sample_ids, episode.query.sample_ids
        [one], [other] = ({*corpus.values("task", side)} for side in (support, query))
        assert one != other
        assert one.split("/")[0] == other.split("/")[0]
        assert not {*corpus.values("id", support)} & {*corpus.values("id", query)}


def test_a_task_field_stands_for_all_its_languages():
    samples = [
        row for t in "abcd" for s in ("de", "en") for row in rows([2, 2], task=t, language=s)
    ]
    corpus = load(samples)
    assert corpus.select(task="b").tasks() == ["b/de", "b/en"]
    assert corpus.select(task=["a/en", "c/de"]).tasks() == ["a/en", "c/de"]
    assert corpus.split("task", train=1.0, test=["d"]).tasks("test") == ["d/de", "d/en"]
    for seed in range(8):
        divided = corpus.split("task", train=0.5, test=0.5, seed=seed)
        train, test = ({name[0] for name in divided.tasks(split)} for split in ("train", "test"))
        assert (len(train), len(test), train & test) == (2, 2, set())
    assert load(samples, columns={"task": None}).tasks() == ["de", "en"]


def test_teacher_classes_go_by_task():
    samples = [{**row, "logits": [3.0, -1.0]} for t in "ab" for row in rows([1, 1], task=t)]
    corpus = load(samples, teacher_classes={"a": ["c0", "c1"], "b": ["c1", "c0"]})
    assert [corpus.classes(task=task) for task in "ab"] == [["c0", "c1"], ["c1", "c0"]]


def test_kept_columns_keep_their_types_and_can_be_selected(tmp_path):
    kept = [1, 2.5, "1 ", None, ["a", 1], True]
    samples = [{**row, "Extra": value} for row, value in zip(rows([6]), kept, strict=True)]
    corpus = load(samples, keep="extra")
    assert corpus.values("extra", range(6)) == kept
    assert corpus.select(extra=[1, 2.5]).sample_ids().tolist() == [0, 1, 2]
    corpus.take([1, 4]).save(tmp_path / "saved")
    saved = episodic.open_store(tmp_path / "saved")
    assert (saved.values("extra", [0, 1]), saved.reading) == ([2.5, ["a", 1]], corpus.reading)
    with pytest.raises(EpisodicError, match=r"keep= names 'extras'.*can be kept are 'Extra'"):
        load(samples, keep=["extras"])
    with pytest.raises(EpisodicError, match=r"'Extra'.*keep="):
        load(samples).values("Extra", [0])


def test_paths_give_files_and_kept_parts(tmp_path):
    write_folders(tmp_path / "day", "ab", 1)
    write_folders(tmp_path / "night", "a", 1, seed=9)
    (tmp_path / "notes.md").write_text("Taken in May.")
    corpus = episodic.load(tmp_path, layout="{time}/{label}/*", keep=["time"])
    files = sorted(path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.png"))
    assert corpus.values("file", range(3)) == files
    assert corpus.values("time", range(3)) == ["day", "day", "night"]
    assert corpus.reading.fields["label"] == ["the path, as {label} in {time}/{label}/*"]
    assert corpus.reading.unused_files == ["notes.md"]
    named = episodic.load([{"image": tmp_path / file, "label": "a"} for file in files])
    assert named.values("file", [2]) == [str(tmp_path / files[2])]
    assert load(rows([1])).values("file", [0]) == [None]


def test_the_reading_follows_the_files(tmp_path, command):
    write_jsonl(tmp_path / "a.jsonl", [{"sentence": "one", "intent": "x", "source": "web"}])
    other = write_json(tmp_path / "b.json", [{"text": "two", "label": "y", "year": 1999}])
    reading = load(tmp_path).reading
    assert reading.fields["text"] == ["the column 'sentence'", "the column 'text'"]
    assert reading.unused_columns == ["source", "year"]
    other.unlink()
    assert repr(load(tmp_path).reading).splitlines() == [
        "text        the column 'sentence'",
        "label       the column 'intent'",
        "(not used)  1 column: 'source'",
    ]
    assert "the column 'intent'" in command("info", tmp_path)


def test_a_store_has_columns_only_for_its_fields():
    plain, grouped = (load(rows([2], **more)).path for more in ({}, {"group": "g", "id": "i"}))
    extra = {path.name for path in grouped.iterdir()} - {path.name for path in plain.iterdir()}
    assert {name.partition(".")[0] for name in extra} == {
        "group",
        "group_name",
        "given_id",
        "id_name",
    }
    assert not [*plain.glob("teacher*"), *plain.glob("augmented*"), *plain.glob("text_pair*")]


def test_a_teachers_vector_of_zeros_is_stored():
    corpus = load([{**row, "logits": [0, 0]} for row in rows([1, 1])], teacher_values="logits")
    assert [vector.tolist() for vector in corpus.teacher_encodings([0, 1])] == [[0, 0], [0, 0]]


def test_a_field_that_only_some_chunks_have():
    samples = rows([9000])
    samples[4500] |= {"group": "g", "id": 7, "text_pair": "and more"}
    corpus = load(samples)
    assert corpus.values("group", [0, 4499, 4500, 4501, 8999]) == [None, None, "g", None, None]
    assert corpus.values("id", [4499, 4500, 8999]) == [None, "7", None]
    assert corpus.texts([4500, 8999]) == [(samples[4500]["text"], "and more"), samples[-1]["text"]]


@pytest.mark.parametrize("value", [Decimal("1.1"), b"bytes", {1}, float("inf")])
def test_a_kept_value_is_never_replaced_by_another(value):
    with pytest.raises(episodic.DataError, match="keep= cannot be stored"):
        episodic.load([{"text": "a", "label": "x", "price": value}], keep="price")


@pytest.mark.parametrize("scores", [[None, 2.5], [2.5, None]])
def test_a_missing_score_is_refused_in_any_row(scores):
    samples = data_of("audio", "dicts", [{"score": score} for score in scores], None)
    with pytest.raises(episodic.DataError, match=r"score.*to make its labels from"):
        episodic.load(samples)


def test_the_reading_says_that_copies_are_left_out():
    reading = load(data_of("text", "dicts", TABLE, None)).reading
    assert "left out, unless you pass augmented=True" in reading.fields["augmented"][0]


def test_each_task_may_count_its_ids_from_0():
    samples = [{**row, "id": n} for task in "ab" for n, row in enumerate(rows([2, 2], task=task))]
    for own, is_found in ((samples, False), ([{**row, "task": "a"} for row in samples], True)):
        checks = [finding.check for finding in episodic.check(load(own)).findings]
        assert ("repeated-ids" in checks) == is_found
