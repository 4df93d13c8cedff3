"""The command line."""

import re

import episodic
from tests.helpers import SMALL_TOKENIZER, load, rows, run, tokenizer, write_jsonl


def test_the_demo_runs_offline(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    printed = run("-m", "episodic.cli", "demo")
    assert re.search(r"(?s)864 samples, 3 tasks.*Episode 123456.*Replayed.*\d a second", printed)


def test_the_demo_takes_the_users_own_data(command, tmp_path):
    data = write_jsonl(tmp_path / "own.jsonl", rows([4, 4, 1]))
    printed = command("demo", "--data", data, "--tokenizer", SMALL_TOKENIZER)
    assert "9 samples, 1 task" in printed


def test_index_and_info(command, tmp_path):
    samples = rows([7, 3], language="de")
    data = write_jsonl(tmp_path / "a.jsonl", samples)
    options = "--tokenizer", SMALL_TOKENIZER, "--max-length", 10
    assert "Indexed 10 samples" in command("index", data, *options, "--out", tmp_path / "store")

    lengths = [len(ids) for ids in tokenizer()([s["text"] for s in samples])["input_ids"]]
    cut, lost = sum(n > 10 for n in lengths), sum(max(n - 10, 0) for n in lengths) / sum(lengths)
    printed = command("info", tmp_path / "store", "--classes")
    assert re.search(
        rf"all +de +gold +10 +2 +3 to 7, median 5 +{min(lengths)} to {max(lengths)}", printed
    )
    assert f"{cut} ({lost:.1%} of tokens)" in printed
    assert re.search(r"de +c1 +3", printed)


def test_show_prints_the_episode_that_python_gives(command, demo_tree):
    printed = command("show", demo_tree, "--split", "test", "-i", 77, "--ways", 3, "--seed", 5)
    corpus = load(demo_tree)
    episode = episodic.Episodes(corpus, "test", ways=3, shots=1, queries=1, seed=5)[77]
    ids = [*episode.support.sample_ids.tolist(), *episode.query.sample_ids.tolist()]
    places = [printed.index(text[:90]) for text in corpus.texts(ids)]
    assert places == sorted(places)


def test_ways_may_be_all(command, tmp_path):
    data = write_jsonl(tmp_path / "a.jsonl", rows([2] * 7))
    assert "7 ways" in command("show", data, "--ways", "all")
    assert "give a number, or all" in command("show", data, "--ways", "many", status=2)


def test_markup_and_escapes_stay_text(command, tmp_path):
    samples = [{"text": f"[bold]{n}[/x] \x1b[2J", "label": f"[red]\x1b{n % 2}"} for n in range(4)]
    printed = command("show", write_jsonl(tmp_path / "a.jsonl", samples))
    assert "[bold]0[/x] \\x1b[2J" in printed
    assert "[red]\\x1b1" in printed
    assert "\x1b" not in printed


def test_an_error_is_a_message_and_a_status(command, tmp_path):
    data = write_jsonl(tmp_path / "a.jsonl", [{"text": ""}])
    assert "a.jsonl, line 1: its text is empty" in command("info", data, status=1)


def test_cache_lists_and_prunes(command, tmp_path):
    options = "--cache-dir", tmp_path / "cache"
    kept, gone = (write_jsonl(tmp_path / name, rows([3])) for name in ("kept.jsonl", "gone.jsonl"))
    for data in (kept, gone):
        command("index", data, *options)
    assert re.search(r" 3 .*today.*gone\.jsonl", command("cache", *options))
    gone.unlink()
    listed = command("cache", "--prune", *options)
    assert ("kept.jsonl" in listed, "gone.jsonl" in listed) == (True, False)
    (tmp_path / "cache/mine").mkdir()
    assert "No stores" in command("cache", "--unused-for", 0, *options)
    assert [path.name for path in (tmp_path / "cache").iterdir()] == ["mine"]
