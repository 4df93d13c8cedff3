"""Generated tasks beside plain Python, and sequential MNIST and ListOps beside a `DataLoader`."""

import csv
import gzip
import random
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

import episodic
from benchmarks.peers import Indexed
from benchmarks.timing import at_least, print_table, rates, real_data, taking
from episodic import catalog
from episodic.sequences import pixel_order
from tests.plain_tasks import SPELT

BATCH = 64
dice = random.Random(0)

Pair = tuple[torch.Tensor, torch.Tensor]


def spelt(name: str) -> Callable[[], Pair]:
    *alphabets, make, solve = SPELT[name]
    inputs, outputs = ({symbol: n for n, symbol in enumerate(own)} for own in alphabets)
    eye = np.eye(len(inputs), dtype=np.float32)

    def one() -> Pair:
        text = make(dice)
        targets = np.array([outputs[symbol] for symbol in solve(text)])
        return torch.from_numpy(eye[[inputs[symbol] for symbol in text]]), torch.from_numpy(targets)

    return one


def copying(eye: np.ndarray = np.eye(10, dtype=np.float32)) -> Pair:  # noqa: B008
    wanted = dice.choices(range(1, 9), k=10)
    return torch.from_numpy(eye[wanted + [0] * 100 + [9] * 10]), torch.tensor(wanted)


def adding() -> Pair:
    steps = np.zeros((1000, 2), np.float32)
    steps[:, 0] = [dice.random() for _ in range(1000)]
    first, second = dice.randrange(500), dice.randrange(500, 1000)
    steps[first, 1] = steps[second, 1] = 1
    return torch.from_numpy(steps), torch.tensor([steps[first, 0] + steps[second, 0]])


def copy() -> Pair:
    tokens = torch.tensor(dice.choices(range(10), k=dice.randint(1, 20)))
    return tokens, tokens


def dummy() -> Pair:
    s = dice.randrange(10**4)
    values = [[((s + 2 * t + d) % 10 - 5) / 10 for d in range(2)] for t in range(2)]
    return torch.tensor(values), torch.tensor([(s + 4 + t) % 3 for t in range(2)])


def generated() -> list[list[str]]:
    plain = {name: spelt(name) for name in SPELT}
    plain |= {make.__name__: make for make in (copying, adding, copy, dummy)}
    rows = []
    for name, one in plain.items():

        def theirs(count: int, one: Callable[[], Pair] = one) -> None:
            for _ in range(count):
                inputs, targets = zip(*(one() for _ in range(BATCH)), strict=True)
                pad_sequence(inputs, True), pad_sequence(targets, True, -100)

        source = catalog.get(name, size=50_000, fresh=True).batches("train", batch_size=BATCH)
        rows.append(row(f"`{name}`", source, theirs))
    return rows


def row(name: str, source: object, theirs: Callable[[int], None]) -> list[str]:
    ours, plain = rates({"ours": taking(episodic.Loader(source).__iter__), "": theirs}).values()
    return [name, f"{BATCH * ours:,.0f}", f"{BATCH * plain:,.0f}", at_least(ours / plain, 10)]


def mnist(folder: Path, order: str) -> list[str]:
    pixels, labels = (
        np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=offset)
        for path, offset in zip(sorted(folder.glob("*.gz")), (16, 8), strict=True)
    )
    images, places = torch.tensor(pixels).view(-1, 28, 28), torch.tensor(pixel_order(order, 28, 28))

    def one(number: int) -> torch.Tensor:
        steps = images[number].view(784, 1) / 255
        return steps if order == "rows" else steps[places]

    source = catalog.get("mnist", folder, order=order).batches(
        "test", batch_size=BATCH, shuffle=True
    )
    loader = DataLoader(Indexed(one, labels.tolist()), BATCH, shuffle=True)
    return row(f"`mnist`, {order}", source, taking(loader.__iter__))


def listops(folder: Path) -> list[str]:
    with (folder / "test_d20s.tsv").open() as file:
        labels, sources = zip(*csv.reader(file, delimiter="\t"), strict=True)
    numbers: dict[str, int] = {}
    tokens = [
        [numbers.setdefault(word, len(numbers) + 3) for word in re.sub("[()]", "", text).split()]
        for text in sources
    ]

    def collate(items: list) -> tuple:
        rows, targets = zip(*items, strict=True)
        return pad_sequence(rows, True), torch.tensor([*map(len, rows)]), torch.tensor(targets)

    dataset = Indexed(lambda n: torch.tensor([*tokens[n][:2047], 2]), [*map(int, labels)])
    loader = DataLoader(dataset, BATCH, shuffle=True, collate_fn=collate)
    source = catalog.get("listops", folder).batches("test", batch_size=BATCH, shuffle=True)
    return row("`listops`", source, taking(loader.__iter__))


def padding(folder: Path) -> None:
    rows = []
    for options in (
        {"batch_size": 32},
        {"batch_size": 32, "by_length": True},
        {"max_tokens": 4096},
    ):
        masks = [
            b.attention_mask for b in catalog.get("listops", folder).batches("test", **options)
        ]
        share = 1 - sum(mask.sum() for mask in masks) / sum(mask.numel() for mask in masks)
        rows.append([f"`{', '.join(f'{k}={v}' for k, v in options.items())}`", f"{share:.1%}"])
    print_table("Padding of ListOps", ["", "Padding (target by length: under 10 %)"], rows)


def run(scratch: Path) -> None:
    cores = torch.get_num_threads()
    torch.set_num_threads(1)
    rows = generated()
    if folder := real_data("notmnist"):
        rows += [mnist(folder, "rows"), mnist(folder, "bit-reversal")]
        rows.append(listops(folder.with_name("listops")))
        padding(folder.with_name("listops"))
    print_table("Sequences a second", ["", "Ours", "Plain", "Ratio (target: 10x)"], rows)
    torch.set_num_threads(cores)
