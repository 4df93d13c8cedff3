"""`evaluate`, `compare`, `embed`, the baselines and `episodic evaluate`."""

import json
import pickle
import re
import shutil

import numpy as np
import pytest
import torch
from scipy import optimize, special, stats
from transformers import AutoModel, BertModel

import episodic
from episodic import Episodes, EpisodicError, Loader, compare, embed, evaluate
from episodic.evaluation import Report, logistic_regression, nearest_prototype
from episodic.evaluation.intervals import half_width
from episodic.protocols import Flex, OpenSet
from tests.helpers import TORCHRUN, load, rows, run, tokenizer, write_jsonl

RAGGED = {"ways": (2, 5), "shots": (1, 3), "queries": (1, 4)}


def guessing(seed, skill=1.0):
    def predict(episode):
        query, dice = episode.query, torch.Generator().manual_seed(seed + episode.index)
        right = query.labels[:, None] == torch.arange(query.ways)
        return torch.randn(right.shape, generator=dice) + skill * right

    return predict


@pytest.fixture(scope="module")
def corpus(demo_tree):
    return load(demo_tree)


@pytest.fixture(scope="module")
def embedded(corpus, tiny_model):
    return embed(corpus, tiny_model)


@pytest.mark.parametrize("shape", [RAGGED, {"protocol": OpenSet(ways=3, shots=1, queries=2)}])
def test_scores_are_those_of_a_plain_loop(corpus, shape):
    episodes, scores, f1s = Episodes(corpus, "test", count=60, **shape), [], []
    for episode in episodes:
        both = zip(
            guessing(0)(episode).argmax(1).tolist(), episode.query.labels.tolist(), strict=True
        )
        pairs = [pair for pair in both if pair[1] != -100]
        scores.append(np.mean([guess == label for guess, label in pairs]))
        classes = {c for pair in pairs for c in pair}
        f1s.append(
            np.mean([2 * pairs.count((c, c)) / sum(p.count(c) for p in pairs) for c in classes])
        )

    report = evaluate(guessing(0), episodes)
    assert (report.scores, report.f1_scores) == (pytest.approx(scores), pytest.approx(f1s))
    low, high = stats.ttest_1samp(scores, 0).confidence_interval()
    assert (report.accuracy, report.ci95) == pytest.approx(((low + high) / 2, (high - low) / 2))
    german = [
        score for score, episode in zip(scores, episodes, strict=True) if episode.language == "de"
    ]
    assert (
        report.by_language["de"].scores
        == report.by_task["minilm/de"].scores
        == pytest.approx(german)
    )


@pytest.mark.parametrize(
    ("kind", "size", "trials"), [("t", 20, 4000), ("t", 600, 4000), ("bootstrap", 90, 700)]
)
def test_intervals_cover_the_true_mean(kind, size, trials):
    random = np.random.default_rng(0)
    scores = random.binomial(25, random.beta(8, 2, (trials, size))) / 25
    covered = np.mean([abs(own.mean() - 0.8) <= half_width(own, kind) for own in scores])
    assert 0.93 <= covered <= 0.97


def test_comparisons_are_paired_and_need_the_same_episodes(corpus, demo_tree, tmp_path):
    episodes = Episodes(corpus, "test", count=80, **RAGGED)
    evaluate(guessing(0, 1.5), episodes).save(tmp_path / "a.json")
    better = Report.load(tmp_path / "a.json")
    worse = evaluate(guessing(0), Episodes(episodic.load(demo_tree), "test", count=80, **RAGGED))
    low, high = stats.ttest_rel(better.scores, worse.scores).confidence_interval()
    result = compare(better, worse)
    assert (result.difference, result.ci95) == pytest.approx(((low + high) / 2, (high - low) / 2))
    assert result.significant
    with pytest.raises(EpisodicError, match="different episodes"):
        compare(better, evaluate(guessing(0), Episodes(corpus, "test", count=80, seed=1, **RAGGED)))


def test_a_protocol_brings_its_count_and_interval_and_gradients_stay_on(corpus, tmp_path):
    def predict(episode):
        assert torch.is_grad_enabled()
        return guessing(0)(episode).requires_grad_()

    report = evaluate(predict, Episodes(corpus, "test", protocol=Flex()))
    assert (len(report.scores), report.interval) == (90, "bootstrap")
    episodic.freeze(Episodes(corpus, "test", protocol=Flex()), tmp_path / "a.jsonl")
    assert evaluate(predict, episodic.open_frozen(tmp_path / "a.jsonl", corpus)) == report


@pytest.mark.parametrize(
    ("predict", "count", "message"),
    [
        (lambda e: e.query.labels, 2, "logits for each query and way"),
        (lambda e: guessing(0)(e) * torch.nan, 2, "NaN"),
        (lambda _: None, 2, "returned None"),
        (guessing(0), None, "count="),
    ],
)
def test_what_cannot_be_scored_is_refused(corpus, predict, count, message):
    with pytest.raises(EpisodicError, match=message):
        evaluate(predict, Episodes(corpus, "test", count=count, **RAGGED))


def test_three_ranks_give_the_report_of_one(embedded, tmp_path):
    episodes = Episodes(embedded, "test", count=31, **RAGGED)
    embedded.save(tmp_path / "store")
    (script := tmp_path / "ranks.py").write_text(f"""
import episodic, torch.distributed as dist
dist.init_process_group("gloo")
episodes = episodic.Episodes(episodic.open_store("store"), "test", count=31, **{RAGGED})
calls = []
def predict(episode):
    calls.append(episode.index)
    return episodic.evaluation.nearest_prototype(episode)
episodic.evaluate(predict, episodes, distributed=True).save(f"{{dist.get_rank()}}.json")
assert len(calls) in (10, 11)
assert len(episodic.evaluate(predict, episodes).scores) == 31 < len(calls)
dist.destroy_process_group()
""")
    run(*TORCHRUN, 3, script, cwd=tmp_path)
    alone = evaluate(nearest_prototype, episodes)
    assert [Report.load(tmp_path / f"{rank}.json") for rank in range(3)] == [alone] * 3
    assert evaluate(nearest_prototype, episodes, batch_size=8) == alone


@pytest.mark.parametrize(
    ("pooling", "formula"),
    [
        ("mean", lambda s: s.mean(0)),
        ("max", lambda s: s.amax(0)),
        ("cls", lambda s: s[0]),
        ("last", lambda s: s[-1]),
    ],
)
def test_embeddings_are_the_models_own(corpus, tiny_model, pooling, formula):
    model = AutoModel.from_pretrained(tiny_model).train()
    part = embed(corpus.select(split="val", language="de"), model, pooling, pooling == "mean")
    assert model.training
    query = Episodes(pickle.loads(pickle.dumps(part)), ways=3, shots=1, queries=3)[0].query
    assert query.inputs.keys() == {"input_ids", "attention_mask"}
    for text, vector in zip(corpus.texts(query.sample_ids), query.embeddings, strict=True):
        direct = formula(
            model.eval()(**tokenizer()(text, return_tensors="pt")).last_hidden_state[0]
        )
        torch.testing.assert_close(vector, direct / direct.norm() if pooling == "mean" else direct)


@pytest.mark.parametrize("strength", [1.0, 0.01])
def test_baselines_match_plain_solvers_episode_by_episode(embedded, strength):
    batch = next(iter(Loader(Episodes(embedded, "test", **RAGGED), 6)))
    solved = zip(batch, nearest_prototype(batch), logistic_regression(batch, strength), strict=True)
    for episode, by_distance, by_regression in solved:
        x, y, ways = (
            episode.support.embeddings.double().numpy(),
            episode.support.labels.numpy(),
            len(episode.classes),
        )
        query = episode.query.embeddings.double().numpy()

        def logits(flat, of, ways=ways):
            return of @ flat[ways:].reshape(-1, ways) + flat[:ways]

        def loss(flat, x=x, y=y, ways=ways):
            fit = special.log_softmax(logits(flat, x), 1)[np.arange(len(y)), y].sum()
            return strength / 2 * (flat[ways:] ** 2).sum() - fit

        best = optimize.minimize(loss, np.zeros(ways * (1 + x.shape[1])), tol=1e-9).x
        distances = np.array([((query - x[y == n].mean(0)) ** 2).sum(1) for n in range(ways)]).T
        for ours, expected in ((by_distance, -distances), (by_regression, logits(best, query))):
            probabilities = ours.softmax(1)[: len(query), :ways]
            np.testing.assert_allclose(probabilities, special.softmax(expected, 1), atol=2e-4)


def test_the_command_scores_drawn_and_frozen_episodes_alike(
    command, demo_tree, tiny_model, embedded, tmp_path
):
    options = demo_tree, "--episodes", 40
    drawn = json.loads(
        command("evaluate", *options, "--model", tiny_model, "--json", "--plot", tmp_path / "a.png")
    )
    expected = evaluate(
        nearest_prototype, Episodes(embedded, "test", ways=5, shots=5, queries=5, count=40)
    )
    assert [(row["method"][0], row["shots"]) for row in drawn] == [
        ("n", 1),
        ("n", 5),
        ("l", 1),
        ("l", 5),
    ]
    assert (drawn[1]["digest"], drawn[1]["scores"]) == (expected.digest, expected.scores)
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    command("freeze", *options, "--shots", 5, "--out", tmp_path / "frozen.jsonl")
    table = command(
        "evaluate", demo_tree, "--model", tiny_model, "--frozen", tmp_path / "frozen.jsonl"
    )
    assert f"{100 * expected.accuracy:.2f} ±" in table
    assert expected.digest[:8] in table

    other = BertModel.from_pretrained(tiny_model)
    other.embeddings.word_embeddings.weight.data.neg_()
    other.save_pretrained(shutil.copytree(tiny_model, tmp_path / "other"))
    both = (
        "--model",
        tiny_model,
        "--model",
        tmp_path / "other",
        "--frozen",
        tmp_path / "frozen.jsonl",
    )
    first, _, second, _ = json.loads(command("evaluate", demo_tree, *both, "--json"))
    assert first["accuracy"] == expected.accuracy != second["accuracy"]
    assert Report.from_dict(first).scores == expected.scores
    difference = second["accuracy"] - first["accuracy"]
    assert second["less_first_model"]["difference"] == pytest.approx(difference)
    assert f"{100 * difference:.2f} ±" in command("evaluate", demo_tree, *both).split("Paired")[1]
    assert "are fixed" in command("evaluate", demo_tree, *both, "--seed", 0, status=2)
    assert "something else" in command(
        "freeze", demo_tree, "--out", tmp_path / "frozen.jsonl", status=1
    )


@pytest.mark.parametrize(
    ("name", "published"),
    [("BANKING77", [87.1, 95.8]), ("HWU64", [81.7, 93.2]), ("OOS", [94.6, 98.8])],
)
def test_the_reference_figures(command, real_data, name, published):
    folder, model = real_data / "protaugment" / name, "sentence-transformers/all-MiniLM-L6-v2"
    options = "--class-splits", folder / "few_shot", "--model", model, "--json"
    scored = json.loads(command("evaluate", folder / "full.jsonl", *options))
    assert [100 * row["accuracy"] for row in scored[:2]] == pytest.approx(published, abs=0.7)


def test_a_mix_is_scored_like_its_sources(corpus):
    other = load(rows([9] * 5))
    sources = [Episodes(corpus, "test", **RAGGED), Episodes(other, **RAGGED)]
    mix = episodic.Mix(sources, count=20)
    alone = {source: evaluate(guessing(0), episodic.Mix([source], count=20)) for source in sources}
    report = evaluate(guessing(0), mix)
    assert alone[sources[1]] == evaluate(guessing(0), Episodes(other, count=20, **RAGGED))
    for field in ("scores", "episode_digests"):
        expected = [getattr(alone[mix.source_of(n)], field)[n] for n in range(20)]
        assert getattr(report, field) == expected


def test_the_table_shows_the_ways_that_skipping_leaves(command, tmp_path, tiny_model):
    data = write_jsonl(tmp_path / "a.jsonl", rows([9, 9, 9, 3]))
    options = "--ways", "all", "--queries", 1, "--small", "skip", "--episodes", 4
    printed = command("evaluate", data, "--model", tiny_model, *options)
    assert re.findall(r"nearest prototype +(\d) +(\d)", printed) == [("4", "1"), ("3", "5")]
