"""`Batches`: a whole split in plain batches."""

import copy
import warnings
from collections.abc import Callable
from dataclasses import fields, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from episodic import rng
from episodic.columns import Array
from episodic.corpus.corpus import Corpus, checked_corpus
from episodic.corpus.numbering import refuse_classes_with_two_numbers
from episodic.errors import EpisodicError, SamplingError, whole_number
from episodic.plans.batches import BatchOptions, Epoch, chosen_items, in_batches
from episodic.plans.draws import Slots
from episodic.rng import Ints
from episodic.sources.ahead import ReadAhead
from episodic.sources.batch_source import BatchSource
from episodic.sources.items import CorpusItems, Items, Prepared
from episodic.tensors.filler import mark_filler, places_with_filler
from episodic.tensors.samples import Samples
from episodic.tensors.transforms import stable_name


class _Current(NamedTuple):
    number: int
    plan: Epoch
    bounds: list[int]
    ahead: ReadAhead[Prepared]
    chosen: str | None  # A digest of what `only` kept.


class Batches(BatchSource):
    """The samples of one split in batches, each padded to its longest row.

    Labels are the task's own class numbers, the same in every split. Iterating goes through one
    epoch after another; a `Loader` adds ranks, a device and resuming.

    Args:
        corpus: The samples: a corpus, or `sequences.Arrays`.
        split: The split to serve. It may be left out if the corpus has only one.
        batch_size: The rows in a batch. The last may have fewer.
        shuffle: Whether each epoch has a new order. Otherwise rows come in file order.
        seed: Chooses the orders, and the subset.
        task: Serves only this task.
        drop_last: Whether to leave out a last batch, or a last step of all ranks, that is not full.
        pad_last: Whether to fill up such a batch instead. `valid` then marks the real rows.
        pad_to: Widths are rounded up to a multiple of this.
        by_length: Whether batches hold rows of similar length, longest first unless shuffled.
        max_tokens: Fills such batches up to this many steps, padding included.
        halve_above: A full batch by length is cut in two if its longest input exceeds this.
        halve_labels_above: The same for its longest row of labels.
        subset: A count, or as a float a share, of the samples: the same ones in every epoch.
        repeat: Whether the subset comes as often as it fits into the whole.
        parts: Cuts each pass over the samples into this many epochs.
        only: Given an epoch's sample ids and its number from 0, returns whether to keep each.
        order: The sample ids to serve, in place of the whole split in file order.
        streams: Whether each row continues the same row of the batch before.
    """

    in_fingerprint = ("corpus", "split", "order", "only", *(f.name for f in fields(BatchOptions)))

    def __init__(
        self,
        corpus: Corpus | Items,
        split: str | None = None,
        *,
        batch_size: int | None = None,
        shuffle: bool = False,
        seed: int = 0,
        task: str | None = None,
        drop_last: bool = False,
        pad_last: bool = False,
        pad_to: int | None = None,
        by_length: bool = False,
        max_tokens: int | None = None,
        halve_above: int | None = None,
        halve_labels_above: int | None = None,
        subset: int | float | None = None,
        repeat: bool = False,
        parts: int = 1,
        only: Callable[[Ints, int], Array] | None = None,
        order: Any = None,
        streams: bool = False,
    ) -> None:
        self.items = _items(corpus, split, task)
        self.options = BatchOptions(
            batch_size=batch_size,
            shuffle=bool(shuffle),
            seed=seed,
            drop_last=bool(drop_last),
            by_length=bool(by_length),
            max_tokens=max_tokens,
            halve_above=halve_above,
            halve_labels_above=halve_labels_above,
            subset=subset,
            repeat=bool(repeat),
            parts=parts,
            streams=bool(streams),
        )
        self.split, self.batch_size, self.seed = self.items.split, batch_size, int(seed)
        self.is_training = self.items.is_training
        self.drop_last, self.pad_last, self._only = drop_last, pad_last, only
        if pad_last and (drop_last or max_tokens or streams):
            raise EpisodicError(
                "pad_last=True cannot be combined with drop_last, max_tokens or streams."
            )
        self._pad_to = 1 if pad_to is None else whole_number("pad_to", pad_to, least=1)
        if pad_to is not None:
            self._lengths(0, "inputs")  # This refuses inputs of one fixed length.
        self._given = None if order is None else self.items.checked_ids(order)
        if self._given is not None and not np.isin(self._given, self.items.ids).all():
            raise EpisodicError(f"order= names samples that are not in the split {self.split!r}.")
        self._epochs_differ = bool(shuffle or parts > 1 or only or self.items.changes)
        self._current: _Current | None = None
        self._epoch(0)  # Planned now, so that wrong settings fail here.

    @property
    def classes(self) -> list[str | None]:
        """The name of each label, and so the size of a head. A column no sample names is None."""
        if not isinstance(self.items, CorpusItems):
            raise EpisodicError("Only the classes of a corpus have names.")
        return self.items.labels.names()

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the samples, their order and the settings."""
        is_seeded = self.options.shuffle or self.options.subset is not None
        # Defaults are left out, so that adding an option does not outdate saved states.
        options = {name: value for name, value in vars(self.options).items() if value}
        options["seed"] = is_seeded and str(self.seed)
        chosen = self._given, self._only and stable_name(self._only)
        return rng.digest("batches", self.items.fingerprint, self.split, options, chosen)

    @cached_property
    def settings_digest(self) -> str:
        return rng.digest(super().settings_digest, self.items.targets_digest)

    def order_digest(self, epoch: int) -> str | None:
        return self._epoch(epoch).chosen

    def __repr__(self) -> str:
        size = f"{self.batch_size} rows" if self.batch_size else f"{self.options.max_tokens} tokens"
        return f"<Batches of split {self.split!r}: {self.count:,} of {size}>"

    def count_of(self, epoch: int) -> int:
        return len(self._epoch(epoch).bounds) - 1

    def order(self, epoch: int) -> Ints:
        """Return the sample ids in the order that `epoch` serves them."""
        return self._epoch(epoch).plan.order.copy()

    def sizes(self, epoch: int) -> tuple[Ints, Ints | None]:
        order, bounds = self._epoch(epoch).plan
        if self.items.lengths("inputs", epoch) is None:
            return np.diff(bounds), None
        lengths = self._lengths(epoch, "inputs")[order]
        return np.diff(bounds), np.maximum.reduceat(lengths, bounds[:-1])

    def for_ranks(self, world_size: int) -> Self:
        if not self.options.streams or world_size == self.options.ranks:
            return self
        shared = copy.copy(self)
        shared.options = replace(self.options, ranks=world_size)
        vars(shared).pop("fingerprint", None)
        return shared

    def gather(self, sample_ids: Any) -> Samples:
        """Return any of the samples as one batch."""
        return self._gathered(self.items.checked_ids(sample_ids), 0)

    def fetch(self, indices: range, epoch: int, step: range, stack: bool) -> Samples:
        _, plan, bounds, ahead, _ = self._epoch(epoch)
        index = indices.start if indices else len(bounds)  # Past the end, batches are empty.
        prepared, place = ahead.find(index, 1, partial(self._prepare, plan, epoch))
        rows = bounds[min(step.stop, len(bounds) - 1)] - bounds[step.start]
        batch = prepared.block.one(place, prepared.metadata._replace(global_size=rows))
        if self.pad_last and self.batch_size and len(batch) < self.batch_size:
            start = bounds[index] if len(batch) else 0
            places, is_filler = places_with_filler(
                np.array([start]), np.array([len(batch)]), self.batch_size
            )
            batch = replace(self._gathered(plan.order[places[0]], epoch), metadata=batch.metadata)
            mark_filler(batch, is_filler[0])
        if self.options.streams:
            batch.extras["reset"] = torch.tensor(index < self.options.ranks)
        return batch

    def _gathered(self, ids: Ints, epoch: int) -> Samples:
        block, metadata, _ = self.items.prepare(ids, np.array([0, len(ids)]), epoch, self._pad_to)
        return block.one(0, metadata)

    def _prepare(self, plan: Epoch, epoch: int, indices: Ints) -> Prepared:
        starts, stops = (plan.bounds.take(at, mode="clip") for at in (indices, indices + 1))
        slots = Slots.of(stops - starts)
        ids = plan.order[starts[slots.owner] + slots.rank]
        prepared = self.items.prepare(ids, slots.offsets, epoch, self._pad_to)
        # Even an empty batch counts as some rows, which limits how far ahead is planned.
        return prepared._replace(rows=max(prepared.rows, 8 * len(indices)))

    def _epoch(self, epoch: int) -> _Current:
        if not self._epochs_differ:
            epoch = 0
        current = self._current  # Read once: another thread may replace it.
        if current is None or current.number != epoch:
            ids = self.items.ids if self._given is None else self._given
            ids = chosen_items(self.options, self.split, ids, epoch)
            if self._only and len(ids):
                kept = np.asarray(self._only(ids.copy(), epoch))
                if kept.dtype.kind != "b" or kept.shape != ids.shape:
                    raise EpisodicError("only= must return True or False for each sample id.")
                ids = ids[kept]
            if not len(ids):
                raise SamplingError(f"Epoch {epoch} has no samples. Use fewer parts, or keep more.")
            stream = rng.key("turns", self.split, self.seed, epoch)
            plan = in_batches(self.options, ids, partial(self._lengths, epoch), stream)
            # Of their places in the split, since saving a corpus gives its samples new ids.
            chosen = rng.digest(self.items.ids.searchsorted(ids)) if self._only else None
            current = _Current(epoch, plan, plan.bounds.tolist(), ReadAhead(), chosen)
            self._current = current
        return current

    def _lengths(self, epoch: int, of: str) -> Ints:
        lengths = self.items.lengths(of, epoch)
        if lengths is None:
            raise EpisodicError(
                f"These {of} are stored at one length, so by_length, max_tokens, halving and "
                "pad_to have nothing to work on. Use a plain batch_size."
            )
        return lengths + -lengths % self._pad_to

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_current": None}  # It refers to the store's mapped columns.


def _items(corpus: Corpus | Items, split: str | None, task: str | None) -> Items:
    if isinstance(corpus, Items):
        if task is not None or split not in (None, corpus.split):
            raise EpisodicError(f"These samples are all of split {corpus.split!r}, and of no task.")
        return corpus
    split = checked_corpus(corpus, "Batches").view.split_named(split)
    if task is not None:
        return CorpusItems(corpus.select(split=split, task=task), split)
    refuse_classes_with_two_numbers(corpus.view, split)
    items = CorpusItems(corpus, split)
    if not items.labels.agree:
        warnings.warn(
            f"{items.labels.disagreement}, so a label's meaning depends on its row. "
            "Pass task= to serve one.",
            stacklevel=3,
        )
    return items
