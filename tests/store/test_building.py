"""Builds that are incremental, spread out, killed, raced, or short of disk."""

import os
import random
import resource
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pytest
from distributed import Client
from hypothesis import given
from hypothesis import strategies as st

import episodic
from episodic import DataError
from episodic.encoders.text import TextEncoder
from tests.helpers import load, rows, tokenizer, write_json, write_jsonl, write_tree


def contents(folder):
    return {
        path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


class Watching(TextEncoder):
    """Notes the texts it is given, and can do something on meeting the first."""

    def __init__(self, first=None):
        super().__init__(tokenizer())
        self.seen, self.first = [], first

    def encode(self, records):
        if self.first and not self.seen:
            self.first()
        self.seen += records.values("text")
        return super().encode(records)


@pytest.mark.filterwarnings("ignore:Left out")
@given(
    st.lists(
        st.tuples(st.sampled_from(["edit", "add", "remove", "spoil"]), st.integers(0, 99)),
        max_size=4,
    )
)
def test_only_changed_files_are_read_and_the_store_is_the_same(changes):
    def sample(text):
        return {
            "text": text,
            "group": len(text) % 3,
            "teacher_encoding": {"c0": len(text), "c1": -1, "a": 2},
        }

    with tempfile.TemporaryDirectory() as folder:
        root = write_tree(Path(folder, "data"), [{**r, **sample(r["text"])} for r in rows([5, 5])])
        episodic.load(root, encoder=Watching(), on_error="skip")
        for step, (change, pick) in enumerate(changes):
            files = sorted(root.rglob("*.json"))
            file, text = files[pick % len(files)], f"new {step}"
            if change == "remove":
                file.unlink()
            elif change == "add":
                write_json(root / "%/%" / ["a", "c1"][pick % 2] / f"6{step}.json", sample(text))
            else:
                write_json(file, sample("" if change == "spoil" else text))

            corpus = episodic.load(root, encoder=(encoder := Watching()), on_error="skip")
            assert encoder.seen == ([text] if change in ("edit", "add") else [])
            fresh = load(root, on_error="skip", cache_dir=Path(folder, str(step)))
            assert contents(corpus.path) == contents(fresh.path)


def test_damage_is_not_copied_into_the_next_build(tmp_path):
    root = write_tree(tmp_path, rows([3, 3]))
    column = load(root).path / "text.npy"
    column.write_bytes(column.read_bytes().replace(b"c0 ", b"xx "))
    write_json(root / "%/%/c1/new.json", {"text": "new"})
    assert load(root).texts([0]) == [rows([1])[0]["text"]]


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    root = tmp_path_factory.mktemp("mixed")
    write_tree(root / "tree", rows([1200, 1100], teacher="t", language="de"))
    write_jsonl(root / "table.jsonl", rows([15_000] * 2, language="en"))
    return [root / "tree", root / "table.jsonl"]


def test_a_dask_cluster_and_a_process_pool_build_the_same_store(mixed, tmp_path):
    expected = contents(load(mixed).path)
    cluster = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with Client(**cluster) as client:
        built = load(mixed, executor=client.get_executor(), cache_dir=tmp_path / "dask")
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    assert contents(built.path) == expected
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        assert contents(load(mixed, executor=pool, cache_dir=tmp_path / "pool").path) == expected


def test_a_build_killed_at_any_point_leaves_nothing_half_done(mixed, tmp_path):
    sources, expected = contents(mixed[0].parent), contents(episodic.load(mixed).path)
    script = f"""
import episodic
load = episodic.load
print(flush=True)
while True:
    load({list(map(str, mixed))}, cache_dir={str(tmp_path)!r}, rebuild=True)
"""
    dice, drafts = random.Random(0), 0
    for _ in range(12):
        with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as builder:
            builder.stdout.readline()
            time.sleep(dice.uniform(0, 0.5))
            builder.kill()
        assert builder.returncode == -signal.SIGKILL
        drafts += any(tmp_path.glob("*/.*"))
        assert contents(episodic.load(mixed, cache_dir=tmp_path).path) == expected
    assert drafts
    episodic.load(mixed, cache_dir=tmp_path, rebuild=True)
    assert len([path for path in tmp_path.glob("*/*") if path.is_dir()]) == 1
    assert contents(mixed[0].parent) == sources


@pytest.mark.parametrize("room", [100, 300_000])
def test_a_disk_that_takes_no_more_gives_a_clear_error(mixed, tmp_path, room):
    """A limit on file sizes fails writes as a full disk does, and needs no privileges."""
    limits, sources = resource.getrlimit(resource.RLIMIT_FSIZE), contents(mixed[0].parent)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(DataError, match=r"Cannot write to .*Make room"):
            episodic.load(mixed, cache_dir=tmp_path, progress=False)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.name for path in tmp_path.glob("*/*")] in ([], ["build.lock"])
    assert len(episodic.load(mixed, cache_dir=tmp_path)) == 32_300
    assert contents(mixed[0].parent) == sources


def test_a_full_disk_gives_a_clear_error(mixed, tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=600k", "tmpfs", tmp_path]
    if sys.platform != "linux" or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs the right to mount a small file system")
    try:
        with pytest.raises(DataError, match="No space left on device"):
            episodic.load(mixed, cache_dir=tmp_path)
        assert len(episodic.load(rows([3]), cache_dir=tmp_path)) == 3  # The room is free again.
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


@pytest.mark.parametrize("change", ["edit", "remove", "rewrite a table"])
def test_a_source_that_changes_during_the_build(tmp_path, change):
    if change == "rewrite a table":
        data = last = write_jsonl(tmp_path / "a.jsonl", rows([40_000]))
    else:
        data = write_tree(tmp_path, rows([3500]))
        last = max(data.rglob("*.json"))
    meddle = last.unlink if change == "remove" else lambda: write_json(last, {"text": "new"})
    with pytest.raises(DataError, match="changed while it was being read"):
        episodic.load(data, encoder=Watching(meddle), workers=1, on_error="skip")
    assert len(load(data)) == {"edit": 3500, "remove": 3499, "rewrite a table": 1}[change]


def test_stores_long_unused_go_at_the_next_build(tmp_path):
    old, held = (load(rows([n]), cache_dir=tmp_path) for n in (1, 2))
    entries = [old.path.parent, held.path.parent]
    del old
    for entry in entries:
        os.utime(entry, (0, 0))
    load(rows([3]), cache_dir=tmp_path)
    assert [entry.exists() for entry in entries] == [False, True]
