"""Generated tasks: their targets against plain solvers, and their draws against plain makers."""

import pickle
import random
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import episodic
from episodic import catalog
from episodic.sequences.grammar_tasks import TwelveAx
from tests.helpers import listed
from tests.plain_tasks import SPELT

NAMES = [*SPELT, "copying", "adding", "copy", "dummy"]


def everything(name, size=3000, **options):
    return catalog.get(name, size=size, val=0, **options).batches(
        "train", batch_size=size, shuffle=False
    )[0]


def spelt(codes, lengths, alphabet):
    return [
        "".join(alphabet[c] for c in row[:n])
        for row, n in zip(codes.tolist(), lengths, strict=True)
    ]


@pytest.mark.parametrize(
    ("name", "text", "answers"),
    [
        ("12ax", "1AXBY2BCYAX", "LLRLLLLLRLL"),
        ("episodic-copy", "35__....", "_____35."),
        ("xml", "_<ab><c></c></ab>", "<___<__<_c><_ab><"),
        ("variable-assignment", "S(ab,c),S(de,f),Q(ab)c.", "_" * 20 + "c._"),
    ],
)
def test_targets_are_those_of_a_solver_that_gives_the_worked_value(name, text, answers):
    inputs, outputs, _, solve = SPELT[name]
    assert solve(text) == answers
    batch, data = everything(name), catalog.get(name)
    assert (data.d_input, data.d_output, data.l_output) == (len(inputs), len(outputs), None)
    assert torch.equal(batch.input_values.sum(2), batch.attention_mask.float())
    assert torch.equal(batch.labels != -100, batch.attention_mask.bool())
    texts = spelt(batch.input_values.argmax(2), batch.lengths, inputs)
    assert spelt(batch.labels, batch.lengths, outputs) == list(map(solve, texts))


def test_12axs_worked_value():
    task = TwelveAx()
    assert task.solve(task.codes("1AXBY2BCYAX"), np.array([0])).tolist() == [
        c == "R" for c in "LLRLLLLLRLL"
    ]


@pytest.mark.parametrize("name", SPELT)
def test_sequences_are_distributed_as_the_plain_makers(name):
    alphabet, _, make, _ = SPELT[name]
    batch, dice = everything(name), random.Random(0)
    ours = spelt(batch.input_values.argmax(2), batch.lengths, alphabet)
    theirs = [make(dice) for _ in ours]
    assert stats.ks_2samp([*map(len, ours)], [*map(len, theirs)]).pvalue > 0.001
    for at in (0, 2, 6):  # One pair of symbols from each sequence, so that they are independent.
        counts = [Counter(text[at : at + 2] for text in texts) for texts in (ours, theirs)]
        table = [[own[pair] for own in counts] for pair in counts[0] | counts[1]]
        assert stats.chi2_contingency(table).pvalue > 0.001


@pytest.mark.parametrize("variable", [False, True])
def test_copying(variable):
    batch = everything("copying", variable=variable)
    tokens = batch.input_values.argmax(2)
    assert batch.input_values.shape == (3000, 120, 10)
    assert (batch.input_values.sum(2) == 1).all()
    assert (tokens[:, 110:] == 9).all()
    assert [[t for t in row if t] for row in tokens[:, :110].tolist()] == batch.labels.tolist()
    assert stats.chisquare(np.bincount(batch.labels.ravel(), minlength=9)[1:]).pvalue > 0.001
    places = (tokens[:, :110] > 0).sum(0)
    assert stats.chisquare(places).pvalue > 0.001 if variable else places[:10].sum() == 30_000
    data = catalog.get("copying")
    assert (data.d_input, data.d_output, data.l_output, data.splits) == (
        10,
        10,
        10,
        ["train", "val"],
    )
    assert [len(data.batches(split, batch_size=1)) for split in data.splits] == [45_000, 5000]


def test_adding():
    batch = everything("adding", length=11)
    values, marks = batch.input_values.unbind(2)
    assert torch.allclose((values * marks).sum(1, keepdim=True), batch.labels)
    for half in (marks[:, :5], marks[:, 5:]):
        assert (half.sum(1) == 1).all()
        assert stats.chisquare(half.sum(0).double()).pvalue > 0.001
    assert stats.kstest(values.ravel(), "uniform").pvalue > 0.001
    assert abs(np.corrcoef(values.T) - np.eye(11)).max() < 0.07
    assert catalog.get("adding").batches("val", batch_size=2)[0].input_values.shape == (2, 1000, 2)


def test_copy_has_a_curriculum_and_tokens_above_127():
    options = {"shortest": 1, "shortest_factor": 0.5, "longest": 2, "longest_factor": 2}
    batches = catalog.get("copy", size=3000, symbols=256, **options).batches(
        "train", batch_size=3000
    )
    for expected in ((1, 4), (2, 6), (2, 8)):
        (batch,) = batches
        real = batch.attention_mask.bool()
        assert (batch.lengths.min(), batch.lengths.max()) == expected
        assert torch.equal(batch.labels, batch.input_ids.where(real, -100))
        assert set(batch.labels[real].tolist()) == set(range(256))
    with pytest.raises(episodic.EpisodicError, match="from 5 to 4"):
        catalog.get("copy", shortest=5, longest=4)


def test_dummy():
    batch = everything("dummy")
    assert batch.input_values[1].ravel().tolist() == pytest.approx([-0.4, -0.3, -0.2, -0.1])
    assert batch.labels[1].tolist() == [2, 0]
    batch = everything("dummy", steps=3, width=1, classes=7, modulus=4, shift=1, scale=2)
    assert batch.input_values[..., 0].tolist() == [
        [((s + j) % 4 + 1) * 2 for j in range(3)] for s in range(3000)
    ]
    assert batch.labels.tolist() == [[(s + 3 + t) % 7 for t in range(3)] for s in range(3000)]


def by_id(batches):
    return {
        int(id_): (values[:length].tolist(), labels[labels != -100].tolist())
        for b in batches
        for id_, values, labels, length in zip(
            b.sample_ids, next(iter(b.inputs.values())), b.labels, b.lengths, strict=True
        )
    }


@given(st.sampled_from(NAMES), st.integers(1, 30), st.integers(1, 4), st.integers(0, 2))
def test_a_sequence_depends_on_its_seed_and_index_alone(name, size, world, seed):
    data = catalog.get(name, size=25, **{"length": 9} if name == "adding" else {})
    source = pickle.loads(pickle.dumps(data.batches("train", batch_size=size, seed=seed)))
    shares = [
        b for rank in range(world) for b in episodic.Loader(source, rank=rank, world_size=world)
    ]
    assert sum(map(len, shares)) == 22
    assert by_id(shares) == by_id(data.batches("train", batch_size=1, seed=seed, shuffle=False))
    other = by_id(data.batches("train", batch_size=9, seed=seed + 1))
    assert (by_id(shares) == other) == (name == "dummy")


def test_epochs_and_splits():
    for name, options, is_fresh in (
        ("xml", {}, True),
        ("xml", {"fresh": False}, False),
        ("copying", {}, False),
    ):
        data = catalog.get(name, size=40, val=0.5, **options)
        train, val = (
            data.batches(split, batch_size=7, by_length=name == "xml") for split in ("train", "val")
        )
        first = by_id(train)
        assert (first != by_id(train)) == is_fresh
        assert by_id(val) == by_id(val) != first


def test_resuming_in_a_later_epoch():
    def loader():
        return episodic.Loader(catalog.get("12ax", size=50).batches("train", max_tokens=400))

    running, resumed = loader(), loader()
    list(running)
    next(rest := iter(running))
    resumed.load_state_dict(running.state_dict())
    assert listed(*resumed) == listed(*rest) != []
