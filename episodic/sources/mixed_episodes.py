"""What a `Mix` and a frozen one share: each episode comes from one of several corpora."""

import math
from collections.abc import Callable
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from episodic import rng
from episodic.corpus.view import View
from episodic.errors import EpisodicError
from episodic.rng import Ints
from episodic.sources.episode_blocks import EpisodeBlock, LazyOutlines, Maker
from episodic.sources.episode_source import EpisodeSource, PlannedBlock
from episodic.store.format import Store
from episodic.tensors.episodes import Episode, EpisodeBatch, Outline
from episodic.tensors.logits import LabelLogits
from episodic.tensors.mixed_block import MixedBlock

# How far one model's vector may differ between devices, as a share of its length.
ROUNDING = 1e-3
# Planning has a fixed cost for each source, so a mixed block is up to this many times as large.
LARGEST_BLOCK = 4


class MixedEpisodes(EpisodeSource):
    """Episode `i` is episode `i` of one of several sources."""

    maker: "MixMaker"

    def _batch(self, indices: range, global_size: int) -> EpisodeBatch:
        # An empty batch takes its shapes from the first episode.
        return super()._batch(indices or range(0), global_size)


class MixMaker:
    """Makes mixed blocks. `source_numbers` gives the place in `makers` for each episode index."""

    def __init__(self, makers: list[Maker], source_numbers: Callable[[Ints], Ints]) -> None:
        if any(maker.logits for maker in makers):
            makers = [maker._replace(logits=maker.logits or LabelLogits()) for maker in makers]
        self._makers, self.source_numbers = makers, source_numbers
        self.is_open_set = any(maker.is_open_set for maker in makers)

    def block(self, indices: Ints) -> PlannedBlock:
        sources = self.source_numbers(indices)
        if len(indices) == 1:
            return self._makers[sources[0]].block(indices)
        return _MixedEpisodeBlock(self._makers, sources, indices)


class _MixedEpisodeBlock:
    """A block from each source, with the episodes of all of them in the order of their indices."""

    def __init__(self, makers: list[Maker], sources: Ints, indices: Ints) -> None:
        self._size = len(indices)
        self._parts: list[EpisodeBlock] = []
        # For each episode: its part, and its place in that part.
        self._part, self._place = np.empty((2, self._size), np.int64)
        for number, maker in enumerate(makers):
            own = np.flatnonzero(sources == number)
            if len(own):
                self._part[own], self._place[own] = len(self._parts), np.arange(len(own))
                self._parts.append(maker.block(indices[own]))
        self.rows = sum(part.rows for part in self._parts) // min(len(self._parts), LARGEST_BLOCK)

    def episode(self, place: int) -> Episode:
        return self._parts[self._part.item(place)].episode(self._place.item(place))

    def batch(self, first: int, stop: int, global_size: int) -> EpisodeBatch:
        samples, (ways, reasons, open_sets) = self._samples, self._per_episode
        own = slice(first, max(stop, first + 1))
        no_logits = next(filter(None, reasons[own]), None)
        metadata = samples.gather.metadata(max(ways[own]), no_logits)
        if any(open_sets[own]) != metadata.open_set:
            metadata = metadata._replace(open_set=not metadata.open_set)
        support = samples.stacked(self._size + first, self._size + stop, metadata)
        query = samples.stacked(first, stop, metadata)
        return EpisodeBatch(support, query, global_size, LazyOutlines(self, first, stop))

    @cached_property
    def outlines(self) -> list[Outline]:
        return self._merged([part.outlines for part in self._parts])

    @cached_property
    def _per_episode(self) -> tuple[list[int], list[str | None], list[bool]]:
        """Each episode's ways, why it has no logits, and whether it is open-set."""
        parts = self._parts
        open_sets = np.array([part.samples.gather.open_set for part in parts])[self._part]
        reasons: list[str | None] = []
        if any(part.why_no_logits(0, part.size) for part in parts):
            reasons = [metadata.no_logits for _, metadata, _, _ in self.outlines]
        return self._merged([part.ways for part in parts]), reasons, open_sets.tolist()

    @cached_property
    def _samples(self) -> MixedBlock:
        sizes = np.array([part.size for part in self._parts])
        queries = 2 * (sizes.cumsum() - sizes)[self._part] + self._place
        segments = np.concatenate([queries, queries + sizes[self._part]])
        return MixedBlock([part.samples for part in self._parts], segments)

    def _merged(self, values: list[list[Any]]) -> list[Any]:
        """Return values that each part has for its episodes, as one list in the block's order."""
        starts = np.cumsum([0, *map(len, values)])
        joined = list(chain.from_iterable(values))
        return [joined[place] for place in (starts[self._part] + self._place).tolist()]


def check_alike(views: list[View]) -> None:
    """Refuse corpora whose samples cannot share a batch, or a model."""
    if len({_inputs_digest(view) for view in views}) > 1:
        raise EpisodicError(
            "The corpora have different tokenizers, encoders, sizes or rates. Load them alike."
        )
    stores = [view.store for view in views]
    if stores[0].has_column("embeddings") and not _are_embedded_alike(stores):
        raise EpisodicError(
            "The corpora have embeddings of different models or settings, which cannot be "
            "compared. Embed each of them with the same model, pooling and prompt."
        )


def _inputs_digest(view: View) -> str:
    store = view.store
    served = [column for column in store.columns if column.served_as]
    sound = (store.encoder, len(view.serving.adjustments)) if store.kind == "audio" else None
    return rng.digest(served, store.notes.get("vocabulary"), sound)


def _are_embedded_alike(stores: list[Store]) -> bool:
    """Compare what `embed` recorded: its settings, and the model's vector for a fixed input."""
    records = [record for store in stores if (record := store.made_by("embeddings"))]
    # Older stores have no record, but the digest of their encoder covers the model.
    if len(records) < len(stores) and len({store.encoder for store in stores}) > 1:
        return False
    return all(
        record["settings"] == records[0]["settings"]
        and math.dist(record["probe"], records[0]["probe"])
        <= ROUNDING * math.hypot(*record["probe"])
        for record in records
    )
