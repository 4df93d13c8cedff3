"""Plan an epoch of plain batches: which items it has, in what order, and where batches end."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from episodic import rng
from episodic.columns import Array
from episodic.corpus.subsets import floor_of
from episodic.errors import EpisodicError, SamplingError, share, whole_number
from episodic.rng import Ints


@dataclass(frozen=True, kw_only=True)
class BatchOptions:
    """The arguments of `Batches` that decide an epoch, and the number of `ranks` it is for."""

    batch_size: int | None
    shuffle: bool
    seed: int
    drop_last: bool
    by_length: bool
    max_tokens: int | None
    halve_above: int | None
    halve_labels_above: int | None
    subset: int | float | None
    repeat: bool
    parts: int
    streams: bool
    ranks: int = 1

    def __post_init__(self) -> None:
        whole_number("seed", self.seed, least=None)
        for name in ("batch_size", "max_tokens", "halve_above", "halve_labels_above", "parts"):
            if (value := getattr(self, name)) is not None:
                whole_number(name, value, least=1)
        if self.batch_size is None and self.max_tokens is None:
            raise EpisodicError("Give batch_size=, max_tokens= or both.")
        halves = self.halve_above or self.halve_labels_above
        if halves and (self.max_tokens or not self.by_length):
            raise EpisodicError(
                "Halving needs by_length=True and a batch_size, without max_tokens."
            )
        if self.streams and (self.shuffle or self.by_length or self.max_tokens or self.subset):
            raise EpisodicError("Streams run through the items in order: no shuffling or sorting.")
        if self.repeat and self.subset is None:
            raise EpisodicError("repeat=True repeats a subset. Give subset= too.")


class Epoch(NamedTuple):
    """Batch `b` holds the items `order[bounds[b] : bounds[b + 1]]`."""

    order: Ints
    bounds: Ints


def chosen_items(options: BatchOptions, split: str, items: Ints, epoch: int) -> Ints:
    """Return those of `items` that an epoch has, in its order."""
    if options.subset is not None:
        size, subset = len(items), options.subset
        is_share = isinstance(subset, float)
        kept = (
            floor_of(size, share("subset", subset)) if is_share else whole_number("subset", subset)
        )
        if not 0 < kept <= size:
            raise SamplingError(f"subset={subset} asks for {kept:,} of {size:,} samples.")
        items = items[np.sort(rng.permutation(rng.key("subset", split, options.seed), size)[:kept])]
        if options.repeat:
            items = np.tile(items, floor_of(1, 1 / subset) if is_share else size // kept)
    whole_pass, part = divmod(epoch, options.parts)
    if options.shuffle:
        stream = rng.key("batches", split, options.seed, whole_pass)
        items = items[rng.permutation(stream, len(items))]
    return np.array_split(items, options.parts)[part]


def in_batches(
    options: BatchOptions, items: Ints, lengths: Callable[[str], Ints], stream: rng.Words
) -> Epoch:
    """Cut `items` into batches. `lengths` gives all lengths of `"inputs"` or `"labels"`, by id."""
    size = options.batch_size or len(items)
    if options.streams:
        streams = size * options.ranks
        if len(items) < streams:
            raise SamplingError(f"{len(items):,} items cannot fill {streams:,} streams. Use fewer.")
        items = items[: len(items) - len(items) % streams].reshape(streams, -1).T.ravel()
    elif options.drop_last and not options.max_tokens:
        items = items[: len(items) - len(items) % size]
    bounds = np.r_[np.arange(0, len(items), size), len(items)]
    if not (options.by_length or options.max_tokens) or not len(items):
        return Epoch(items, bounds)

    items = items[np.argsort(-lengths("inputs")[items], kind="stable")]
    if options.max_tokens:
        bounds = filled_bounds(lengths("inputs")[items], options.max_tokens, size)
    too_long: Array = np.zeros(len(bounds) - 1, bool)
    for of, limit in (("inputs", options.halve_above), ("labels", options.halve_labels_above)):
        if limit:
            too_long |= np.maximum.reduceat(lengths(of)[items], bounds[:-1]) > limit
    bounds = np.union1d(bounds, bounds[:-1][too_long & (np.diff(bounds) == size)] + size // 2)
    if not options.shuffle:
        return Epoch(items, bounds)
    batch_order = rng.permutation(stream, len(bounds) - 1)
    sizes = np.diff(bounds)
    order = batch_order.argsort().repeat(sizes).argsort(kind="stable")
    return Epoch(items[order], np.r_[0, sizes[batch_order].cumsum()])


def filled_bounds(lengths: Ints, budget: int, most_rows: int) -> Ints:
    """Return the bounds of batches whose padded size is within `budget`, for falling `lengths`.

    >>> filled_bounds(np.array([5, 4, 3, 3, 2, 1]), budget=10, most_rows=9)
    array([0, 2, 5, 6])
    """
    if lengths[0] > budget:
        raise SamplingError(
            f"The longest sample is {lengths[0]:,} long, over max_tokens={budget}. Raise that."
        )
    bounds = [0]
    while (start := bounds[-1]) < len(lengths):
        rows = min(budget // max(int(lengths[start]), 1), most_rows)
        bounds.append(min(start + rows, len(lengths)))
    return np.array(bounds)
