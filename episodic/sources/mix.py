"""`Mix`: episodes from several sources, such as those of different corpora, by weight."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from episodic import rng
from episodic.errors import EpisodicError, whole_number
from episodic.plans.weights import running_total
from episodic.sources.episode_source import EpisodeSource
from episodic.sources.episodes import Episodes
from episodic.store.format import Store
from episodic.tensors.episodes import Episode, EpisodeBatch
from episodic.tensors.stacking import stack_episodes, with_logits

# How far one model's vector may differ between devices, as a share of its length.
ROUNDING = 1e-3


class Mix(EpisodeSource):
    """Episode `i` is episode `i` of one of `sources`, chosen by weight.

    Args:
        sources: Endless `Episodes`, whose corpora were loaded with the same tokenizer.
        weights: One for each source. The default is equal weights.
        seed: Chooses the source of each episode.
        count: How many episodes there are. Without it they are endless.
    """

    def __init__(
        self,
        sources: Sequence[Episodes],
        weights: Sequence[float] | None = None,
        *,
        seed: int = 0,
        count: int | None = None,
    ) -> None:
        self.sources = list(sources)
        if not self.sources or not all(
            isinstance(s, Episodes) and s.count is None for s in self.sources
        ):
            raise EpisodicError(
                "Mix needs a list of Episodes without a count. Give the count to Mix."
            )
        shares = np.ones(len(self.sources)) if weights is None else np.array(weights, float)
        if (
            shares.shape != (len(self.sources),)
            or shares.min() < 0
            or not 0 < shares.sum() < math.inf
        ):
            raise EpisodicError(f"Give each source one weight, 0 or more, not {weights!r}.")
        views = [source.corpus.view for source in self.sources]
        stores = [view.store for view in views]
        kinds = (
            (
                [column for column in s.columns if column.served_as],
                s.index["notes"].get("vocabulary"),
                s.kind == "audio" and (s.encoder, len(view.serving.adjustments)),
            )
            for s, view in zip(stores, views, strict=True)
        )
        if len({rng.digest(kind) for kind in kinds}) > 1:
            raise EpisodicError(
                "The corpora have different tokenizers, encoders, sizes or rates. Load them alike."
            )
        if "embeddings" in stores[0].arrays and not _are_embedded_alike(stores):
            raise EpisodicError(
                "The corpora have embeddings of different models or settings, which cannot be "
                "compared. Embed each of them with the same model, pooling and prompt."
            )
        self.count = None if count is None else whole_number("count", count)
        purposes = {source.is_training for source in self.sources}
        self.is_training = purposes.pop() if len(purposes) == 1 else None
        self._stream = rng.key("mix", whole_number("seed", seed, least=None))
        self._ends = running_total(shares, shares.max())[1:]
        self._has_teacher = any(store.has_teacher for store in stores)

    @cached_property
    def fingerprint(self) -> str:
        parts = [source.fingerprint for source in self.sources]
        return rng.digest("mix", parts, self._stream, self._ends, self.count)

    def source_of(self, index: int) -> Episodes:
        """Return the source of an episode, in whose corpus its sample ids count."""
        point = rng.below(rng.words(self._stream, np.array([index])), self._ends[-1:])
        return self.sources[int(self._ends.searchsorted(point[0], "right"))]

    def _episode(self, index: int) -> Episode:
        episode = self.source_of(index)[index]
        return with_logits(episode) if self._has_teacher else episode

    def _batch(self, indices: range, global_size: int) -> EpisodeBatch:
        episodes = [self._episode(index) for index in indices or [0]]
        return stack_episodes(episodes, len(indices), global_size)


def _are_embedded_alike(stores: list[Store]) -> bool:
    """Compare what `embed` recorded: its settings, and the model's vector for a fixed input."""
    settings = [store.index["settings"] for store in stores]
    records = [own["embeddings"] for own in settings if "embeddings" in own]
    # Earlier stores have no record, but the digest of their encoder covers the model.
    if len(records) < len(stores) and len({own["encoder"] for own in settings}) > 1:
        return False
    return all(
        record["settings"] == records[0]["settings"]
        and math.dist(record["probe"], records[0]["probe"])
        <= ROUNDING * math.hypot(*record["probe"])
        for record in records
    )
