"""Scoring on devices that are not here, through stand-ins for what they do differently."""

from contextlib import contextmanager

import pytest
import torch
import torch.distributed
from torch.overrides import TorchFunctionMode

import episodic
from episodic import Episodes, Loader, continual
from episodic.evaluation import logistic_regression, nearest_prototype
from tests.helpers import load, rows


class WithoutFloat64(TorchFunctionMode):
    """Refuses float64 as Apple's MPS does."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor) and result.dtype == torch.float64:
            raise TypeError("This device does not support float64.")
        return result


@pytest.fixture(scope="module")
def episodes(tiny_model):
    embedded = episodic.embed(load(rows([9] * 6)), tiny_model)
    return Episodes(embedded, ways=(2, 5), shots=(1, 3), queries=4, count=12)


@pytest.mark.parametrize("baseline", [nearest_prototype, logistic_regression])
def test_baselines_and_scoring_need_no_float64(episodes, baseline):
    batch = next(iter(Loader(episodes, 12)))
    with WithoutFloat64():
        logits, report = baseline(batch), episodic.evaluate(baseline, episodes, batch_size=12)
    torch.testing.assert_close(logits.softmax(2), baseline(batch).softmax(2), atol=1e-4, rtol=0)
    assert report == episodic.evaluate(baseline, episodes, batch_size=12)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64, torch.int64])
def test_logits_may_have_any_type(episodes, dtype):
    assert episodic.evaluate(lambda e: e.query.targets().to(dtype), episodes).accuracy == 1


@pytest.fixture
def second_of_two_gpus(monkeypatch):
    """Be rank 1 of 2, whose current GPU is 0. Returns the current GPU at each collective call."""
    current, recorded = [0], []

    @contextmanager
    def device(chosen):
        current.append(torch.device(chosen).index)
        yield
        current.pop()

    def all_gather_object(values, own):
        recorded.append(current[-1])
        values[:] = [type(own)(), own]

    monkeypatch.setattr("episodic.loader.one_step_ahead", lambda steps, _: steps)
    monkeypatch.setattr(torch.cuda, "device", device)
    monkeypatch.setattr(torch.distributed, "all_gather_object", all_gather_object)
    for module, name, value in (
        (torch.cuda, "is_available", True),
        (torch.cuda, "device_count", 2),
        (torch.distributed, "is_initialized", True),
        (torch.distributed, "get_rank", 1),
        (torch.distributed, "get_world_size", 2),
    ):
        monkeypatch.setattr(module, name, lambda value=value: value)
    return recorded


def test_episodes_scores_are_gathered_on_the_ranks_own_gpu(episodes, second_of_two_gpus):
    report = episodic.evaluate(nearest_prototype, episodes, distributed=True, device="cuda:1")
    assert (second_of_two_gpus, len(report.scores)) == ([1], 6)


@pytest.fixture
def stage():
    corpus = load(rows([4, 4], split="train") + rows([2, 2], split="test"))
    return continual.class_incremental(corpus, 1)[0]


def test_a_stages_score_is_gathered_on_the_ranks_own_gpu(stage, second_of_two_gpus):
    options = {"batch_size": 2, "distributed": True, "device": "cuda:1"}
    score = continual.accuracy(lambda batch: batch.targets(), stage, **options)
    assert (second_of_two_gpus, score) == ([1], 0.5)
