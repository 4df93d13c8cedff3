"""Episodes from a store that is larger than the machine's memory, beside reading their rows."""

import os
import shutil
from collections.abc import Callable
from math import prod
from pathlib import Path

import numpy as np

import episodic
from benchmarks.timing import print_table, rates, taking
from episodic.columns import Axis, Column, Ragged

TIMES_MEMORY = 1.5
SHAPE = {"ways": 5, "shots": 5, "queries": 5}
ROWS = 50
AXIS = Axis(name="steps", mask="attention_mask")
# Each with its longest row. Lengths are uniform from half of that.
KINDS = {
    "Tokens": (Column(name="input_ids", dtype="uint32", axis=AXIS, served_as="int64"), 2048),
    "Log-mels": (
        Column(name="input_features", dtype="float32", shape=(80,), axis=AXIS, served_as="float32"),
        400,
    ),
}


class Noise:
    """Gives each sample random values, which no real encoder could make this fast."""

    def __init__(self, column: Column, longest: int) -> None:
        self.fingerprint, self.columns, self.longest = column.name, [column], longest

    def encode(self, records) -> dict:
        dice, [column] = np.random.default_rng(records.values("identity")[0]), self.columns
        lengths = dice.integers(self.longest // 2, self.longest, len(records))
        values = dice.integers(2**30, size=(lengths.sum(), *column.shape), dtype="uint32")
        return {column.name: Ragged(values.view(column.dtype), lengths)}


def row_by_row(corpus: episodic.Corpus, name: str) -> Callable[[int], None]:
    store, dice = corpus.view.store, np.random.default_rng(0)
    stream = (corpus.path / f"{name}.npy").open("rb", buffering=0)
    offsets = store.values(name).strides[0] * store.offsets("steps")

    def read(episodes: int) -> None:
        for row in dice.integers(len(corpus), size=episodes * ROWS):
            os.pread(stream.fileno(), offsets[row + 1] - offsets[row], offsets[row])

    return read


def measured(size: int, kind: str, cache: Path) -> list[str]:
    column, longest = KINDS[kind]
    row_bytes = 3 * longest * prod(column.shape)
    samples = ({"text": str(n), "label": n % 100} for n in range(size // row_bytes))
    corpus = episodic.load(samples, encoder=Noise(column, longest), cache_dir=cache, workers=2)
    loader = episodic.Loader(episodic.Episodes(corpus, **SHAPE), 8)
    rivals = {"ours": taking(loader.__iter__, 8), "plain": row_by_row(corpus, column.name)}
    ours, plain = rates(rivals, turn=2).values()
    name = f"{kind}: {len(corpus):,} rows of {row_bytes / 1000:,.0f} kB"
    return [name, f"{ours:,.0f}", f"{plain:,.0f}", f"{ours / plain:.1f}x"]


def run(scratch: Path) -> None:
    size = int(TIMES_MEMORY * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    if shutil.disk_usage(scratch).free < 1.2 * size:
        print(f"\nA store larger than memory needs {1.2 * size / 1e9:,.0f} GB free in {scratch}.")
        return
    rows = []
    for kind in KINDS:
        rows.append(measured(size, kind, scratch / "large"))
        shutil.rmtree(scratch / "large")
    title = f"Episodes a second from a store of {size / 1e9:,.0f} GB, 5w 5s 5q"
    print_table(title, ["", "Ours", "Reading the rows, and no more", "Ratio"], rows)
