"""`Batches` and `finetune_split`."""

import pickle

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from episodic import Batches, EpisodicError, Loader, SamplingError, finetune_split
from tests.helpers import load, rows, tokenizer


def test_batches_are_the_tokenizers_own_in_file_order():
    samples = rows([9, 8])
    batches = Batches(load(samples), batch_size=5)
    assert [len(batch) for batch in batches] == [5, 5, 5, 2]
    for start, batch in zip(range(0, 17, 5), batches, strict=True):
        own = samples[start : start + 5]
        expected = tokenizer()([row["text"] for row in own], padding=True, return_tensors="pt")
        assert all(torch.equal(batch.inputs[name], expected[name]) for name in expected)
        assert batch.labels.tolist() == [int(row["label"][1]) for row in own]
    assert pickle.loads(pickle.dumps(batches))[-1] == batches[3]
    assert len(list(Batches(load(samples), batch_size=5, drop_last=True))) == 3


def test_labels_are_the_same_in_every_split():
    def labelled(*labels):
        return [{"text": f"a {label}", "label": label} for label in labels]

    corpus = load({"train": labelled("c10", "c2", "c1"), "test": labelled("c10", None)})
    train, test = (Batches(corpus, split, batch_size=9) for split in corpus.splits)
    assert train.classes == test.classes == ["c1", "c2", "c10"]
    assert (train[0].labels.tolist(), test[0].labels.tolist()) == ([2, 1, 0], [2, -100])


def test_labels_and_logits_follow_the_teachers_columns():
    samples = [{**row, "teacher_encoding": [n, -1, 5]} for n, row in enumerate(rows([2, 1]))]
    batches = Batches(load(samples, teacher_classes={"": ["c1", "unused", "c0"]}), batch_size=9)
    assert batches.classes == ["c1", "unused", "c0"]
    assert batches[0].labels.tolist() == [2, 2, 0]
    assert batches[0].teacher_logits.tolist() == [row["teacher_encoding"] for row in samples]


def test_unlabelled_rows_keep_their_teachers_logits():
    samples = [{"text": f"a {n}", "teacher_encoding": [n, -1, 5]} for n in range(3)]
    batch = Batches(load(samples), batch_size=9)[0]
    assert batch.teacher_logits.tolist() == [row["teacher_encoding"] for row in samples]


def test_unrelated_tasks_keep_their_own_labels_with_a_warning():
    corpus = load(rows([2, 2], teacher="a") + rows([0, 2, 2], teacher="b"))
    with pytest.warns(UserWarning, match="number their classes differently"):
        assert Batches(corpus, batch_size=9)[0].labels.tolist() == [0, 0, 1, 1] * 2


@pytest.mark.parametrize("other_split", ["train", "test"])
def test_a_class_has_one_label_in_all_languages(other_split):
    samples = rows([1, 1, 1], language="a", split="train")
    samples += rows([0, 1, 1], language="b", split=other_split)
    with pytest.raises(EpisodicError, match=r"'c1' has the label . in task"):
        Batches(load(samples), other_split, batch_size=9)
    assert Batches(load(samples), other_split, batch_size=9, task="b").classes == ["c1", "c2"]
    alike = load(samples, teacher_classes={"": ["c0", "c1", "c2"]})
    assert Batches(alike, other_split, batch_size=9)[0].labels.tolist()[-2:] == [1, 2]


def test_plain_iteration_reshuffles_like_a_loader():
    batches = Batches(load(rows([30])), batch_size=30, shuffle=True, seed=4)
    loader = Loader(batches)
    epochs = [list(batches), list(batches)]
    assert epochs == [list(loader), list(loader)]
    assert epochs[0] != epochs[1]
    with pytest.raises(EpisodicError, match="whole batches already"):
        Loader(batches, batch_size=2)


@given(st.integers(1, 4), st.integers())
def test_finetune_split_takes_k_of_each_class_and_leaves_the_rest(shots, seed):
    wanted = rows([4, 9, 6], split="val", language="de")
    corpus = load(rows([9] * 3, split="train", language="de") + wanted + rows([9], split="val"))
    train, dev = finetune_split(corpus, "dev", "de", shots=shots, seed=seed)
    assert train.class_sizes() == {"c0": shots, "c1": shots, "c2": shots}
    assert sorted([*train.sample_ids(), *dev.sample_ids()]) == list(range(27, 46))
    fewer, _ = finetune_split(corpus, "val", "de", shots=1, seed=seed)
    assert set(fewer.sample_ids()) <= set(train.sample_ids())


@given(st.integers(), st.sampled_from([3, 30]))
def test_dev_shares_no_text_or_group_with_train(seed, groups):
    samples = [{**row, "group": n % groups} for n, row in enumerate(rows([30, 30]))] * 2
    parts = finetune_split(load(samples), None, None, shots=3, seed=seed)
    for field in ("text", "group"):
        train, dev = ({samples[n][field] for n in part.sample_ids()} for part in parts)
        assert dev
        assert not train & dev


def test_finetune_split_refuses_what_is_too_small():
    with pytest.raises(SamplingError, match="'c0' has 2 distinct samples and needs 3"):
        finetune_split(load(rows([2, 5])), None, None, shots=3, seed=0)
    with pytest.raises(SamplingError, match="no dev set"):
        finetune_split(load(rows([3, 3])), None, None, shots=3, seed=0)


def test_dropping_the_last_leaves_no_rank_short():
    batches = Batches(load(rows([60])), batch_size=8, drop_last=True)
    sizes = [[len(samples) for samples in Loader(batches, rank=r, world_size=3)] for r in range(3)]
    assert sizes == [[8, 8]] * 3
