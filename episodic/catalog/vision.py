"""Omniglot, and the continual-learning benchmarks of L2P."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from episodic import continual
from episodic.catalog import image_sets
from episodic.catalog.image_sets import PUBLISHED
from episodic.catalog.registry import Download, passing_to, register
from episodic.continual import Scenario
from episodic.corpus.corpus import Corpus
from episodic.corpus.loading import load
from episodic.errors import EpisodicError
from episodic.images import Pixels, preprocessing, with_rotations
from episodic.tensors.transforms import Transform

CORE50_TRAIN = ("s1", "s2", "s4", "s5", "s6", "s8", "s9", "s11")
CORE50_TEST = ("s3", "s7", "s10")
FIVE_DATASETS = ("cifar10", "mnist", "svhn", "notmnist", "fashion-mnist")


@dataclass(frozen=True, kw_only=True, repr=False)
class Benchmark(Scenario):
    """A scenario with the settings that it is published with.

    Attributes:
        transform: For `Loader` and for `AccuracyMatrix.evaluate` alike.
        batch_size: Rows on each device.
        epochs: Passes over each stage.
        masked: Whether training hides the logits of other stages' classes.
    """

    transform: list[Transform]
    batch_size: int = 16
    epochs: int = 5
    masked: bool = True


def _benchmark(scenario: Scenario, options: dict[str, Any], **settings: Any) -> Benchmark:
    transform = preprocessing(**options)
    return Benchmark(scenario.stages, scenario.shared_test, transform=transform, **settings)


def _resizing_encoder(options: dict[str, Any]) -> Pixels:
    """Return the encoder that does the first resize, for images of many sizes."""
    mode = options.get("mode")
    size = 32 if mode == "native" else options.get("resize", 256)
    return Pixels(size, channels=3, aspect="crop" if mode == "imagenet" else "stretch")


@register("omniglot", "https://github.com/brendenlake/omniglot/tree/master/python")
def omniglot(files: Download, size: int | None = 28, rotations: bool = False) -> Corpus:
    """A corpus of handwritten characters, whose test alphabets are not among the training ones."""
    whole, small = ("background", "evaluation"), ("background_small1", "background_small2")
    is_small = not files.look_for(*_zip_or_folder(whole[0])) and files.look_for(
        *_zip_or_folder(small[0])
    )
    train, test = (files.find(*_zip_or_folder(name)) for name in (small if is_small else whole))
    corpus = load({"train": train, "test": test}, encoder=Pixels(size))
    seen = {name.partition("/")[0] for name in corpus.classes("train")}
    unseen = [name for name in corpus.classes("test") if name.partition("/")[0] not in seen]
    kept = corpus.select(split="test", label=unseen).sample_ids()
    corpus = corpus.take([*corpus.sample_ids("train"), *kept])
    return with_rotations(corpus) if rotations else corpus


def _zip_or_folder(name: str) -> tuple[str, str]:
    return f"images_{name}.zip", f"images_{name}"


@register("split-cifar100", PUBLISHED["cifar100"])
@passing_to(preprocessing)
def split_cifar100(
    files: Download, stages: int = 10, seed: int | None = None, **options: Any
) -> Benchmark:
    """CIFAR-100, class-incremental."""
    return _benchmark(
        continual.class_incremental(image_sets.cifar100(files), stages, seed), options
    )


@register("gaussian-cifar100", PUBLISHED["cifar100"])
@passing_to(preprocessing)
def gaussian_cifar100(
    files: Download, devices: int = 1, seed: int = 0, shuffle_classes: bool = False, **options: Any
) -> Benchmark:
    """CIFAR-100 on the Gaussian task-free schedule."""
    scenario = continual.gaussian(
        image_sets.cifar100(files),
        batch_size=Benchmark.batch_size * devices,
        seed=seed,
        shuffle_classes=shuffle_classes,
    )
    return _benchmark(scenario, options, epochs=1)


@register("5-datasets", "each data set's own site; put each in a folder of its name")
@passing_to(preprocessing)
def five_datasets(
    files: Download, sets: Sequence[str] = FIVE_DATASETS, **options: Any
) -> Benchmark:
    """Data sets in sequence, each in the folder of its name."""
    if isinstance(sets, str):
        raise EpisodicError(f"sets must be a list of folder names, such as [{sets!r}].")
    corpora = {}
    for name in sets:
        download = Download(files.root / name, PUBLISHED.get(name, files.published))
        if name in image_sets.OPENERS:
            corpora[name] = image_sets.OPENERS[name](download)
        else:
            encoder = Pixels() if name == "notmnist" else _resizing_encoder(options)
            corpora[name] = image_sets.any_format(download, encoder)
    return _benchmark(continual.in_sequence(corpora), options)


@register("split-imagenet-r", "https://github.com/hendrycks/imagenet-r")
@passing_to(preprocessing)
def split_imagenet_r(
    files: Download, stages: int = 10, seed: int | None = None, tuning: bool = False, **options: Any
) -> Benchmark:
    """ImageNet-R, class-incremental. Tuning scores on a fifth of the training images."""
    folder = files.find("n01443537").parent
    corpus = load(folder, encoder=_resizing_encoder(options)).split(
        "sample", train=0.64, val=0.16, test=0.2
    )
    if (found := len(corpus.classes())) != 200:
        raise files.missing(f"200 class folders, not {found},")
    if not tuning:
        corpus = corpus.rename_splits(val="train")
    scenario = continual.class_incremental(corpus, stages, seed, test="val" if tuning else "test")
    return _benchmark(scenario, options, batch_size=24, epochs=50)


@register("core50", "https://vlomonaco.github.io/core50/")
@passing_to(preprocessing)
def core50(files: Download, within_domains: bool = False, **options: Any) -> Benchmark:
    """CORe50, domain-incremental. `within_domains` tests on a fifth of each training session."""
    folder = files.look_for("core50_128x128.zip") or files.find("s1").parent
    corpus = load(folder, layout="{domain}/{label}/*.png")
    sessions = CORE50_TRAIN + (() if within_domains else CORE50_TEST)
    if absent := [session for session in sessions if session not in corpus.tasks()]:
        raise files.missing(f"the session {absent[0]!r}")
    if short := [session for session in sessions if len(corpus.classes(task=session)) != 50]:
        raise files.missing(f"50 objects in the session {short[0]!r}")
    if within_domains:
        corpus = corpus.select(task=sessions).split("sample", train=0.8, test=0.2)
    else:
        corpus = corpus.split("task", train=CORE50_TRAIN, test=CORE50_TEST)
    return _benchmark(continual.domain_incremental(corpus, "task"), options, masked=False)
