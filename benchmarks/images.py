"""Omniglot episodes, augmented batches, and making a scenario."""

import random
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import episodic
from benchmarks import peers
from benchmarks.peers import Indexed, Shape
from benchmarks.timing import at_least, print_table, rates, real_data, seconds, taking, writing
from episodic import continual, images
from episodic.images.colour import STATISTICS

SHAPES = Shape(5, 1, 1), Shape(5, 5, 15), Shape(20, 1, 5)


def run(scratch: Path) -> None:
    cores = torch.get_num_threads()
    if omniglot := real_data("omniglot"):
        torch.set_num_threads(1)
        shutil.unpack_archive(omniglot / "images_background_small2.zip", scratch / "omniglot")
        for size in (28, 105):
            episodes(scratch / "omniglot", size)
        torch.set_num_threads(cores)
    records = np.random.default_rng(0).integers(0, 256, (50_000, 3074), np.uint8)
    records[:, 1] %= 100
    records.tofile(scratch / "train.bin")
    records[:10_000].tofile(scratch / "test.bin")
    corpus = episodic.load([scratch / "train.bin", scratch / "test.bin"])
    augmented(corpus, records, cores)
    scenario(corpus)


def episodes(folder: Path, size: int) -> None:
    corpus = episodic.load(folder, encoder=images.Pixels(size))
    files = sorted(folder.rglob("*.png"))
    labels = np.unique([str(file.parent) for file in files], return_inverse=True)[1].tolist()

    def decoded(row: int) -> torch.Tensor:
        image = Image.open(files[row]).convert("L").resize((size, size), Image.BILINEAR)
        return torch.from_numpy(np.asarray(image, np.float32)[None] / 255)

    held = list(map(decoded, range(len(files))))
    sets = {
        "decoding files": Indexed(decoded, labels),
        "in memory": Indexed(held.__getitem__, labels),
    }
    columns = []
    for shape in SHAPES:
        loader = episodic.Loader(episodic.Episodes(corpus, **shape._asdict()), 8)
        rivals = {"`Loader`, batches of 8": taking(loader.__iter__, 8)}
        for name, dataset in sets.items():
            rivals[f"learn2learn, {name}"] = peers.learn2learn_images(dataset, shape)
            rivals[f"easyfsl, {name}"] = peers.easyfsl_images(dataset, shape)
        rivals["The floor"] = writing(loader, 8)
        ours, *theirs, _ = (measured := rates(rivals)).values()
        columns.append({name: f"{rate:,.0f}" for name, rate in measured.items()})
        columns[-1]["Over the best decoding files (target: 10x)"] = at_least(
            ours / max(theirs[:2]), 10
        )
        columns[-1]["Over the best in memory (target: 3x)"] = at_least(ours / max(theirs[2:]), 3)
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    print_table(f"Omniglot episodes a second, {size}x{size}", ["", *map(str, SHAPES)], rows)


def augmented(corpus: episodic.Corpus, records: np.ndarray, cores: int) -> None:
    stored = records[:, 2:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1).copy()
    mean, deviation = torch.tensor(STATISTICS["cifar100"])[..., None, None]

    def one(row: int) -> torch.Tensor:
        left, top = random.randint(-2, 2), random.randint(-2, 2)
        image = Image.fromarray(stored[row]).crop((left, top, left + 32, top + 32))  # Pads too.
        if random.random() < 0.5:
            image = image.transpose(Image.FLIP_LEFT_RIGHT)
        pixels = torch.from_numpy(np.array(image)).permute(2, 0, 1).contiguous()
        return pixels.float().div_(255).sub_(mean).div_(deviation)

    batches = episodic.Batches(corpus, "train", batch_size=128, shuffle=True)
    steps = images.preprocessing("native", standardize="cifar100")
    rivals = {"ours": taking(episodic.Loader(batches, transform=steps).__iter__)}
    dataset = Indexed(one, records[:, 1].tolist())
    for workers in (0, cores):
        options = {"num_workers": workers, "persistent_workers": workers > 0}
        loader = torch.utils.data.DataLoader(dataset, 128, shuffle=True, **options)
        rivals[f"`DataLoader`, {workers} workers"] = taking(loader.__iter__)
    ours, *_ = (measured := rates(rivals, turn=1)).values()
    rows = [
        [name, f"{128 * ours:,.0f}", f"{128 * rate:,.0f}", at_least(ours / rate, 5)]
        for name, rate in list(measured.items())[1:]
    ]
    header = ["Beside", "Ours", "Theirs", "Ratio (target: 5x)"]
    print_table("Augmented 32x32 images a second, in batches of 128", header, rows)


def scenario(corpus: episodic.Corpus) -> None:
    taken = seconds({"made": lambda: continual.class_incremental(corpus, 10)})["made"]
    pixels = corpus.view.store._arrays.pop("pixel_values")  # Reading one would now be an error.
    tracemalloc.start()
    continual.class_incremental(corpus, 10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    row = [
        "60,000",
        f"{1000 * taken:.0f} ms",
        f"{peak / 1e6:.1f} MB",
        f"{pixels.nbytes / 1e6:.0f} MB",
    ]
    print_table(
        "A 10-stage scenario", ["Images", "Time", "Peak memory", "Pixels, left unread"], [row]
    )
