"""Generated tasks, and recipes on files written to the published layouts."""

import numpy as np

from episodic import (
    Loader,
    catalog,
    sequences,
)
from tests.image_files import (
    noise,
    write_cifar,
    write_cifar10,
    write_folders,
    write_image,
    write_mnist,
)
from tests.sound_files import clip, write_commands, write_manifest, write_sound
from tests.stored_sources.common import batches, episodes, two_at_a_time, write_books


def generated(root):
    options = {
        "copying": {"delay": 5, "variable": True},
        "adding": {"length": 12},
        "12ax": {},
        "episodic-copy": {},
        "xml": {},
        "variable-assignment": {},
        "copy": {},
        "dummy": {},
    }
    for name, own in options.items():
        data = catalog.get(name, size=20, val=0.3, **own)
        for split in ("train", "val"):
            yield f"{name} {split}", Loader(data.batches(split, batch_size=2, seed=5))
    source = catalog.get("copying", size=20, delay=5).batches("train", batch_size=2, resolution=1)
    yield "windows", Loader(sequences.Windows(source, 10, overlap=3))
    ragged = [{"input_ids": list(range(n + 1)), "labels": [n] * (n + 1)} for n in range(8)]
    yield "ragged arrays", Loader(batches(sequences.Arrays(ragged)))
    stacked = {"input_values": noise(8, 4, 2) / np.float32(4), "labels": np.arange(8)}
    yield "stacked arrays", Loader(batches(sequences.Arrays(stacked)))


def write_downloads(root):
    write_mnist(root / "mnist")
    write_cifar10(root / "cifar10")
    write_cifar(root / "cifar100/train.bin", 200, 100)
    write_cifar(root / "cifar100/test.bin", 100, 100, seed=1)
    write_books(root / "librispeech")
    words = ["yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go"]
    write_commands(root / "commands", words, each=3)
    for name in ("background", "evaluation"):
        write_folders(
            root / f"omniglot/images_{name}", [f"{name}/{n}" for n in "ab"], 3, (8, 8), len(name)
        )
    for number in range(8):
        write_sound(root / f"fsdd/recordings/{number % 2}_s{number // 2}_0.wav", clip(400, number))
    for name in (
        "imdb",
        "listops",
        "aan",
        "enwik8",
        "bidmc/RR/reshuffle",
        "pathfinder32/curv_baseline/metadata",
    ):
        (root / name).mkdir(parents=True)
    for folder in ("train/neg", "train/pos", "test/neg", "test/pos"):
        (root / "imdb" / folder).mkdir(parents=True)
        for number in range(3):
            (root / "imdb" / folder / f"{number}_1.txt").write_text(f"{folder} film" + "!" * number)
    sources = "".join(f"( [MAX {n} ) 2 ]\t{max(n, 2)}\n" for n in range(6))
    (root / "listops/basic_train.tsv").write_text("Source\tTarget\n" + sources)
    for name in ("train", "eval", "test"):
        pairs = "".join(f"{n % 2}.0\tP1\tP2\t{'ab' * n}a\t{name}\n" for n in range(6))
        (root / f"aan/new_aan_pairs.{name}.tsv").write_text(pairs)
    (root / "enwik8/enwik8").write_bytes(bytes(noise(100) % 7 * 30))
    for seed, name in enumerate(("train", "valid", "test")):
        np.save(root / f"bidmc/RR/reshuffle/{name}x.npy", noise(6, 5, 2, seed=seed) / 8)
        np.save(root / f"bidmc/RR/reshuffle/{name}y.npy", noise(6, 1, seed=seed) / 8)
    paths = root / "pathfinder32/curv_baseline"
    (paths / "metadata/0.npy").write_text(
        "".join(f"imgs/0 {n}.png {n} {n % 2} 1.0 6\n" for n in range(10))
    )
    for number in range(10):
        write_image(paths / f"imgs/0/{number}.png", noise(32, 32, seed=number))
    names = [f"{n % 2}-1-{n}" for n in range(10)]
    labelled = {name: {"length": 3 + n, "label": f"{n}_1"} for n, name in enumerate(names)}
    write_manifest(root / "features", "train", labelled)
    write_manifest(
        root / "linear", "train", {name: {"length": 3 + n} for n, name in enumerate(names)}, 5
    )
    (root / "features/aligned").mkdir()
    for number, name in enumerate(names):
        np.save(root / f"features/aligned/{name}.npy", np.arange(3 + number) % 4)
    scored = {f"video{n // 2}_{n}": {"length": 9 - n, "score": n * 0.7 - 2.5} for n in range(8)}
    write_manifest(root / "sentiment", "train", scored)


def recipes(root):
    write_downloads(root)
    sequence_recipes = [
        ("mnist", "mnist", {}),
        ("cifar10", "cifar10", {"order": "hilbert", "augment": True, "cutout": True}),
        ("cifar10", "cifar10", {"grey": True, "tokens": True}),
        ("cifar10-generation", "cifar10", {}),
        ("cifar10-factored", "cifar10", {}),
        ("imdb", "imdb", {"min_count": 1}),
        ("listops", "listops", {}),
        ("aan", "aan", {}),
        ("pathfinder", "pathfinder32", {"difficulty": "curv_baseline", "pool": 2}),
        ("bidmc", "bidmc", {}),
        ("bidmc", "bidmc", {"prediction": True}),
        ("enwik8", "enwik8", {"length": 8, "held_out": 20}),
        ("speech-commands", "commands", {"drop": 30}),
        ("speech-commands", "commands", {"mfcc": True}),
        ("librispeech", "librispeech", {}),
        ("stored-features", "features", {}),
        ("stored-features", "features", {"text_only": True}),
        ("stored-features", "features", {"frame_labels": "aligned"}),
        ("stored-features", "features", {"spectrograms": "../linear"}),
        ("speakers", "features", {"min_count": 2}),
        ("sentiment", "sentiment", {}),
        ("sentiment", "sentiment", {"mode": "regression", "division": "groups", "stride": 2}),
    ]
    for name, folder, options in sequence_recipes:
        data = catalog.get(name, root / folder, **options)
        yield " ".join([name, *options]), Loader(data.batches("train", batch_size=2, seed=5))
    yield (
        "omniglot",
        two_at_a_time(
            episodes(catalog.get("omniglot", root / "omniglot", rotations=True), "train")
        ),
    )
    yield "fsdd", two_at_a_time(episodes(catalog.get("fsdd", root / "fsdd")))
    benchmarks = [
        ("split-cifar100", "cifar100", {"seed": 1}),
        ("5-datasets", ".", {"sets": ["cifar10", "mnist"]}),
    ]
    for name, folder, options in benchmarks:
        benchmark = catalog.get(name, root / folder, mode="native", **options)
        yield name, Loader(batches(list(benchmark)[1].train), transform=benchmark.transform)
