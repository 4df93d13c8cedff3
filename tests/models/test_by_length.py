"""`apply_by_length` gives what the plain call gives."""

import copy
from itertools import combinations, pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModel

import episodic
from episodic import Episodes, EpisodicError, Loader, apply_by_length
from episodic.models.by_length import cheapest_groups
from tests.helpers import load, tokenizer


@pytest.fixture(scope="module")
def episodes(demo_tree):
    return Episodes(load(demo_tree), "train", ways=5, shots=2, queries=10)


def test_outputs_and_two_orders_of_gradient_match(episodes, tiny_model):
    model = AutoModel.from_pretrained(tiny_model, attn_implementation="eager").double()
    query, shapes = episodes[0].query, []

    def pooled(**inputs):
        shapes.append(inputs["input_ids"].shape)
        return model(**inputs).pooler_output

    def derivatives(output):
        weights = [*model.parameters()]
        loss = (output * torch.arange(len(output))[:, None]).sin().sum()
        first = torch.autograd.grad(loss, weights, create_graph=True)
        return output, first, torch.autograd.grad(sum(g.square().sum() for g in first), weights)

    grouped = derivatives(apply_by_length(pooled, query, call_cost=20))
    assert len(shapes) > 2
    assert sum(shape.numel() for shape in shapes) < 0.85 * query.input_ids.numel()
    torch.testing.assert_close(grouped, derivatives(pooled(**query.inputs)))


def totals(input_ids, attention_mask):
    return {"sum": (input_ids * attention_mask).sum(-1), "first": (input_ids[..., :2], None)}


def test_stacked_sides_and_nested_outputs(episodes):
    query = next(iter(Loader(episodes, 3))).query
    torch.testing.assert_close(apply_by_length(totals, query, call_cost=1), totals(**query.inputs))


def test_left_padding_gets_the_plain_call(demo_tree):
    left = copy.deepcopy(tokenizer())
    left.padding_side = "left"
    query = Episodes(episodic.load(demo_tree, left), "val", ways=5, shots=1, queries=9)[0].query
    assert apply_by_length(lambda input_ids, **_: input_ids, query, call_cost=0) is query.input_ids


@pytest.mark.parametrize(
    "wrong", [lambda input_ids, **_: input_ids, lambda input_ids, **_: input_ids.sum()]
)
def test_outputs_that_are_not_one_per_row_are_refused(episodes, wrong):
    with pytest.raises(EpisodicError, match="one output of a fixed size for each row"):
        apply_by_length(wrong, episodes[0].query, call_cost=0)


@given(st.lists(st.integers(1, 60), min_size=1, max_size=9).map(sorted), st.integers(0, 80))
def test_the_groups_are_the_cheapest_there_are(lengths, call_cost):
    def cost(bounds):
        return sum((b - a) * lengths[b - 1] + call_cost for a, b in pairwise(bounds))

    size = len(lengths)
    every = ([0, *cuts, size] for n in range(size) for cuts in combinations(range(1, size), n))
    assert cost(cheapest_groups(np.array(lengths), call_cost)) == min(map(cost, every))
