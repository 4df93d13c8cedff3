"""Which device a loader takes and what arrives there, with stand-ins for GPUs."""

import io
from contextlib import nullcontext
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch
from torch.utils._pytree import tree_leaves

from episodic import Episodes, Loader
from episodic.sources.source import Source
from episodic.tensors.transfer import one_step_ahead
from tests.helpers import load, rows


@pytest.fixture(scope="module")
def corpus():
    return load([{**r, "teacher_encoding": {"c0": 1.5, "c1": -2}} for r in rows([6, 6])])


@pytest.fixture
def arrived():
    """Pixels and labels that have gone the way of those for a device."""
    steps = iter([(None, (torch.ones(4, 3, 16, 16), torch.arange(4)))])
    return next(one_step_ahead(steps, torch.device("cpu")))[1]


def test_a_tensor_on_a_device_keeps_only_its_own_memory(corpus):
    batch = next(iter(Loader(Episodes(corpus, ways=2, shots=1, queries=2), 3, device="meta")))
    assert all(t.untyped_storage().nbytes() == t.nbytes for t in tree_leaves(batch))


def test_tensors_of_several_dtypes_are_saved_together(arrived):
    torch.save(arrived, file := io.BytesIO())
    assert all(map(torch.equal, torch.load(io.BytesIO(file.getvalue())), arrived))


def test_a_compiled_step_may_work_in_place(arrived):
    def step(pixels, labels):
        return pixels.mul_(2).mean((1, 2, 3)) + labels

    assert torch.compile(step, backend="aot_eager")(*arrived).tolist() == [2, 3, 4, 5]


class Named(Source):
    """A source whose items hold more than tensors."""

    fingerprint = "named"

    def count_of(self, epoch):
        return 2

    def fetch(self, indices, epoch, step, stack):
        return {"values": torch.ones(2), "name": f"item {indices.start}", "weight": None}


def test_a_leaf_that_is_no_tensor_passes_through():
    seen = [(b["values"].is_meta, b["name"], b["weight"]) for b in Loader(Named(), device="meta")]
    assert seen == [(True, "item 0", None), (True, "item 1", None)]


@pytest.fixture
def pretend(monkeypatch):
    """Return a function that sets up the surroundings of one rank."""

    def set_up(gpus=4, current=0, local_rank=None, rank=None, bound=None):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        monkeypatch.setattr(torch.cuda, "current_device", lambda: current)
        monkeypatch.delenv("LOCAL_RANK", raising=False)
        if local_rank is not None:
            monkeypatch.setenv("LOCAL_RANK", str(local_rank))
        if rank is not None:
            world = SimpleNamespace(bound_device_id=bound)
            monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
            monkeypatch.setattr(torch.distributed, "get_rank", lambda: rank)
            monkeypatch.setattr(torch.distributed, "group", SimpleNamespace(WORLD=world))

    return set_up


@pytest.mark.parametrize(
    ("surroundings", "index"),
    [
        ({}, 0),
        ({"local_rank": 2}, 2),
        ({"local_rank": 1, "rank": 3}, 1),
        ({"local_rank": 2, "gpus": 1}, 0),
        ({"rank": 7}, 3),
        ({"local_rank": 1, "current": 3}, 3),
        ({"local_rank": 1, "rank": 1, "bound": torch.device("cuda", 0)}, 0),
    ],
)
def test_a_bare_cuda_is_the_gpu_of_this_rank(pretend, surroundings, index):
    pretend()
    bare, named = (Loader(Named(), device=name, world_size=1) for name in ("cuda", "cuda:0"))
    pretend(**surroundings)  # Launchers may start their ranks after the loader is made.
    assert (bare.device, named.device) == (torch.device("cuda", index), torch.device("cuda", 0))


def test_tensors_go_pinned_to_the_ranks_gpu_and_are_awaited(pretend, monkeypatch):
    pretend(local_rank=2)
    calls = Mock()
    monkeypatch.setattr(torch.cuda, "Stream", calls.Stream)
    monkeypatch.setattr(torch.cuda, "stream", nullcontext)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: calls.computing)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: calls.pinned)
    monkeypatch.setattr(torch.Tensor, "record_stream", calls.record_stream)
    calls.pinned.to.return_value = torch.zeros(2)

    batch, own = next(iter(Loader(Named(), device="cuda"))), torch.device("cuda", 2)
    assert batch["values"] is calls.pinned.to.return_value
    calls.Stream.assert_called_once_with(own)
    calls.pinned.to.assert_called_with(own, non_blocking=True)
    assert calls.pinned.to.call_count == 2  # The next batch is on its way.
    calls.computing.wait_event.assert_called_once_with(calls.Stream(own).record_event())
    calls.record_stream.assert_called_once_with(calls.computing)
