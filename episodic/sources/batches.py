"""`Batches`: a whole split in plain batches, for fine-tuning and testing."""

import itertools
import operator
import warnings
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import xxhash

from episodic import rng
from episodic.columns import IGNORED
from episodic.errors import whole_number
from episodic.plans.draws import Draw, Slots
from episodic.rng import Ints
from episodic.sources.ahead import ReadAhead
from episodic.store.corpus import Corpus, checked_corpus
from episodic.store.labels import Labels
from episodic.tensors.gather import Block, Gather
from episodic.tensors.logits import TeacherLogits
from episodic.tensors.samples import Samples


class _Planned(NamedTuple):
    block: Block
    rows: int


class _Epoch(NamedTuple):
    number: int
    order: Ints
    ahead: ReadAhead[_Planned]


class Batches:
    """The samples of one split, `batch_size` at a time, each batch padded to its longest row.

    Labels are the task's own class numbers, the same in every split. Iterating goes through one
    epoch after another; a `Loader` adds ranks, a device and resuming.

    Args:
        corpus: The samples.
        split: The split to serve. It may be left out if the corpus has only one.
        batch_size: The rows in a batch. The last may have fewer.
        shuffle: Whether each epoch has a new order. Otherwise rows come in file order.
        seed: Chooses the orders.
        task: Serves only this task.
        drop_last: Whether to leave out a last batch, or a last step of all ranks, that is not full.
        pad_last: Whether to fill up such a batch instead. `valid` then marks the real rows.
        pad_to: Widths are rounded up to a multiple of this.
    """

    stackable = False

    def __init__(
        self,
        corpus: Corpus,
        split: str | None = None,
        *,
        batch_size: int,
        shuffle: bool = False,
        seed: int = 0,
        task: str | None = None,
        drop_last: bool = False,
        pad_last: bool = False,
        pad_to: int | None = None,
    ) -> None:
        checked_corpus(corpus, "Batches")
        self.split = corpus.view.split_named(split)
        self.corpus = corpus if task is None else corpus.select(split=self.split, task=task)
        self.batch_size = whole_number("batch_size", batch_size, least=1)
        self.seed = whole_number("seed", seed, least=None)
        self.shuffle, self.drop_last = bool(shuffle), drop_last
        self.pad_last = pad_last
        self._pad_to = 1 if pad_to is None else whole_number("pad_to", pad_to, least=1)
        self._passes = 0
        self._prepare()
        if not self._labels.agree:
            warnings.warn(
                f"{self._labels.disagreement}, so a label's meaning depends on its row. "
                "Pass task= to serve one.",
                stacklevel=2,
            )

    def _prepare(self) -> None:
        store = self.corpus.view.store
        rows = self.corpus.sample_ids(self.split)
        self._rows = rows[~store.arrays["augmented"][rows]]
        whole, rest = divmod(len(self._rows), self.batch_size)
        self.count = whole + (rest > 0 and not self.drop_last)
        self._served = min(self.count * self.batch_size, len(self._rows))

        self._labels = labels = Labels(self.corpus.view, self.split)
        self._gather = Gather(store, self._pad_to)
        self._logits = TeacherLogits(store, np.zeros(len(store.tasks), bool))
        self._about = self._gather.about(labels.count, self._logits.why_not(labels.tasks))
        self._epoch: _Epoch | None = None

    @property
    def classes(self) -> list[str | None]:
        """The name of each label, and so the size of a head. A column no sample names is None."""
        return self._labels.names()

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the samples, their order and the settings."""
        identities = self.corpus.view.store.arrays["identity"][self._rows]
        order = xxhash.xxh3_128_hexdigest(identities.astype("<u8").tobytes())
        settings = self.split, self.batch_size, self.count, self.shuffle and str(self.seed)
        return rng.digest("batches", self.corpus.fingerprint, order, settings)

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Samples:
        """Return a batch of the first epoch."""
        index = range(self.count)[operator.index(index)]
        return self._alone(index, 0)

    def __iter__(self) -> Iterator[Samples]:
        epoch, self._passes = self._passes, self._passes + 1
        yield from map(self._alone, range(self.count), itertools.repeat(epoch))

    def __repr__(self) -> str:
        return f"<Batches of split {self.split!r}: {self.count:,} of {self.batch_size} rows>"

    def order(self, epoch: int) -> Ints:
        """Return the sample ids in the order that `epoch` serves them."""
        if not self.shuffle:
            return self._rows[: self._served].copy()
        stream = rng.key("batches", self.split, self.seed, epoch)
        return self._rows[rng.permutation(stream, len(self._rows))[: self._served]]

    def gather(self, sample_ids: Any) -> Samples:
        """Return any of the samples as one batch."""
        rows = self.corpus.checked_ids(sample_ids)
        return self._block(rows, np.array([0, len(rows)])).one(0, self._about)

    def fetch(self, indices: range, epoch: int, step: range, stack: bool) -> Samples:
        """Return a batch for a `Loader`."""
        epoch *= self.shuffle
        if (current := self._epoch) is None or current.number != epoch:
            current = self._epoch = _Epoch(epoch, self.order(epoch), ReadAhead())
        # A batch past the end has no rows.
        index = indices.start if indices else self.count
        planned, place = current.ahead.find(index, 1, partial(self._plan, current.order))
        rows = min(step.stop * self.batch_size, self._served) - step.start * self.batch_size
        about = self._gather.about(self._about.ways, self._about.no_logits, rows)
        batch = planned.block.one(place, about)
        if self.pad_last and len(batch) < self.batch_size:
            real = len(batch)
            batch = self.gather(np.r_[batch.sample_ids, [self._rows[0]] * (self.batch_size - real)])
            batch.labels[real:], batch.sample_ids[real:] = IGNORED, -1
        return batch

    def _alone(self, index: int, epoch: int) -> Samples:
        return self.fetch(range(index, index + 1), epoch, range(index, index + 1), False)

    def _plan(self, order: Ints, indices: Ints) -> _Planned:
        starts = indices * self.batch_size
        slots = Slots.of(np.clip(len(order) - starts, 0, self.batch_size))
        block = self._block(order[starts[slots.owner] + slots.rank], slots.offsets)
        width = 1 + self._about.ways // 8 * self.corpus.view.store.has_teacher
        return _Planned(block, len(indices) * self.batch_size * width)

    def _block(self, rows: Ints, offsets: Ints) -> Block:
        store = self.corpus.view.store
        cells = store.arrays["cell"].take(rows)
        labels, logits = self._labels.of_cell.take(cells), None
        if store.has_teacher and not self._about.no_logits:
            tasks, numbers = (
                store.cells["task"].take(cells),
                np.arange(self._about.ways) - self._labels.first,
            )
            columns = np.where(
                (numbers >= 0) & (numbers < self._labels.widths[tasks, None]), numbers, -1
            )
            # Tasks may mix within a batch, so each row is a segment of its own here.
            logits = self._logits.of(Draw(rows, labels, np.arange(len(rows) + 1)), tasks, columns)
        return Block(self._gather, Draw(rows, labels, offsets), logits)

    def __getstate__(self) -> dict[str, Any]:
        names = [
            "corpus",
            "split",
            "batch_size",
            "seed",
            "shuffle",
            "drop_last",
            "pad_last",
            "_pad_to",
            "_passes",
        ]
        return {name: vars(self)[name] for name in names}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._prepare()
