"""Frameworks can cast and move the containers, and users still cannot change them."""

import copy
from dataclasses import FrozenInstanceError, replace

import lightning
import pytest
import torch
from accelerate.utils import send_to_device
from lightning.pytorch.utilities.data import extract_batch_size
from torch.distributed.utils import _cast_forward_inputs
from torch.utils._pytree import tree_leaves, tree_map

from episodic import Batches, Episodes, Loader
from tests.helpers import load, rows
from tests.lightning_runs import QUIET

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module", params=["samples", "episode", "episode batch"])
def loader(request):
    """Its batches have integers, and a teacher's logits as floats."""
    corpus = load([{**r, "teacher_encoding": {"c0": 1.5, "c1": -2}} for r in rows([6, 6])])
    if request.param == "samples":
        return Loader(Batches(corpus, batch_size=12))
    size = 2 if request.param == "episode batch" else None
    return Loader(Episodes(corpus, ways=2, shots=1, queries=2, count=size or 1), size)


def assert_is_cast(got, batch, dtype):
    expected = tree_map(lambda t: t.to(dtype) if t.is_floating_point() else t, batch)
    assert type(got) is type(batch)
    assert got == expected
    assert [t.dtype for t in tree_leaves(got)] == [t.dtype for t in tree_leaves(expected)]
    assert {dtype, torch.int64} <= {t.dtype for t in tree_leaves(got)}
    with pytest.raises(FrozenInstanceError):
        got.labels = None


@pytest.mark.parametrize(
    ("precision", "dtype"),
    [("bf16-true", torch.bfloat16), ("16-true", torch.float16), ("64-true", torch.float64)],
)
def test_lightning_casts_the_floats_and_leaves_the_integers(loader, precision, dtype):
    seen = []

    class Learner(lightning.LightningModule):
        def training_step(self, batch):
            seen.append(batch)

        def configure_optimizers(self):
            return None

    lightning.Trainer(precision=precision, max_epochs=1, **QUIET).fit(Learner(), loader)
    assert_is_cast(seen[0], next(iter(loader)), dtype)


def test_fabric_casts_what_goes_into_a_module_and_what_comes_out(loader):
    module, batch, inside = torch.nn.Identity(), next(iter(loader)), []
    module.register_forward_pre_hook(lambda _, arguments: inside.extend(arguments))
    output = lightning.Fabric(accelerator="cpu", precision="bf16-mixed").setup_module(module)(batch)
    assert_is_cast(inside[0], batch, torch.bfloat16)
    assert_is_cast(output, batch, torch.float32)
    assert_is_cast(batch, next(iter(loader)), torch.float32)


def test_the_mixed_precision_of_fsdp_and_ddp_casts_them(loader):
    batch = next(iter(loader))
    (cast,), _ = _cast_forward_inputs(torch.bfloat16, batch)
    assert_is_cast(cast, batch, torch.bfloat16)


def test_accelerate_moves_them(loader):
    assert all(t.is_meta for t in tree_leaves(send_to_device(next(iter(loader)), "meta")))


def test_copies_are_equal_and_frozen(loader):
    batch = next(iter(loader))
    for duplicate in (copy.copy, copy.deepcopy, replace):
        assert_is_cast(duplicate(batch), batch, torch.float32)
    pairs = zip(tree_leaves(copy.deepcopy(batch)), tree_leaves(batch), strict=True)
    assert all(ours.data_ptr() != theirs.data_ptr() for ours, theirs in pairs)


def test_lightning_finds_one_batch_size_in_samples():
    samples = Batches(load(rows([4, 3])), batch_size=7)[0]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lightning.pytorch.utilities.data.warning_cache.warn", pytest.fail)
        assert extract_batch_size(samples) == 7
