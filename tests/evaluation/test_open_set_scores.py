"""Scores of episodes whose queries come from elsewhere: other classes, or another language."""

import json
import re
from collections import defaultdict

import numpy as np
import pytest
import torch
from scipy import stats
from sklearn.metrics import accuracy_score, roc_auc_score

import episodic
from episodic import Episodes, EpisodicError, Mix, compare, evaluate
from episodic.evaluation import Report, plot_shots
from episodic.protocols import CrossLingual, OpenSet
from tests.helpers import load, rows, write_jsonl

HALF_OPEN = OpenSet(ways=3, shots=1, queries=2, open_ways=2, open_queries=3)
SAMPLES = [
    row for language in ("de", "en", "fr") for row in rows([6] * 6, teacher="t", language=language)
]


@pytest.fixture(scope="module")
def corpus():
    return load(SAMPLES)


@pytest.fixture(scope="module")
def episodes(corpus):
    return Episodes(corpus, protocol=HALF_OPEN, count=30)


def answers(query):
    """Each query's label, with the one after the last way for "none"."""
    return query.labels.masked_fill(query.is_open, query.ways)


def guessing(with_none, skill=1.0):
    def predict(episode):
        query, dice = episode.query, torch.Generator().manual_seed(episode.index)
        right = answers(query)[:, None] == torch.arange(query.ways + with_none)
        return torch.randn(right.shape, generator=dice).double() + skill * right

    return predict


def never_rejecting(episode):
    return 5 * torch.eye(3)[episode.query.labels.clamp(min=0)]


@pytest.mark.parametrize("with_none", [False, True])
def test_open_set_scores_are_those_of_scikit_learn(episodes, with_none):
    predict, auroc, overall, closed = guessing(with_none), [], [], []
    for episode in episodes:
        query, chances = episode.query, predict(episode).softmax(1)
        auroc.append(roc_auc_score(query.is_open, chances[:, 3] if with_none else -chances.amax(1)))
        overall.append(accuracy_score(answers(query), chances.argmax(1)))
        inside = ~query.is_open
        closed.append(accuracy_score(query.labels[inside], chances[inside, :3].argmax(1)))
    report = evaluate(predict, episodes)
    assert report.auroc_scores == pytest.approx(auroc)
    low, high = stats.ttest_1samp(auroc, 0).confidence_interval()
    assert (report.auroc, report.auroc_ci95) == pytest.approx(((low + high) / 2, (high - low) / 2))
    assert report.open_accuracy == (pytest.approx(np.mean(overall)) if with_none else None)
    assert report.scores == pytest.approx(closed)
    german = [s for s, episode in zip(auroc, episodes, strict=True) if episode.language == "de"]
    assert report.by_language["de"].auroc == pytest.approx(np.mean(german))
    assert Report.from_dict(json.loads(json.dumps(report.to_dict()))) == report


def test_a_model_that_never_rejects_does_not_look_perfect(episodes, tmp_path):
    plain = evaluate(never_rejecting, episodes)
    assert "AUROC 50.00" in repr(plain)
    assert "closed-set accuracy 100.00" in repr(plain)
    assert "every open-set query was accepted" in repr(plain)
    with_none = evaluate(
        lambda episode: torch.cat([never_rejecting(episode), torch.full((12, 1), -torch.inf)], 1),
        episodes,
    )
    assert (with_none.accuracy, with_none.open_accuracy, with_none.auroc) == (1, 0.5, 0.5)
    assert "open-set accuracy 50.00" in repr(with_none)
    plot_shots({"plain": {1: plain}, "with none": {1: with_none}}, tmp_path / "plot.svg")
    drawn = (tmp_path / "plot.svg").read_text()
    for label in ("Closed-set accuracy", "Open-set accuracy", "Open-set AUROC"):
        assert label in drawn


@pytest.mark.parametrize("scale", [1e4, torch.inf])
def test_confident_logits_keep_their_order(episodes, scale):
    def predict(episode):
        right = torch.eye(3)[episode.query.labels.clamp(min=0)] > 0
        return right.float().masked_fill(right, 1e3).masked_fill(right & inside(episode), scale)

    def inside(episode):
        return ~episode.query.is_open[:, None]

    assert evaluate(predict, episodes).auroc == 1


def test_comparisons_pair_the_open_set_scores(episodes):
    better, worse = (evaluate(guessing(True, skill), episodes) for skill in (2, 1))
    paired = compare(better, worse)
    for name, scores in (("auroc", "auroc_scores"), ("open_accuracy", "open_scores")):
        test = stats.ttest_rel(getattr(better, scores), getattr(worse, scores))
        low, high = test.confidence_interval()
        ours = getattr(paired, f"{name}_difference"), getattr(paired, f"{name}_ci95")
        assert ours == pytest.approx(((low + high) / 2, (high - low) / 2))
    assert f"AUROC {100 * paired.auroc_difference:.2f}" in repr(paired)
    assert compare(better, evaluate(guessing(False), episodes)).open_accuracy_difference is None


def test_batches_of_open_and_closed_episodes_score_as_they_do_alone(corpus):
    closed = Episodes(corpus, ways=(2, 5), shots=1, queries=(1, 4))
    mix, predict = Mix([closed, Episodes(corpus, protocol=HALF_OPEN)], count=24), guessing(True)

    def batched(batch):
        logits = torch.full((*batch.query.labels.shape, batch.query.ways + 1), torch.nan).double()
        for padded, own in zip(logits, map(predict, batch), strict=True):
            padded[: len(own), : own.shape[1] - 1] = own[:, :-1]
            padded[: len(own), -1] = own[:, -1]
        return logits

    report = evaluate(predict, mix)
    assert evaluate(batched, mix, batch_size=7) == report
    is_closed = [mix.source_of(index) is closed for index in range(24)]
    assert [score is None for score in report.auroc_scores] == is_closed
    assert report.open_scores == pytest.approx(
        [accuracy_score(answers(episode.query), predict(episode).argmax(1)) for episode in mix]
    )


def test_a_spare_logit_or_nan_is_refused(corpus, episodes):
    with pytest.raises(EpisodicError, match=r"way: \[6, 3\]\."):
        evaluate(guessing(True), Episodes(corpus, ways=3, shots=1, queries=2, count=2))
    with pytest.raises(EpisodicError, match="NaN"):
        evaluate(lambda e: never_rejecting(e) / ~e.query.is_open[:, None], episodes)


def test_the_command_prints_the_auroc(command, episodes, tiny_model, tmp_path):
    episodic.freeze(episodes, frozen := tmp_path / "frozen.jsonl")
    data = write_jsonl(tmp_path / "data.jsonl", SAMPLES)
    arguments = "evaluate", data, "--model", tiny_model, "--frozen", frozen
    table = command(*arguments)
    assert re.search("open-set AUROC +closed-set accuracy", table)
    assert f"{100 * json.loads(command(*arguments, '--json'))[0]['auroc']:.2f} ±" in table


def test_each_pair_of_languages_is_reported_apart(corpus):
    episodes = Episodes(corpus, protocol=CrossLingual(ways=3, shots=1, queries=2), count=60)
    predict, expected = guessing(False), defaultdict(list)
    for episode in episodes:
        support, query = (SAMPLES[side.sample_ids[0]] for side in (episode.support, episode.query))
        pair = f"t/{support['language']} to t/{query['language']}"
        expected[pair].append(accuracy_score(episode.query.labels, predict(episode).argmax(1)))
    report = evaluate(predict, episodes)
    assert {pair: part.scores for pair, part in report.by_task.items()} == expected
    assert (len(expected), list(report.by_language)) == (6, ["de", "en", "fr"])
    assert Report.from_dict(report.to_dict()).by_task == report.by_task
