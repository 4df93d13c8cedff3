"""What `Batches` serves: the samples of a corpus, arrays in memory or generated sequences."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import xxhash

from episodic import rng
from episodic.corpus.corpus import Corpus, ids_below
from episodic.corpus.labels import Labels
from episodic.corpus.serving import Adjustment
from episodic.errors import EpisodicError, listed
from episodic.plans.draws import Draw
from episodic.rng import Ints
from episodic.schema.names import is_training_split
from episodic.sources.ahead import row_weight
from episodic.store.columnar import Columnar
from episodic.store.format import Store
from episodic.tensors.gather import Block, Gather
from episodic.tensors.logits import TeacherLogits
from episodic.tensors.samples import Metadata


class Prepared(NamedTuple):
    """Some batches that are ready to gather. `rows` is their size, for planning ahead."""

    block: Block
    metadata: Metadata
    rows: int


class Items(ABC):
    """Numbered samples of one split.

    Attributes:
        ids: Their sample ids, ascending.
        changes: Whether each epoch has other samples under the same ids.
    """

    split: str
    ids: Ints
    changes = False
    _table: Columnar
    _adjustments: tuple[Adjustment, ...] = ()

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """A digest of the samples and their order."""

    @property
    def targets_digest(self) -> str | None:
        """A digest of the samples' targets in their order, unless `fingerprint` covers those."""
        return None

    @property
    def is_training(self) -> bool | None:
        return is_training_split(self.split)

    def lengths(self, of: str, epoch: int) -> Ints | None:
        """Return by id the lengths of the `"inputs"` or the `"labels"`, unless those are fixed."""
        return self.gather(1).lengths(of)

    @abstractmethod
    def prepare(self, ids: Ints, offsets: Ints, epoch: int, pad_to: int) -> Prepared:
        """Look up or make the samples `ids`, of which batches begin at `offsets`."""

    def gather(self, pad_to: int) -> Gather:
        gathers = vars(self).setdefault("_gathers", {})
        if pad_to not in gathers:
            gathers[pad_to] = Gather(
                self._table, pad_to, own_labels=True, adjustments=self._adjustments
            )
        return gathers[pad_to]

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_gathers": {}}

    def checked_ids(self, sample_ids: Any) -> Ints:
        ids = ids_below(self.ids[-1] + 1, sample_ids)
        absent = ids[~np.isin(ids, self.ids)].tolist()
        if absent:
            raise EpisodicError(f"The samples {listed(absent)} are not in split {self.split!r}.")
        return ids


class CorpusItems(Items):
    """The samples of a split, without augmented copies."""

    _table: Store

    def __init__(self, corpus: Corpus, split: str) -> None:
        self.corpus, self.split, self._table = corpus, split, corpus.view.store
        self._adjustments = corpus.view.serving.adjustments
        rows = corpus.sample_ids(split)
        self.ids = rows[~self._table.is_copy(rows)]
        self.labels = Labels(corpus.view, split)
        self._logits = TeacherLogits(corpus.view, np.zeros(len(self._table.tasks), bool))
        self._no_logits = self._logits.why_not(self.labels.tasks)

    def __reduce__(self) -> tuple[Any, ...]:
        return CorpusItems, (self.corpus, self.split)

    @cached_property
    def fingerprint(self) -> str:
        identities = self._table.identities(self.ids).astype("<u8")
        return rng.digest(self.corpus.fingerprint, xxhash.xxh3_128_hexdigest(identities.tobytes()))

    @cached_property
    def targets_digest(self) -> str:
        store = self._table
        labels = self.labels.of(self.ids)
        targets = rng.words(store.target_hashes(self.ids), labels)
        targets = rng.words(targets, store.teacher_hashes(self.ids))
        return xxhash.xxh3_128_hexdigest(targets.astype("<u8").data)

    @property
    def is_training(self) -> bool | None:
        return self.corpus.view.trains_on(self.split)

    def checked_ids(self, sample_ids: Any) -> Ints:
        return self.corpus.own_ids(sample_ids)

    def prepare(self, ids: Ints, offsets: Ints, epoch: int, pad_to: int) -> Prepared:
        store, own, gather = self._table, self.labels, self.gather(pad_to)
        labels, logits = own.of(ids), None
        if store.has_teacher and not self._no_logits:
            tasks = store.tasks_of(ids)
            columns = np.where(own.numbers < own.widths[tasks, None], own.numbers, -1)
            # Tasks may mix within a batch, so each row is a segment of its own here.
            logits = self._logits.of(Draw(ids, labels, np.arange(len(ids) + 1)), tasks, columns)
        block = Block(gather, Draw(ids, labels, offsets), logits)
        ways = store.notes.get("label_count", own.count)
        weight = row_weight(own.count if store.has_teacher else 0)
        return Prepared(block, gather.metadata(ways, self._no_logits), len(ids) * weight)
