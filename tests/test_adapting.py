"""The MAML examples' inner loop gives the meta-gradient it claims."""

from argparse import Namespace
from importlib import import_module

import pytest
import torch
from torch.nn.functional import cross_entropy

from episodic import Episodes
from tests.helpers import ROOT, load


@pytest.mark.parametrize("second_order", [False, True])
def test_only_second_order_matches_finite_differences(
    demo_tree, tiny_model, monkeypatch, second_order
):
    monkeypatch.syspath_prepend(ROOT / "examples")
    adapting, common = import_module("adapting"), import_module("common")
    encoder = common.Encoder(tiny_model, attn_implementation="eager").double()
    episode = Episodes(load(demo_tree), "train", ways=3, shots=4, queries=4)[0]
    args = Namespace(inner_steps=2, inner_lr=0.1, head_lr=5.0, second_order=second_order)
    head = torch.zeros(3, encoder.width).double(), torch.zeros(3).double()
    weight = encoder.transformer.embeddings.LayerNorm.bias

    def loss(shift):
        weight.data[0] = shift
        logits = adapting.adapted_logits(encoder, head, episode, episode.support.labels, args)
        return cross_entropy(logits, episode.query.labels)

    loss(0.0).backward()
    slope = (loss(1e-5) - loss(-1e-5)).item() / 2e-5
    assert (weight.grad[0].item() == pytest.approx(slope, rel=1e-4)) == second_order
    assert weight.grad[0] != 0
