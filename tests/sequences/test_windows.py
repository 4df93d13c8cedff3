"""Truncated-BPTT windows, transforms along the steps, and arrays in memory."""

from collections import defaultdict

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import episodic
from episodic import catalog
from episodic.sequences import Arrays, FrameWindow, Resolution, SequenceData, Windows
from tests.helpers import listed, load, rows


def counting(lengths):
    steps = [np.arange(1, length + 1) for length in lengths]
    return Arrays([{"input_ids": own, "labels": 100 + own, "weights": own / 2} for own in steps])


def test_the_worked_value():
    windows = list(Windows(episodic.Batches(counting([10]), batch_size=1), 4, overlap=2))
    assert [w.input_ids[0].tolist() for w in windows] == [
        [0, 1, 2, 3, 4],
        [4, 5, 6, 7, 8],
        [8, 9, 10],
    ]
    assert [w.labels[0].tolist() for w in windows] == [
        [101, 102, 103, 104],
        [105, 106, 107, 108],
        [109, 110],
    ]
    assert all(torch.equal(w.weights, w.input_ids / 2) for w in windows)
    assert [(bool(w.reset), bool(w.is_last)) for w in windows] == [
        (True, False),
        (False, False),
        (False, True),
    ]


def test_padding_the_last_window_and_another_zero():
    windows = list(Windows(episodic.Batches(counting([7]), batch_size=1), 6, 3, pad_to=3, zero=9))
    assert windows[0].input_ids.tolist() == [[9, 9, 1, 2, 3, 4, 5, 6]]
    assert windows[1].labels.tolist() == [[107, -100, -100]]
    assert windows[1].attention_mask.tolist() == [[1, 1, 1, 0, 0]]


@settings(max_examples=150)
@given(
    st.lists(st.integers(1, 25), min_size=1, max_size=9),
    *(st.integers(1, most) for most in (4, 12, 14, 3, 3)),
)
def test_joined_windows_give_every_target_once(lengths, size, chunk, overlap, world, every):
    batches = episodic.Loader(
        episodic.Batches(counting(lengths), batch_size=size, shuffle=True),
        transform=Resolution(every),
    ).source
    windows, targets, ends = Windows(batches, chunk, overlap), defaultdict(list), []
    shares = [list(episodic.Loader(windows, rank=rank, world_size=world)) for rank in range(world)]
    for step in zip(*shares, strict=True):
        assert {window.global_size for window in step} == {sum(map(len, step))}
    for share in shares:
        lanes = None
        for window in filter(len, share):
            if window.reset:
                lanes, before = window.sample_ids, torch.zeros(len(window), overlap - 1)
            assert torch.equal(window.sample_ids, lanes)
            assert window.input_ids[:, : overlap - 1].tolist() == before.tolist()
            before = window.input_ids[:, window.labels.shape[1] :]
            own = window.input_ids[:, overlap - 1 :]
            assert torch.equal(window.labels, torch.where(own > 0, own + 100, -100))
            for lane, labels in zip(lanes.tolist(), window.labels, strict=True):
                targets[lane] += labels[labels != -100].tolist()
            ends += lanes[window.is_last].tolist()
    assert targets == {n: list(range(101, 101 + length, every)) for n, length in enumerate(lengths)}
    assert sorted(ends) == list(range(len(lengths)))


def test_targets_of_the_last_steps_and_of_the_whole_sequence():
    copying = catalog.get("copying", size=9, delay=5, memorize=3).batches("train", batch_size=9)
    joined = torch.cat([window.labels for window in Windows(copying, 3)], 1)
    assert (joined[:, :8] == -100).all()
    assert torch.equal(joined[:, 8:], copying[0].labels)
    assert torch.equal(Resolution(3)(copying[0], None).labels, joined[:, 9:10])
    texts = episodic.Batches(load(rows([3, 3])), batch_size=6)
    assert all(torch.equal(window.labels, texts[0].labels) for window in Windows(texts, 2))
    assert torch.equal(torch.cat([w.input_ids for w in Windows(texts, 2)], 1), texts[0].input_ids)


@given(st.integers(1, 20), st.integers(1, 2))
def test_resuming_in_mid_sequence(stop, world):
    def loader(world=world):
        source = catalog.get("xml", size=30).batches("train", batch_size=4)
        return episodic.Loader(Windows(source, 8, 2), rank=world - 1, world_size=world)

    running, resumed = loader(), loader()
    passing = iter(running)
    for _ in range(stop):
        next(passing)
    resumed.load_state_dict(running.state_dict())
    assert listed(*resumed) == listed(*passing) != []
    with pytest.raises(episodic.EpisodicError, match="same number of ranks"):
        loader(3).load_state_dict(running.state_dict())


def test_windows_over_streams_reset_once():
    windows = Windows(episodic.Batches(counting([4] * 6), batch_size=2, streams=True), 2)
    assert [bool(window.reset) for window in windows] == [True] + [False] * 5


def test_resolution_updates_lengths():
    batch = Resolution(3)(episodic.Batches(counting([7, 3]), batch_size=2)[0], None)
    assert (batch.input_ids.tolist(), batch.lengths.tolist()) == ([[1, 4, 7], [1, 0, 0]], [3, 1])
    assert batch.labels.tolist() == [[101, 104, 107], [101, -100, -100]]


def test_frame_windows():
    samples = Arrays({"input_values": [[[1, 2], [3, 4], [5, 6]], [[7, 8]]]})
    batch = FrameWindow(3)(episodic.Batches(samples, batch_size=2)[0], None)
    assert batch.input_values.tolist() == [
        [[0, 0, 1, 2, 3, 4], [1, 2, 3, 4, 5, 6], [3, 4, 5, 6, 0, 0]],
        [[0, 0, 7, 8, 0, 0], [0] * 6, [0] * 6],
    ]


def test_arrays_are_served_as_given_and_never_shared():
    inputs, labels = np.random.default_rng(0).random((5, 4, 2)), np.arange(5)
    batch = episodic.Batches(
        Arrays({"input_values": torch.tensor(inputs), "labels": labels}), batch_size=5
    )[0]
    assert np.array_equal(batch.input_values, inputs.astype(np.float32))
    assert (batch.labels.tolist(), batch.ways, batch.lengths.tolist()) == (
        labels.tolist(),
        5,
        [4] * 5,
    )
    batch.labels.zero_()
    assert labels.sum() == 10


def test_arrays_copied_from_a_range():
    source = catalog.get("xml", size=20).batches("train", batch_size=3, shuffle=False)
    copied = episodic.Batches(Arrays.copied(source, 6, 12), batch_size=3)
    assert (len(copied), copied[1].metadata.per_step) == (2, {"labels"})
    assert torch.equal(copied[1].input_values, source[3].input_values)
    assert torch.equal(copied[1].labels, source[3].labels)


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ([], "at least one"),
        ([{"x": [1]}], "Name one input"),
        ([{"input_ids": [1]}, {"input_ids": [1], "labels": 0}], "Sample 1 has the keys"),
        ([{"input_values": [[1, 2]]}, {"input_values": [[1]]}], "Only the length"),
        ([{"input_ids": [1]}, {"input_ids": []}], "Sample 1 has no steps"),
        ([{"input_ids": [0.5]}], "cannot hold"),
        ({"input_ids": np.ones((3, 2), int), "labels": np.ones(2)}, "same number of rows"),
    ],
)
def test_arrays_that_do_not_fit(samples, message):
    with pytest.raises(episodic.DataError, match=message):
        Arrays(samples)


def test_a_loaders_transforms_see_whole_sequences():
    windows = Windows(episodic.Batches(counting([10]), batch_size=1), 3)
    cut = [w.input_ids.tolist() for w in episodic.Loader(windows, transform=Resolution(2))]
    assert cut == [[[1, 3, 5]], [[7, 9]]]
    with pytest.raises(episodic.EpisodicError, match="overlap must be 1"):
        Windows(episodic.Batches(counting([4, 4]), batch_size=1, streams=True), 2, 2)


def test_padded_arrays_lose_their_padding():
    padded = {
        "input_ids": [[5, 6, 0], [0, 0, 7]],
        "attention_mask": [[1, 1, 0], [0, 0, 1]],
        "labels": [1, 0],
    }
    batch = episodic.Batches(Arrays(padded), batch_size=2)[0]
    assert (batch.input_ids.tolist(), batch.lengths.tolist()) == ([[5, 6], [7, 0]], [2, 1])
    with pytest.raises(episodic.DataError, match="as long as the input"):
        Arrays({"input_ids": [[1, 2], [1]], "labels": [[7], [8]]}, per_step="labels")


def test_budgets_count_the_steps_that_are_left():
    for batch in catalog.get("xml", size=300).batches(
        "val", max_tokens=300, pad_to=4, resolution=3
    ):
        assert (batch.labels.numel() <= 300, batch.labels.shape[1] % 4) == (True, 0)


def test_a_task_of_ones_own_has_its_final_targets_in_their_windows():
    arrays = Arrays({"input_ids": np.ones((1, 5), int), "labels": np.array([[7, 8]])})
    data = SequenceData(d_input=2, d_output=9, l_output=2, items={"validation": arrays})
    windows = Windows(data.batches("validation", batch_size=1), 2)
    assert [w.labels.tolist() for w in windows] == [[[-100, -100]], [[-100, 7]], [[8]]]


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        ({"input_ids": [[1, 2, 3], [1, 2]], "labels": [[1, 2, 3], [1]]}, "not in sample 1"),
        ({"input_ids": [[1, 2]], "label": [0]}, "must be named 'labels'"),
    ],
)
def test_arrays_refuse_targets_that_would_be_lost(samples, cause):
    with pytest.raises(episodic.DataError, match=cause):
        Arrays(samples)
