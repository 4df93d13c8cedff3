"""Buckets, token budgets, parts, subsets and streams."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import episodic
from episodic.sequences import Arrays

lengths = st.lists(st.integers(1, 40), min_size=2, max_size=60).filter(
    lambda own: len(set(own)) > 1
)


def sequences(lengths, labels=None):
    sizes = zip(lengths, labels or [1] * len(lengths), strict=True)
    return Arrays(
        [{"input_ids": [n + 1] * a, "labels": [n] * b} for n, (a, b) in enumerate(sizes)], "train"
    )


def ids(batches):
    return [batch.sample_ids.tolist() for batch in batches]


def flat(batches):
    return [one for own in ids(batches) for one in own]


@given(lengths, st.integers(1, 9), st.booleans())
def test_buckets_are_the_sorted_order_cut_up(lengths, size, shuffle):
    batches = episodic.Batches(sequences(lengths), batch_size=size, by_length=True, shuffle=shuffle)
    ordered = sorted(lengths, reverse=True)
    expected = [ordered[at : at + size] for at in range(0, len(ordered), size)]
    got = [batch.lengths.tolist() for batch in batches]
    assert (sorted(got, reverse=True) if shuffle else got) == expected
    assert sorted(flat(batches)) == list(range(len(lengths)))


def test_whole_buckets_are_shuffled_in_each_epoch():
    batches = episodic.Batches(sequences(range(1, 60)), batch_size=4, by_length=True, shuffle=True)
    first, second = ids(batches), ids(batches)
    assert first != second
    assert sorted(first) == sorted(second)


@given(lengths, st.integers(48, 200), st.sampled_from([None, 8]), st.sampled_from([None, 3]))
def test_a_token_budget_is_kept_and_used(lengths, budget, pad_to, most):
    batches = episodic.Batches(
        sequences(lengths), max_tokens=budget, pad_to=pad_to, batch_size=most
    )
    shapes = [batch.input_ids.shape for batch in batches]
    assert all(rows * width <= budget and rows <= (most or rows) for rows, width in shapes)
    assert all((rows + 1) * width > budget or rows == most for rows, width in shapes[:-1])
    assert sorted(flat(batches)) == list(range(len(lengths)))


def test_halvings_worked_value():
    frames = [500, 450, 420, 410, 400, 300, 200, 100, 50]
    options = {"batch_size": 4, "by_length": True}
    assert [*map(len, episodic.Batches(sequences(frames), halve_above=400, **options))] == [
        2,
        2,
        4,
        1,
    ]
    wordy = sequences(frames, [150] * 5 + [151] * 4)
    assert [*map(len, episodic.Batches(wordy, halve_labels_above=150, **options))] == [4, 2, 2, 1]


def test_ten_items_in_three_parts():
    samples = sequences(range(1, 11))
    loader = episodic.Loader(episodic.Batches(samples, batch_size=1, parts=3, shuffle=True))
    epochs = [(len(loader), flat(loader)) for _ in range(6)]
    assert [(told, len(got)) for told, got in epochs] == [(4, 4), (3, 3), (3, 3)] * 2
    whole = episodic.Batches(samples, batch_size=1, shuffle=True)
    assert [one for _, got in epochs for one in got] == flat(whole) + flat(whole)


def test_resuming_within_a_part():
    def loader():
        return episodic.Loader(episodic.Batches(sequences(range(1, 11)), batch_size=1, parts=3))

    running, resumed = loader(), loader()
    list(running)
    next(iter(running))
    resumed.load_state_dict(running.state_dict())
    assert [flat(resumed), flat(resumed)] == [[5, 6], [7, 8, 9]]


@pytest.mark.parametrize(("subset", "size", "times"), [(7, 7, 14), (0.29, 29, 3), (1.0, 100, 1)])
def test_a_subset_is_the_same_in_every_epoch(subset, size, times):
    def epochs(**options):
        batches = episodic.Batches(
            sequences(range(1, 101)), batch_size=9, subset=subset, shuffle=True, **options
        )
        return [sorted(flat(batches)) for _ in range(2)]

    first, second = epochs(seed=0)
    assert first == second == epochs(seed=0)[0]
    assert len(set(first)) == len(first) == size
    assert (first != epochs(seed=1)[0]) == (size < 100)
    assert epochs(repeat=True)[0] == sorted(first * times)


def test_seven_chunks_in_two_streams():
    batches = list(episodic.Batches(sequences(range(1, 8)), batch_size=2, streams=True))
    assert flat(batches) == [0, 3, 1, 4, 2, 5]
    assert [bool(batch.reset) for batch in batches] == [True, False, False]


@given(st.integers(12, 50), st.integers(1, 4), st.integers(1, 3))
def test_each_rank_has_streams_of_its_own(count, size, world):
    batches = episodic.Batches(sequences(range(1, count + 1)), batch_size=size, streams=True)
    shares = [list(episodic.Loader(batches, rank=rank, world_size=world)) for rank in range(world)]
    lanes = np.concatenate([np.array(ids(share)).T for share in shares])
    assert lanes.ravel().tolist() == list(range(count - count % (size * world)))
    assert all(
        [bool(batch.reset) for batch in share] == [True] + [False] * (len(share) - 1)
        for share in shares
    )


def test_a_given_order_and_a_filter():
    batches = episodic.Batches(
        sequences(range(1, 9)),
        batch_size=3,
        order=[5, 0, 7, 2],
        only=lambda ids, epoch: ids > epoch,
    )
    assert [flat(batches) for _ in range(3)] == [[5, 7, 2], [5, 7, 2], [5, 7]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": 2, "only": lambda ids, epoch: ids[:2]}, "True or False"),
        ({}, "Give batch_size"),
        ({"max_tokens": 3}, "longest sample is 4"),
        ({"batch_size": 2, "streams": True, "shuffle": True}, "in order"),
        ({"batch_size": 9, "streams": True}, "cannot fill"),
        ({"batch_size": 2, "halve_above": 3}, "needs by_length"),
        ({"batch_size": 2, "subset": 9}, "9 of 4"),
        ({"batch_size": 2, "repeat": True}, "Give subset"),
        ({"batch_size": 2, "order": [9]}, "from 0 to 3"),
    ],
)
def test_options_that_cannot_work_are_refused(options, message):
    with pytest.raises(episodic.EpisodicError, match=message):
        episodic.Batches(sequences([1, 2, 3, 4]), **options)
