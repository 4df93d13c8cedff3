"""Tables, millions of samples, many classes and tasks, and rebuilding after a small change."""

import itertools
import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import orjson
import pandas as pd

import episodic
from benchmarks import synthetic
from benchmarks.building import tokenise_alone, with_datasets
from benchmarks.timing import at_least, at_most, print_table, rates, seconds

SHAPE = {"ways": 5, "shots": 5, "queries": 15}
SIZES = (100_000, 1_000_000, 10_000_000)

# In a process of its own, so that its peak memory is the build's.
BUILD = """
import json, re, sys, time, episodic
from benchmarks.synthetic import bert
tokenizer, start = bert(), time.perf_counter()
path = episodic.load(sys.argv[1], tokenizer).path
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 2**20
print(json.dumps([str(path), time.perf_counter() - start, peak]))
"""


def tables(scratch: Path) -> None:
    frame, rows = pd.DataFrame(synthetic.samples(100_000, 100)), []
    writers = {
        "csv": partial(frame.to_csv, index=False),
        "jsonl": partial(frame.to_json, orient="records", lines=True),
        "parquet": frame.to_parquet,
    }
    for ending, write in writers.items():
        write(path := scratch / f"table.{ending}")
        kind = ending.removesuffix("l")
        taken = seconds(
            {
                "ours": partial(episodic.load, path, synthetic.bert(), rebuild=True),
                "floor": partial(tokenise_alone, frame["text"].tolist()),
                "peer": partial(with_datasets, kind, [str(path)], "text", scratch / "peer"),
            },
            rounds=3,
        )
        ours, floor, peer = taken.values()
        times = (f"{each:.2f} s" for each in (ours, floor, peer))
        rows.append([f".{ending}", *times, at_most(ours / floor, 1.2), at_least(peer / ours, 1)])
    header = ["", "Ours", "Tokenising alone", "`datasets`"]
    header += ["Over tokenising (target: within 1.2x)", "Faster than `datasets` by"]
    print_table("Building from a table of 100,000 rows", header, rows)


def sampling_rates(corpora: dict) -> dict:
    def served(batches, count: int) -> None:
        for _ in itertools.islice(batches, count // 8):
            pass

    loaders = {n: episodic.Loader(episodic.Episodes(c, **SHAPE), 8) for n, c in corpora.items()}
    rivals = {name: partial(served, iter(loader)) for name, loader in loaders.items()}
    for rival in rivals.values():
        rival(40_000)  # A page is slower the first time that it is touched.
    return rates(rivals)


def sizes(scratch: Path) -> None:
    base, built = list(synthetic.samples(100_000, 100)), {}
    for size in SIZES:
        with (scratch / "large.jsonl").open("wb") as file:
            for copy, sample in itertools.product(range(size // len(base)), base):
                file.write(orjson.dumps({**sample, "text": f"{copy} {sample['text']}"}) + b"\n")
        data = (scratch / "large.jsonl").rename(scratch / f"{size}.jsonl")
        built[size] = json.loads(subprocess.check_output([sys.executable, "-c", BUILD, data]))
        data.unlink()

    def first(path: str) -> None:
        episodic.Episodes(episodic.open_store(path), **SHAPE)[0]

    opened = seconds({size: partial(first, path) for size, (path, *_) in built.items()})
    rate = sampling_rates({size: episodic.open_store(path) for size, (path, *_) in built.items()})
    rows = [
        [f"{size:,}", f"{taken:.1f} s", f"{taken / size * 1e6:.0f} µs", f"{peak:.2f} GiB",
         f"{opened[size]:.3f} s", f"{rate[size]:,.0f}", at_most(rate[SIZES[0]] / rate[size], 2)]
        for size, (_, taken, peak) in built.items()
    ]  # fmt: skip
    header = ["Samples", "Build", "Per sample (target: flat)", "Peak memory (under 2 GiB)"]
    header += ["Open to first episode (under 0.5 s)", "Episodes a second", "Slower by (within 2x)"]
    print_table("Size", header, rows)


def many_classes() -> None:
    texts = [sample["text"] for sample in synthetic.samples(100_000, 1)]

    def corpus(classes: int, tasks: int) -> episodic.Corpus:
        samples = (
            {
                "text": f"{n // len(texts)} {texts[n % len(texts)]}",
                "label": n % classes,
                "language": n // classes % tasks,
            }
            for n in range(2_000_000)
        )
        return episodic.load(samples, synthetic.bert())

    shapes = {
        "100 classes": (100, 1),
        "100,000 classes": (100_000, 1),
        "10,000 tasks": (10, 10_000),
    }
    rate = sampling_rates({name: corpus(*shape) for name, shape in shapes.items()})
    rows = [
        [name, f"{rate[name]:,.0f}", at_most(rate["100 classes"] / rate[name], 2)] for name in rate
    ]
    print_table("2,000,000 samples in", ["", "Episodes a second", "Slower by (within 2x)"], rows)


def one_change(scratch: Path) -> None:
    synthetic.write_tree(tree := scratch / "tree", 100_000)
    os.sync()
    file, load = tree / "teacher/l5/5/55.json", partial(episodic.load, tree, synthetic.bert())

    def changed() -> None:
        file.write_bytes(
            orjson.dumps({**orjson.loads(file.read_bytes()), "target_sentence": f"{time.time()}"})
        )
        load()

    full, again = seconds(
        {"full": partial(load, rebuild=True), "again": changed}, rounds=3
    ).values()
    row = [f"{again:.2f} s", f"{full:.2f} s", at_least(full / again, 5)]
    print_table("One file changed in 100,000", ["Rebuild", "Full build", "Faster by (5x)"], [row])


def run(scratch: Path) -> None:
    tables(scratch)
    one_change(scratch)
    sizes(scratch)
    many_classes()
