"""Choosing rows of `Samples`, their raw texts, and their targets."""

import copy
import pickle
from collections.abc import Iterable

import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map

import episodic
from episodic import Batches, Episodes, EpisodicError, Loader, Mix
from tests.helpers import load, rows, whole
from tests.image_files import write_folders


@pytest.fixture(scope="module")
def corpus():
    samples = enumerate(rows([5, 5]))
    return load([{**row, "teacher_encoding": {"c0": n, "c1": -2}} for n, row in samples])


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        (slice(2, 5), [2, 3, 4]),
        (slice(None, None, -4), [9, 5, 1]),
        ([7, 0, 7, -1], [7, 0, 7, 9]),
        (torch.tensor([3, 1]), [3, 1]),
        (torch.arange(10) % 4 == 0, [0, 4, 8]),
        ([True] + [False] * 9, [0]),
        ([], []),
    ],
    ids=str,
)
def test_indexing_gives_those_rows_of_every_tensor(corpus, index, expected):
    batch = whole(corpus)
    part = batch[index]
    assert part == tree_map(lambda tensor: tensor[expected], batch)
    assert part.texts == [rows([5, 5])[row]["text"] for row in expected]
    assert part.global_size == 10


def test_what_is_no_set_of_rows_is_refused(corpus):
    batch = whole(corpus)
    with pytest.raises(TypeError, match=r"samples\[\[row\]\]"):
        batch[0]
    with pytest.raises(TypeError, match=r"samples\.input_ids"):
        batch["input_ids"]
    for index in ([10], (slice(None), slice(3))):
        with pytest.raises(IndexError):
            batch[index]
    assert not isinstance(batch, Iterable)  # Or Lightning would look for batches inside it.


def test_an_extra_of_the_whole_batch_is_kept(corpus):
    batch = Batches(corpus, batch_size=2, streams=True)[0]
    assert batch[[1]].reset.tolist() is True


def test_rows_are_chosen_on_any_device(corpus):
    part = whole(corpus).to("meta")[torch.arange(10) < 3]
    assert {(tensor.is_meta, len(tensor)) for tensor in tree_leaves(part)} == {(True, 3)}


@pytest.mark.parametrize("is_mixed", [False, True])
def test_a_side_of_a_batch_is_indexed_by_episode_and_row(corpus, is_mixed):
    own = Episodes(corpus, ways=2, shots=1, queries=(1, 3))
    other = Episodes(load(rows([4, 4], language="de")), ways=2, shots=1, queries=2)
    source = Mix([own, other]) if is_mixed else own
    query = next(iter(Loader(source, 8))).query
    sources = [source.source_of(index) if is_mixed else own for index in range(8)]
    texts = [s.corpus.texts(s[index].query.sample_ids) for index, s in enumerate(sources)]

    assert not query.valid.all()
    assert query.texts == [row + [""] * (6 - len(row)) for row in texts]
    assert query[query.valid].texts == [text for row in texts for text in row]
    assert query[2:4] == tree_map(lambda tensor: tensor[2:4], query)
    assert query[[5, 1]][:, :2].texts == [texts[5][:2], texts[1][:2]]
    assert query[3].texts == query.texts[3]


def test_a_mixed_batch_that_was_cut_by_other_means_gives_no_wrong_texts(corpus):
    mix = Mix([Episodes(c, ways=2, shots=1, queries=1) for c in (corpus, load(rows([2, 2])))])
    cut = tree_map(lambda tensor: tensor[4:], next(iter(Loader(mix, 8))).query)
    with pytest.raises(EpisodicError, match=r"samples\[rows\]"):
        _ = cut[:2].texts


def test_texts_are_whole_and_pairs_have_both():
    samples = [{"text": "so " * 30 + name, "text_pair": name, "label": name} for name in "ab"]
    batch = whole(load(samples, max_length=8))
    assert batch.texts == [(row["text"], row["text_pair"]) for row in samples]


def test_texts_last_through_copies_but_not_through_a_pickle(corpus):
    batch = whole(corpus)
    assert copy.deepcopy(batch).to("cpu").texts == corpus.texts(range(10))
    sent = pickle.loads(pickle.dumps(batch))[:2]
    with pytest.raises(EpisodicError, match=r"pickled.*corpus\.texts"):
        _ = sent.texts
    assert corpus.texts(sent.sample_ids) == batch.texts[:2]


def test_images_have_no_texts(tmp_path):
    write_folders(tmp_path, "ab", 2)
    with pytest.raises(EpisodicError, match="no texts"):
        _ = whole(episodic.load(tmp_path)).texts


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_row_with_neither_label_nor_teacher_has_no_target(dtype):
    taught = [{**row, "teacher_encoding": {"c0": 1, "c1": 1}} for row in rows([1, 1])]
    taught.append({"text": "unlabelled", "teacher_encoding": {"c0": 2, "c1": 2}})
    untaught = [*rows([1, 1], language="de"), {"text": "bare", "language": "de"}]
    batch = whole(load(taught + untaught))
    batch = tree_map(lambda t: t.to(dtype) if t.is_floating_point() else t, batch)
    assert batch.targets().tolist() == [[0.5, 0.5]] * 3 + [[1, 0], [0, 1], [0, 0]]
