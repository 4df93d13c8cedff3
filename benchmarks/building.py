"""Building and reopening a store of 100,000 files, beside the bare work and `datasets`."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import datasets
import orjson
from tokenizers import Tokenizer

import episodic
from benchmarks import synthetic
from benchmarks.timing import at_least, at_most, print_table, seconds

FILES = 100_000


def entries(folder: str | Path) -> Iterator[os.DirEntry]:
    for entry in os.scandir(folder):
        if entry.is_dir():
            yield from entries(entry.path)
        else:
            yield entry


def tokenise_alone(texts: list[str]) -> None:
    """Do no more than get each text's ids, on all cores."""
    backend = Tokenizer.from_str(synthetic.bert().backend_tokenizer.to_str())
    backend.no_padding()
    backend.enable_truncation(128)
    for start in range(0, len(texts), 1000):
        [encoding.ids for encoding in backend.encode_batch_fast(texts[start : start + 1000])]


def with_datasets(kind: str, files: list[str], column: str, cache: Path) -> None:
    """Load and tokenise from scratch, as its documentation does."""
    datasets.disable_progress_bars()
    shutil.rmtree(cache, ignore_errors=True)
    tokenizer = synthetic.bert()
    dataset = datasets.load_dataset(kind, data_files=files, cache_dir=str(cache), split="train")
    dataset.map(lambda rows: tokenizer(rows[column], truncation=True, max_length=128), batched=True)


def run(scratch: Path) -> None:
    tree, tokenizer = scratch / "tree", synthetic.bert()
    synthetic.write_tree(tree, FILES)
    os.sync()

    def floor() -> None:
        texts = []
        for entry in entries(tree):
            with open(entry.path, "rb", buffering=0) as file:
                texts.append(orjson.loads(file.read())["target_sentence"])
        tokenise_alone(texts)

    episodic.load(tree, tokenizer).save(scratch / "store")
    taken = seconds(
        {
            "build": lambda: episodic.load(tree, tokenizer, rebuild=True),
            "floor": floor,
            "reopen": lambda: episodic.load(tree, tokenizer),
            "walk": lambda: [entry.stat().st_mtime_ns for entry in entries(tree)],
            "open": lambda: episodic.open_store(scratch / "store"),
        },
        rounds=5,
    )
    files = [entry.path for entry in entries(tree)]
    peer = {"datasets": lambda: with_datasets("json", files, "target_sentence", scratch / "peer")}
    taken |= seconds(peer, rounds=1)

    build, reopen = taken["build"], taken["reopen"]
    rows = [
        ["Build", build, "reading, parsing and tokenising alone", taken["floor"],
         at_most(build / taken["floor"], 1.25), "within 1.25x"],
        ["Build", build, "`datasets`", taken["datasets"],
         at_least(taken["datasets"] / build, 15), "15x faster"],
        ["Reopen, unchanged", reopen, "a stat walk", taken["walk"],
         at_most(reopen / taken["walk"], 2), "within 2x"],
        ["`open_store`", taken["open"], "the limit", 0.05,
         at_most(taken["open"] / 0.05, 1), "under 50 ms"],
    ]  # fmt: skip
    print_table(
        f"A tree of {FILES:,} files",
        ["", "Ours", "Beside", "Its time", "Ratio", "Target"],
        [[f"{cell:.3f} s" if isinstance(cell, float) else cell for cell in row] for row in rows],
    )
