"""Images as sequences: MNIST, the forms of CIFAR-10, and Pathfinder."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from episodic.catalog import image_sets
from episodic.catalog.image_sets import PUBLISHED, idx_file
from episodic.catalog.registry import Download, register
from episodic.corpus.corpus import Corpus
from episodic.corpus.loading import load
from episodic.corpus.subsets import floor_of, held_out
from episodic.errors import DataError, EpisodicError, one_of, share, whole_number
from episodic.images import Cutout, Pixels, RandomCrop, RandomFlip, Standardize
from episodic.readers.discovery.listed_files import Entry, ListedFiles
from episodic.schema.names import natural_order
from episodic.sequences import SequenceData
from episodic.sequences.from_images import NextByte, PixelSteps
from episodic.sequences.orders import Order
from episodic.tensors.transforms import Transform

LONG_RANGE_ARENA = "https://github.com/google-research/long-range-arena"
# The published archive has this file with no content.
EMPTY_IN_PATHFINDER = ("pathfinder32", "curv_baseline", "imgs", "0", "sample_172.png")


def _augmenting(is_wanted: bool) -> list[Transform]:
    return [RandomCrop(padding=4, fill="symmetric"), RandomFlip()] if is_wanted else []


def with_val(corpus: Corpus, val: float, seed: int) -> Corpus:
    """Hold out a share of the training split, which keeps the whole part of the rest."""
    if "train" not in corpus.splits:
        return corpus
    size = len(corpus.sample_ids("train"))
    counts = {"val": size - floor_of(size, 1 - share("val", val))}
    return Corpus(corpus.view.then(partial(held_out, counts=counts, seed=seed)))


@register("mnist", PUBLISHED["mnist"])
def mnist(
    files: Download, order: Order = "bit-reversal", val: float = 0.1, split_seed: int = 42
) -> SequenceData:
    """Permuted MNIST, or with order="rows" sequential MNIST."""
    paths, absent = files.splits(train=idx_file("train"), test=idx_file("t10k"))
    return SequenceData(
        d_input=1 + (order == "transpose"),
        d_output=10,
        l_output=0,
        corpus=with_val(load(paths), val, split_seed),
        transform=[PixelSteps(order)],
        absent=absent,
    )


@register("cifar10", PUBLISHED["cifar10"])
def cifar10(
    files: Download,
    order: Order = "rows",
    grey: bool = False,
    tokens: bool = False,
    augment: bool = False,
    cutout: bool = False,
    val: float = 0.1,
    split_seed: int = 42,
) -> SequenceData:
    """CIFAR-10, a pixel a step."""
    if tokens and not grey:
        raise EpisodicError("Only grey images can be tokens. Pass grey=True too.")
    colour = Standardize((0.4914, 0.4822, 0.4465), (0.247, 0.243, 0.261))
    scaling = [] if tokens else [Standardize(122.6 / 255, 61 / 255) if grey else colour]
    cutting = [Cutout()] if cutout else []
    channels = 1 if grey else 3
    return SequenceData(
        d_input=256 if tokens else channels * (1 + (order == "transpose")),
        d_output=10,
        l_output=0,
        corpus=with_val(
            image_sets.cifar10(files, Pixels(channels=1) if grey else None), val, split_seed
        ),
        transform=[*_augmenting(augment), *scaling, *cutting, PixelSteps(order, tokens)],
    )


@register("cifar10-generation", PUBLISHED["cifar10"])
def cifar10_generation(
    files: Download,
    tokens: bool = True,
    planes: bool = False,
    mixtures: int = 0,
    augment: bool = False,
    val: float = 0.02,
    split_seed: int = 42,
) -> SequenceData:
    """Predict each next byte of a CIFAR-10 image."""
    return SequenceData(
        d_input=3 * 256 + 1 if tokens else 1,
        d_output=3 * whole_number("mixtures", mixtures) or 256,
        l_output=3072,
        corpus=with_val(image_sets.cifar10(files), val, split_seed),
        transform=[*_augmenting(augment), NextByte(tokens, planes, factored=False)],
    )


@register("cifar10-factored", PUBLISHED["cifar10"])
def cifar10_factored(
    files: Download,
    mixtures: int = 0,
    augment: bool = False,
    val: float = 0.02,
    split_seed: int = 42,
) -> SequenceData:
    """Predict each next pixel of a CIFAR-10 image."""
    return SequenceData(
        d_input=3,
        d_output=10 * whole_number("mixtures", mixtures) or 3 * 256,
        l_output=1024,
        corpus=with_val(image_sets.cifar10(files), val, split_seed),
        transform=[*_augmenting(augment), NextByte(tokens=False, planes=False, factored=True)],
    )


@register("pathfinder", LONG_RANGE_ARENA)
def pathfinder(
    files: Download,
    side: int = 32,
    difficulty: str = "curv_contour_length_14",
    pool: int = 1,
    tokens: bool = False,
    flatten: bool = True,
    val: float = 0.1,
    test: float = 0.1,
    split_seed: int = 42,
) -> SequenceData:
    """Whether a dashed path joins two dots."""
    one_of("side", side, (32, 64, 128, 256))
    if side % whole_number("pool", pool, least=1):
        raise EpisodicError(f"pool={pool} must divide side={side}.")
    folder = files.find(f"pathfinder{side}") / difficulty
    if not (entries := list(_pathfinder_entries(folder))):
        raise files.missing(f"'pathfinder{side}/{difficulty}/metadata/0.npy'")
    corpus = load({"train": ListedFiles(folder, entries)}, encoder=Pixels(channels=1))
    counts = {
        name: floor_of(len(corpus), share(name, own))
        for name, own in [("val", val), ("test", test)]
    }
    steps = PixelSteps("rows" if flatten else None, tokens, pool)
    return SequenceData(
        d_input=256 if tokens else 1,
        d_output=2,
        l_output=0,
        corpus=Corpus(corpus.view.then(partial(held_out, counts=counts, seed=split_seed))),
        transform=[steps] if tokens else [Standardize(0.5, 0.5), steps],
    )


def _pathfinder_entries(folder: Path) -> Iterator[Entry]:
    # Whatever their ending says, these files are text.
    for listing in sorted(folder.glob("metadata/[!.]*.npy"), key=lambda p: natural_order(p.stem)):
        lines = listing.read_text("utf-8-sig", "replace").splitlines()
        for number, fields in enumerate(map(str.split, lines), 1):
            if fields and (len(fields) < 4 or fields[3] not in ("0", "1")):
                raise DataError(
                    f"{listing}, line {number}: expected a folder, a file, a number and the label "
                    "0 or 1. Copy the file again."
                )
            if fields and (path := folder.joinpath(*fields[:2])).parts[-5:] != EMPTY_IN_PATHFINDER:
                yield path, {"label": fields[3]}
