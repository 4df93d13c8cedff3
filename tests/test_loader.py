"""Guarantees 5 and 6: ranks partition the stream, and a loader resumes exactly."""

import io
from itertools import islice

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from episodic import Batches, Episodes, EpisodicError, Loader
from tests.helpers import load, rows

SHAPE = {"ways": (2, 3), "shots": 1, "queries": 2}
sizes = st.integers(1, 5)


@pytest.fixture(scope="module")
def corpus():
    samples = rows([9, 7, 7])
    vectors = ({"c0": n, "c1": -n, "c2": 2} for n in range(23))
    return load([{**row, "teacher_encoding": v} for row, v in zip(samples, vectors, strict=True)])


def ranks(source, batch_size, world_size, **options):
    return [
        Loader(source, batch_size, rank=r, world_size=world_size, **options)
        for r in range(world_size)
    ]


def indices(loaders, steps=None):
    """The episodes of some steps, in order of step and rank."""
    together = zip(*(islice(loader, steps) for loader in loaders), strict=True)
    return [episode.index for step in together for batch in step for episode in batch]


def through_a_file(state):
    torch.save(state, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


@settings(max_examples=60)
@given(count=st.integers(0, 40), batch_size=sizes, world_size=sizes)
def test_ranks_cover_a_finite_source_exactly_once(corpus, count, batch_size, world_size):
    episodes = Episodes(corpus, count=count, **SHAPE)
    loaders = ranks(episodes, batch_size, world_size)
    steps = list(zip(*loaders, strict=True))
    assert [episode for step in steps for batch in step for episode in batch] == list(episodes)
    assert {len(loader) for loader in loaders} == {len(steps)}
    for step in steps:
        assert {batch.global_size for batch in step} == {sum(map(len, step))}
        assert all(batch.query.input_ids.shape[0] == len(batch) for batch in step)


def test_without_a_batch_size_episodes_come_alone(corpus):
    episodes = Episodes(corpus, count=3, **SHAPE)
    first, second = map(list, ranks(episodes, None, 2))
    assert [first[0], second[0], first[1]] == list(episodes)
    assert (second[1].index, len(second[1].query), len(second[1].support)) == (-1, 0, 0)


@settings(max_examples=60)
@given(st.data(), st.sampled_from([None, 37]), sizes, sizes, sizes, sizes)
def test_episodes_resume_at_any_world_and_batch_size(
    corpus, data, count, size, world, new_size, new_world
):
    before = ranks(Episodes(corpus, count=count, **SHAPE), size, world, steps=None if count else 6)
    seen = indices(before, data.draw(st.integers(1, len(before[0]) - 1)))
    states = [through_a_file(loader.state_dict()) for loader in before]
    assert all(state == states[0] for state in states)

    after = ranks(
        Episodes(corpus, count=count, **SHAPE), new_size, new_world, steps=None if count else 6
    )
    for loader in after:
        loader.load_state_dict(states[0])
        iter(loader)  # Frameworks do this, and it must change nothing.
    end = count or 6 * size * world
    assert seen + indices(after) == list(range(end))
    assert indices(after) == list(
        range(count) if count else range(end, end + 6 * new_size * new_world)
    )


def test_a_state_from_the_end_of_a_pass_starts_a_whole_new_one(corpus):
    for count, expected in ((None, [6, 7, 8, 9, 10, 11]), (5, [0, 1, 2, 3, 4])):
        first, second = (Loader(Episodes(corpus, count=count, **SHAPE), 2, steps=3) for _ in "ab")
        second.load_state_dict(first.state_dict())
        assert indices([second], 3) == indices([first], 3)
        second.load_state_dict(first.state_dict())
        assert indices([second]) == expected


def test_after_a_break_endless_sources_continue_and_finite_ones_restart(corpus):
    for count, expected in ((None, [2, 3]), (9, [0, 1])):
        loader = Loader(Episodes(corpus, count=count, **SHAPE), 2)
        next(iter(loader))
        assert indices([loader], 1) == expected


def test_resuming_far_into_the_stream_draws_nothing_before(corpus):
    loader = Loader(Episodes(corpus, **SHAPE), 2, steps=1)
    loader.load_state_dict({**loader.state_dict(), "consumed": 10**15, "end": 10**15})
    assert indices([loader]) == [10**15, 10**15 + 1]


@pytest.mark.parametrize("change", [{"seed": 1}, {"shots": 2}, {"pools": 0.5}, {"count": 9}, {}])
def test_a_state_refuses_other_settings_or_another_corpus(corpus, change):
    state = Loader(Episodes(corpus, **SHAPE), 2).state_dict()
    other = Episodes(corpus if change else load(rows([9, 7, 8])), **{**SHAPE, **change})
    with pytest.raises(EpisodicError, match="another corpus or other settings"):
        Loader(other, 2).load_state_dict(state)


@given(batch_size=sizes, world_size=sizes, stop=st.integers(0, 30))
def test_shuffled_batches_are_shared_out_and_resume(corpus, batch_size, world_size, stop):
    def loaders():
        return ranks(Batches(corpus, batch_size=batch_size, shuffle=True), None, world_size)

    def ids(loaders, steps=None):
        seen = []
        for step in zip(*(islice(loader, steps) for loader in loaders), strict=True):
            assert {samples.global_size for samples in step} == {sum(map(len, step))}
            seen += [n for samples in step for n in samples.sample_ids.tolist()]
        return seen

    whole = loaders()
    epochs = [ids(whole) for _ in range(3)]
    assert all(sorted(epoch) == list(range(23)) for epoch in epochs)
    assert len(set(map(tuple, epochs))) == 3

    interrupted, resumed = loaders(), loaders()
    ids(interrupted)
    seen = ids(interrupted, stop % len(whole[0]))
    for loader in resumed:
        loader.load_state_dict(through_a_file(interrupted[0].state_dict()))
    assert [seen + ids(resumed), ids(resumed)] == epochs[1:]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rank": 2, "world_size": 2}, "no rank 2"),
        ({"rank": 1}, "both rank"),
        ({"steps": -1}, "steps"),
    ],
)
def test_bad_arguments_are_named(corpus, options, message):
    with pytest.raises(EpisodicError, match=message):
        Loader(Episodes(corpus, **SHAPE), 2, **options)


@pytest.mark.parametrize(("steps_before", "steps_after"), [(1, 2), (2, 1), (4, 0)])
def test_drop_last_gives_full_batches_after_resuming_on_more_ranks(
    corpus, steps_before, steps_after
):
    batches = Batches(corpus, batch_size=2, shuffle=True, drop_last=True)  # 11 full batches.
    before, after = ranks(batches, None, 2)[0], ranks(batches, None, 4)
    list(islice(before, steps_before))
    for loader in after:
        loader.load_state_dict(before.state_dict())
    assert [[len(samples) for samples in loader] for loader in after] == [[2] * steps_after] * 4
    assert next(iter(after[0])).sample_ids.tolist() == batches.order(1)[:2].tolist()


@pytest.mark.parametrize(
    ("count", "change"),
    [
        (7, {"end": 8}),
        (7, {"consumed": 8}),
        (7, {"consumed": 9, "end": 9}),
        (7, {"end": None}),
        (None, {"consumed": 7}),
    ],
)
def test_a_state_beyond_the_source_is_refused(corpus, count, change):
    before, after = (Loader(Episodes(corpus, count=count, **SHAPE), 2, steps=3) for _ in "ab")
    next(iter(before))
    with pytest.raises(EpisodicError, match="does not fit the source"):
        after.load_state_dict({**before.state_dict(), **change})
    after.load_state_dict(before.state_dict())
    assert indices([after]) == [2, 3, 4, 5]


def test_copying_ahead_does_not_move_the_state_ahead(corpus):
    loader = Loader(Episodes(corpus, count=7, **SHAPE), 2, device="meta")
    seen = [(b.query.labels.device.type, loader.state_dict()["consumed"]) for b in loader]
    assert seen == [("meta", 2), ("meta", 4), ("meta", 6), ("meta", 7)]
