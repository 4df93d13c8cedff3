"""Teacher logits, probabilities and gold labels."""

import math

import datasets
import numpy as np
import pytest
import torch
from torch.nn.functional import one_hot

import episodic
from episodic import DataError, Episodes, Loader
from tests.helpers import load, rows, whole

NAMES = ["c2", "c0", "c3", "c1"]  # The teacher's column order.
SHAPE = {"ways": 3, "shots": 1, "queries": 2}


def taught(vector_of, sizes=(4, 4, 4, 4), **fields):
    samples = rows(sizes, **{"teacher": "t", **fields})
    return [{**row, "teacher_encoding": vector_of(n, row)} for n, row in enumerate(samples)]


def logits(number, row, width=4):
    return np.random.default_rng(number).normal(size=width).astype(np.float32).tolist()


def assert_logits(corpus, expected, **shape):
    for episode in Episodes(corpus, count=30, **{**SHAPE, **shape}):
        for side in (episode.support, episode.query):
            wanted = [[expected(int(n), name) for name in episode.classes] for n in side.sample_ids]
            torch.testing.assert_close(side.teacher_logits, torch.tensor(wanted).float())


def test_each_way_to_give_the_column_order():
    def expected(number, name):
        return logits(number, None)[NAMES.index(name)]

    assert_logits(load(taught(logits), teacher_classes={"t": NAMES}), expected)
    assert_logits(load(taught(lambda *a: dict(zip(NAMES, logits(*a), strict=True)))), expected)
    numbered = [{**row, "label": NAMES.index(row["label"])} for row in taught(logits)]
    assert_logits(load(numbered), lambda number, name: logits(number, None)[int(name)])


@pytest.mark.parametrize("width", [12, 500])
def test_many_ways_of_a_wide_teacher(width):
    samples = taught(lambda *a: logits(*a, width), sizes=[3] * 12)
    corpus = load([{**row, "label": row["label"][1:]} for row in samples])
    assert_logits(corpus, lambda number, name: logits(number, None, width)[int(name)], ways=(8, 12))


def test_an_unknown_order_serves_labels_but_no_logits():
    corpus = load(taught(logits) + rows([4] * 4, teacher="gold"))
    episodes = {episode.task: episode for episode in Episodes(corpus, count=20, **SHAPE)}
    assert episodes["t"].support.labels.tolist() == [0, 1, 2]
    assert episodes["gold"].support.targets().tolist() == torch.eye(3).tolist()
    for ask in (lambda s: s.teacher_logits, lambda s: s.targets()):
        with pytest.raises(DataError, match=r"teacher_classes=\{'t'"):
            ask(episodes["t"].query)


def test_probabilities_become_their_logarithms():
    corpus = load(taught(lambda *_: [0.5, 0.3, 0, 0.21]), teacher_classes={"t": NAMES})
    by_class = {"c2": math.log(0.5), "c0": math.log(0.3), "c3": -10_000, "c1": math.log(0.21)}
    assert_logits(corpus, lambda _, name: by_class[name])


def test_a_row_with_no_mass_on_the_drawn_classes_gets_its_label():
    corpus = load(
        taught(lambda *_: [0, 0, 0, 0, 0.5, 0.5]), teacher_classes={"t": [*NAMES, "x", "y"]}
    )
    query = Episodes(corpus, **SHAPE)[0].query
    assert torch.equal(query.targets(), one_hot(query.labels).float())


def test_values_in_the_unit_range_need_a_word_from_the_user():
    samples, order = taught(lambda *_: [0.5] * 4), {"teacher_classes": {"t": NAMES}}
    with pytest.raises(DataError, match="teacher_values="):
        load(samples, **order)
    assert_logits(load(samples, teacher_values="logits", **order), lambda *_: 0.5)
    assert_logits(load(samples, teacher_values="probabilities", **order), lambda *_: math.log(0.5))


def test_one_softmax_serves_a_batch_of_every_kind():
    samples = [
        *taught(logits),
        *taught(logits, language="named gold"),
        *taught(lambda _, row: [int(row["label"] == name) for name in NAMES], teacher="hot"),
        *rows([4] * 4, teacher="none"),
    ]
    corpus = load(samples, teacher_classes={"t": NAMES})
    assert corpus.classes(task="hot") == corpus.classes(task="t") == NAMES
    episodes = Episodes(corpus, ways=(2, 4), shots=1, queries=2, gold_tasks=["t/named gold"])
    batch = next(iter(Loader(episodes, 40)))
    targets = batch.query.targets(temperature=2.0)

    assert {(e.task, e.is_gold) for e in batch} == {(task, task != "t") for task in corpus.tasks()}
    for episode, own in zip(batch, targets, strict=True):
        query, ways = episode.query, len(episode.classes)
        raw = torch.tensor([logits(int(n), None) for n in query.sample_ids])
        soft = (raw[:, [NAMES.index(name) for name in episode.classes]] / 2).softmax(1)
        expected = torch.zeros_like(own)
        expected[: 2 * ways, :ways] = one_hot(query.labels) if episode.is_gold else soft
        torch.testing.assert_close(own, expected)


def test_without_a_teacher_there_are_no_logits():
    query = Episodes(load(rows([4] * 4)), **SHAPE)[0].query
    assert query.teacher_logits is None
    assert torch.equal(query.targets(3.0), one_hot(query.labels).float())


def test_a_gold_test_split_may_follow_a_taught_train_split():
    samples = taught(logits, split="train") + rows([4] * 4, teacher="t", split="test")
    corpus = load(samples, teacher_classes={"t": NAMES})
    episode = Episodes(corpus, "test", **SHAPE)[0]
    assert episode.is_gold
    assert not Episodes(corpus, "train", **SHAPE)[0].is_gold
    assert torch.equal(episode.query.targets(), one_hot(episode.query.labels).float())


@pytest.mark.parametrize(
    ("vector", "reason"),
    [
        ([1, 2, 3], "has 3 numbers, but the others of task 't' have 4"),
        (None, "has no numbers"),
        ([1, 2, math.nan, 4], "NaN"),
        ([1, 2, 1e300, 4], "infinity"),
        ([[1, 2, 3, 4]], "must be a list of numbers"),
    ],
)
def test_a_bad_vector_is_named_or_skipped(vector, reason):
    samples = taught(lambda number, row: vector if number == 5 else logits(number, row))
    with pytest.raises(DataError, match=f"row 6: .*{reason}"):
        load(samples)
    with pytest.warns(UserWarning, match="Left out 1 bad sample"):
        corpus = load(samples, on_error="skip", teacher_classes={"t": NAMES})
    assert corpus.texts(range(15)) == [row["text"] for row in samples[:5] + samples[6:]]
    assert_logits(corpus, lambda n, name: logits(n + (n >= 5), None)[NAMES.index(name)])


@pytest.mark.parametrize(
    ("names", "message"), [(NAMES[:3], "has 3 names"), ([*NAMES[:3], "C1"], "does not name.*'c1'")]
)
def test_teacher_classes_must_fit(names, message):
    with pytest.raises(DataError, match=message):
        load(taught(logits), teacher_classes={"t": names})


def test_one_hot_vectors_tell_their_order_even_for_numbered_classes():
    samples = taught(lambda _, row: [int(row["label"] == name) for name in NAMES])
    corpus = load([{**row, "label": row["label"][1:]} for row in samples])
    query = Episodes(corpus, **SHAPE)[0].query
    assert torch.equal(query.targets(), one_hot(query.labels).float())


@pytest.mark.parametrize("column", ["logits", "Teacher Probs", "soft_labels"])
def test_a_teachers_numbers_are_found_under_their_usual_names(column):
    corpus = load([{"text": "a", "label": 0, column: "[0.25, 0.75]"}])
    assert corpus.teacher_encodings([0])[0].tolist() == [0.25, 0.75]


def test_a_column_for_each_class_is_not_passed_over():
    samples = [{"text": "a", "label": "x", "logit_x": 1, "logit_y": 2, "problem_id": 3}]
    with pytest.raises(DataError, match="'logit_x', 'logit_y' look like a teacher's"):
        load(samples)
    assert len(load(samples, columns={"teacher_encoding": None})) == 1


@pytest.mark.parametrize("as_file", [False, True])
def test_a_class_label_says_which_column_a_number_is(tmp_path, as_file):
    names = sorted(map(str, range(12)))  # As class_encode_column sorts them: 0, 1, 10, 11, 2...
    table = {"text": names, "label": range(12), "logits": (5 * np.eye(12) - 1).tolist()}
    data = datasets.Dataset.from_dict({name: list(values) for name, values in table.items()})
    data = data.cast_column("label", datasets.ClassLabel(names=names))
    if as_file:
        data.to_parquet(tmp_path / "taught.parquet")
    query = Episodes(
        load(tmp_path / "taught.parquet" if as_file else data), ways=12, shots=0, queries=1
    )[0].query
    assert query.teacher_logits.argmax(1).tolist() == query.labels.tolist()


def test_a_one_hot_split_of_a_taught_task_is_gold_live_and_frozen(tmp_path):
    vectors = {"train": {"c0": [3.0, -1], "c1": [-2, 2.0]}, "test": {"c0": [1, 0], "c1": [0, 1]}}
    samples = [
        {**row, "teacher_encoding": vectors[split][row["label"]]}
        for split in vectors
        for row in rows([3, 3], split=split)
    ]
    corpus = load(samples, teacher_classes={"": ["c0", "c1"]})
    for split in vectors:
        live = Episodes(corpus, split, ways=2, shots=1, queries=1, count=1, shuffle_labels=False)
        episodic.freeze(live, tmp_path / split)
        assert episodic.open_frozen(tmp_path / split, corpus)[0] == live[0]
        assert live[0].is_gold == (split == "test")
        expected = torch.tensor([*vectors[split].values()]).float()
        expected = expected if split == "test" else expected.softmax(1)
        torch.testing.assert_close(live[0].support.targets(), expected)
        torch.testing.assert_close(whole(corpus, split).targets()[::3], expected)
    merged = corpus.rename_splits(test="train")
    merged.save(tmp_path / "store")
    episodic.export(merged, tmp_path / "merged.jsonl")
    for own in (merged, episodic.open_store(tmp_path / "store"), load(tmp_path / "merged.jsonl")):
        assert whole(own).targets()[6::3].tolist() == [[1, 0], [0, 1]]
