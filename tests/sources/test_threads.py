"""Threads that share a source each get what they would get alone."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import episodic
from episodic import catalog
from episodic.sequences import Arrays, Windows
from tests.helpers import listed, load, rows

PACKAGE = str(Path(episodic.__file__).parent)


def interrupted(request, other_request):
    """Return both results, with the other request run in a thread before each line of the first."""
    others = []

    def trace(frame, event, _):
        if not frame.f_code.co_filename.startswith(PACKAGE):
            return None
        if event == "line" and "self" in frame.f_locals:
            others.append(thread.submit(other_request).result(timeout=30))
        return trace

    with ThreadPoolExecutor(1) as thread:
        before = sys.gettrace()
        sys.settrace(trace)
        try:
            return request(), others
        finally:
            sys.settrace(before)


def sequences(**options):
    steps = [100 * number + np.arange(3 + number) for number in range(8)]
    samples = Arrays([{"input_ids": own, "labels": own + 1} for own in steps])
    return episodic.Batches(samples, batch_size=2, shuffle=True, **options)


def generated():
    return catalog.get("12ax", size=7).batches("train", batch_size=2, by_length=True)


BATCH_SOURCES = {
    "batches": sequences,
    "padded batches": lambda: sequences(pad_to=16),
    "generated": generated,
    "windows": lambda: Windows(sequences(), 2),
    "windows of generated": lambda: Windows(generated(), 40),
}


def fetched(source, index, epoch):
    own = range(index, index + 1)
    return source.count_of(epoch), listed(source.fetch(own, epoch, own, False))


@pytest.mark.parametrize("other_epoch", [0, 1])
@pytest.mark.parametrize("name", BATCH_SOURCES)
def test_a_batch_is_the_same_whenever_another_thread_cuts_in(name, other_epoch):
    alone, shared = BATCH_SOURCES[name](), BATCH_SOURCES[name]()
    last = alone.count_of(other_epoch) - 1
    ours, theirs = interrupted(
        lambda: fetched(shared, 0, 0), lambda: fetched(shared, last, other_epoch)
    )
    assert ours == fetched(alone, 0, 0)
    assert theirs == [fetched(alone, last, other_epoch)] * len(theirs) != []


def test_generated_lengths_are_those_of_the_epoch_asked_for():
    alone, shared = generated(), generated()
    ours, _ = interrupted(lambda: shared.sizes(1), lambda: shared.sizes(2))
    assert ours[1].tolist() == alone.sizes(1)[1].tolist() != alone.sizes(2)[1].tolist()


def test_an_episode_is_the_same_whenever_another_thread_cuts_in():
    corpus = load(rows([4, 4, 4]))
    alone, shared = (episodic.Episodes(corpus, ways=2, shots=1, queries=1) for _ in range(2))
    ours, theirs = interrupted(lambda: [shared[0], shared[1]], lambda: shared[50])
    assert ours == [alone[0], alone[1]]
    assert theirs == [alone[50]] * len(theirs) != []
