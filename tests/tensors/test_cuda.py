"""The paths that need a GPU."""

import pytest
import torch
from torch.profiler import ProfilerActivity, profile
from torch.utils._pytree import tree_leaves

import episodic
from episodic import Batches, Episodes, Loader, apply_by_length, images
from tests.helpers import load
from tests.image_files import write_folders

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture
def episodes(demo_tree):
    return Episodes(load(demo_tree), "train", ways=(2, 5), shots=2, queries=5, count=203)


def test_batches_arrive_intact_while_the_device_is_busy(episodes):
    busy, copies = torch.randn(2048, 2048, device="cuda"), []
    for batch in Loader(episodes, 4, device="cuda"):
        busy @ busy  # The batch is read only after this, by when its memory must not be reused.
        copies.append([tensor.clone() for tensor in tree_leaves(batch)])
    for tensors, expected in zip(copies, Loader(episodes, 4), strict=True):
        assert all(map(torch.equal, (t.cpu() for t in tensors), tree_leaves(expected)))


def test_episodes_cut_from_a_device_batch_and_empty_batches(episodes):
    batches = list(Loader(episodes, 4, device="cuda", rank=7, world_size=8))
    assert all(e.to("cpu") == episodes[e.index] for batch in batches for e in batch)
    assert (len(batches[-1]), batches[-1].query.labels.is_cuda) == (0, True)


def test_each_tensor_is_one_pinned_copy(episodes):
    with profile(activities=[ProfilerActivity.CUDA]) as profiled:
        batches = list(Loader(episodes, 4, steps=10, device="cuda"))
        torch.cuda.synchronize()
    copies = [event.name for event in profiled.events() if "HtoD" in event.name]
    assert len(copies) == len(tree_leaves(batches))
    assert all("Pinned" in name for name in copies)


def test_each_tensor_has_its_own_memory_on_the_loaders_device(episodes):
    loader = Loader(episodes, 4, device="cuda")
    for tensor in tree_leaves(next(iter(loader))):
        assert (tensor.device, tensor.untyped_storage().nbytes()) == (loader.device, tensor.nbytes)


def test_pinning(episodes):
    assert all(tensor.is_pinned() for tensor in tree_leaves(episodes[0].pin_memory()))


def test_apply_by_length_on_the_device(episodes):
    def total(input_ids, attention_mask):
        return (input_ids * attention_mask).sum(1)

    samples = next(iter(Loader(Batches(episodes.corpus, "val", batch_size=64), device="cuda")))
    assert torch.equal(apply_by_length(total, samples, call_cost=8), total(**samples.inputs))


def test_transforms_give_the_same_on_the_device(tmp_path):
    write_folders(tmp_path, "abc", 8, (16, 16, 3))
    batches = Batches(episodic.load(tmp_path), batch_size=8, shuffle=True)
    steps = images.preprocessing(resize=20, crop=12, jitter=True, erase=True, mix=True)
    loaders = (Loader(batches, transform=steps, device=d) for d in ("cpu", "cuda"))
    for here, there in zip(*loaders, strict=True):
        assert there.pixel_values.is_cuda
        assert torch.allclose(here.pixel_values, there.pixel_values.cpu(), atol=1e-4)
        assert torch.allclose(here.labels, there.labels.cpu())
