"""Every way in, on inputs that nothing was tuned to; a cold store; and the command line."""

import ctypes
import itertools
import mmap
import os
import subprocess
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import orjson
import torch
from torch.utils.data import DataLoader

import episodic
from benchmarks import peers, sampling, synthetic
from benchmarks.timing import at_most, print_table, rates, seconds, taking
from episodic.mamlpp import MetaLearningSystemDataLoader

SHAPE = peers.Shape(5, 2, 8)
dice = np.random.default_rng(1)


def inputs() -> dict[str, list[dict]]:
    """The labels are the columns of any logits."""
    plain = list(synthetic.samples(60_000, 300))
    tail = 1 / np.arange(1, 301) ** 1.2
    labels = np.r_[np.arange(3000) % 300, dice.choice(300, 57_000, p=tail / tail.sum())].tolist()
    words = " ".join(sample["text"] for sample in plain).split()
    starts, sizes = dice.integers(len(words) - 500, size=20_000), dice.integers(100, 500, 20_000)
    return {
        "300 samples": list(synthetic.samples(300, 15)),
        "Skewed classes": [{**s, "label": n} for s, n in zip(plain, labels, strict=True)],
        "100 to 500 tokens": [
            {"text": " ".join(words[start : start + size]), "label": n % 50}
            for n, (start, size) in enumerate(zip(starts, sizes, strict=True))
        ],
        "1,000 logits": list(synthetic.samples(20_000, 1000, teacher=True)),
    }


def through_each(samples: list[dict], folder: Path) -> dict[str, float]:
    folder.mkdir()
    lines = (orjson.dumps({**sample, "split": "train"}) + b"\n" for sample in samples)
    (path := folder / "samples.jsonl").write_bytes(b"".join(lines))
    corpus = episodic.load(path, synthetic.bert_without_types(), max_length=512)
    padded = synthetic.bert()([s["text"] for s in samples], padding=True, return_tensors="np")
    logits = [s["teacher_encoding"] for s in samples if "teacher_encoding" in s]
    labels = np.array([s["label"] for s in samples])
    data = peers.Padded(
        padded["input_ids"],
        padded["attention_mask"],
        labels,
        np.float32(logits) if logits else None,
    )

    finite = episodic.Episodes(corpus, count=10**7, **SHAPE._asdict())
    args = {
        "dataset_path": path,
        "pretrained_weights": "google-bert/bert-base-uncased",
        "batch_size": 8,
    }
    args |= {"num_classes_per_set": 5, "num_samples_per_class": 2, "num_target_samples": 8}
    args |= {"meta_loss": "kl" if logits else "ce"}
    old_style = MetaLearningSystemDataLoader(args)
    return rates(
        {
            **sampling.ours(corpus, SHAPE),
            "The MAML++ loader (128 tokens at most)": taking(
                partial(old_style.get_train_batches, 10**6), 8
            ),
            "`DataLoader`, no workers": taking(DataLoader(finite, None).__iter__),
            "`DataLoader`, 2 workers": taking(DataLoader(finite, None, num_workers=2).__iter__),
            sampling.NUMPY: peers.hand_written(data, SHAPE),
            "learn2learn": peers.learn2learn(data, SHAPE),
        }
    )


def evict(corpus: episodic.Corpus) -> None:
    """Take a store out of the page cache."""
    madvise = ctypes.CDLL(None).madvise
    for array in corpus.view.store._arrays.values():
        skew = array.ctypes.data % mmap.PAGESIZE
        madvise(
            ctypes.c_void_p(array.ctypes.data - skew),
            ctypes.c_size_t(array.nbytes + skew),
            mmap.MADV_DONTNEED,
        )
    for path in corpus.path.glob("*.npy"):
        with path.open("rb") as stream:
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def cold(samples: list[dict]) -> None:
    copies = ({**s, "text": f"{n} {s['text']}"} for n in range(12) for s in samples)
    corpus = episodic.load(copies, synthetic.bert_without_types(), max_length=512)
    tokens, store = corpus.path / "input_ids.npy", corpus.view.store
    batches = iter(episodic.Loader(episodic.Episodes(corpus, **SHAPE._asdict()), 8))
    offsets = store.offsets("tokens").copy()

    def read_rows(count: int) -> None:
        with tokens.open("rb", buffering=0) as stream:
            for row in dice.integers(len(corpus), size=count * 400):
                os.pread(
                    stream.fileno(), 2 * int(offsets[row + 1] - offsets[row]), 2 * int(offsets[row])
                )

    def evicted(call, count: int) -> float:
        taken = []
        for _ in range(5):
            evict(corpus)
            start = time.perf_counter()
            call(count)
            taken.append(time.perf_counter() - start)
        return float(np.median(taken))

    rows = []
    for name, count in (("One batch, nothing cached", 1), ("The first 200 batches", 200)):
        ours = evicted(lambda count: list(itertools.islice(batches, count)), count)
        floor = evicted(read_rows, count)
        rows.append(
            [name, f"{1000 * ours:,.0f} ms", f"{1000 * floor:,.0f} ms", f"{ours / floor:.2f}x"]
        )
    title = f"From disk: {tokens.stat().st_size / 1e6:,.0f} MB of tokens, 400 rows a batch"
    print_table(title, ["", "Ours", "Reading those rows one by one", "Ratio"], rows)


def command_line(folder: Path) -> None:
    def call(*arguments: object) -> None:
        command = [sys.executable, "-m", "episodic.cli", *map(str, arguments)]
        subprocess.run(command, check=True, capture_output=True)

    commands = {"`--help`": partial(call, "--help")}
    for count in (300, 100_000):
        episodic.load(synthetic.samples(count, 15), synthetic.bert()).save(
            store := folder / str(count)
        )
        commands[f"`info`, {count:,} samples"] = partial(call, "info", store)
    rows = [
        [name, f"{taken:.2f} s", at_most(taken / 0.3, 1)]
        for name, taken in seconds(commands).items()
    ]
    print_table("The command line", ["", "Time", "Over the limit of 0.3 s"], rows)


def run(scratch: Path) -> None:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    every = inputs()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        columns = [through_each(own, scratch / str(n)) for n, own in enumerate(every.values())]
    rows = [[name, *(f"{column[name]:,.0f}" for column in columns)] for name in columns[0]]
    print_table(f"Episodes a second, {SHAPE}", ["", *every], rows)
    if sys.platform == "linux":
        cold(every["100 to 500 tokens"][:10_000])
    command_line(scratch)
    torch.set_num_threads(threads)
