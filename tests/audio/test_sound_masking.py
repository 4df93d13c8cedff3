"""Masked acoustic modelling, and dropped steps."""

import math
import re

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import episodic
from episodic import Key, audio
from episodic.sequences import Arrays
from tests.sound_files import frames


def features(*lengths, split="train"):
    samples = Arrays(
        [{"input_features": frames(length, seed=n)} for n, length in enumerate(lengths)], split
    )
    return episodic.Batches(samples, batch_size=len(lengths))


def test_maskings_worked_value():
    plain = features(1000, 10)[0]
    batch = audio.MaskedFrames()(plain, Key.of(0, 2))
    assert (batch.lengths.tolist(), batch.loss_mask.sum(1).tolist()) == ([333, 3], [49, 1])
    assert torch.equal(batch.labels[0], plain.input_features[0, :999].reshape(333, 6))
    assert (batch.labels[1, 3:] == -100).all()
    assert not batch.input_features[1, 3:].any()
    assert torch.equal(
        batch.input_features[0, ~batch.loss_mask[0]], batch.labels[0, ~batch.loss_mask[0]]
    )
    for step, j in ((0, 1), (5, 0), (332, 7), (100, 766)):
        expected = (math.cos if j % 2 else math.sin)(step / 10_000 ** (2 * (j // 2) / 768))
        assert batch.positions[1, step, j] == pytest.approx(expected, abs=1e-6)
    downstream = audio.MaskedFrames(share=0)(plain, Key.of(0, 2))
    assert torch.equal(downstream.input_features[0], batch.labels[0])


def test_masks_are_fair_and_each_utterance_is_treated_one_way():
    plain = features(*[40] * 2000, 60)[0]
    batch, ways = audio.MaskedFrames(1, positions=0)(plain, Key.of(0, 2001)), []
    assert stats.chisquare(batch.loss_mask[:-1, :40].sum(0)).pvalue > 0.001
    assert not batch.loss_mask[:-1, 40:].any()
    for hidden, clean, chosen in zip(
        batch.input_features, plain.input_features, batch.loss_mask, strict=True
    ):
        if not hidden[chosen].any():
            ways.append(0)
        else:
            assert all(step in clean[clean.any(1)].tolist() for step in hidden[chosen].tolist())
            ways.append(1 + torch.equal(hidden, clean))
    assert stats.chisquare(np.bincount(ways), 2001 * np.array([0.8, 0.1, 0.1])).pvalue > 0.001


@given(st.lists(st.integers(1, 300), min_size=1, max_size=4), st.integers(1, 9), st.integers(0, 99))
def test_spans_stay_within_their_utterance(lengths, span, seed):
    batch = audio.MaskedFrames(span=span)(
        features(*lengths, 301)[0], Key.of(seed, len(lengths) + 1)
    )
    for chosen, steps in zip(batch.loss_mask.tolist(), batch.lengths.tolist(), strict=True):
        runs = [len(run) for run in re.findall("1+", "".join(str(int(flag)) for flag in chosen))]
        spans = max(15 * steps // (100 * span), 1)
        assert not any(chosen[steps:])
        assert min(runs) >= min(span, steps)
        assert min(span + spans - 1, steps) <= sum(runs) <= spans * span


def test_masks_change_by_epoch_in_training_and_never_in_evaluation():
    for split in ("train", "val"):
        one, other = (
            episodic.Loader(features(90, 60, split=split), transform=audio.MaskedFrames())
            for _ in "ab"
        )
        (first,) = one
        assert first.loss_mask.any()
        assert [first] == list(other)
        assert ([first] == list(one)) == (split == "val")


def test_dropped_steps_are_fixed_for_each_sample():
    batches = features(50, 33)
    batch, plain = audio.DropSteps(30)(batches[0], None), batches[0].input_features
    observed = batch.input_features[..., 2:]
    assert observed.sum((1, 2)).tolist() == [35, 24]
    assert torch.equal(batch.input_features[..., :2], plain * observed)
    assert torch.equal(
        audio.DropSteps(30)(batches.gather([1]), None).input_features[0],
        batch.input_features[1, :33],
    )
