"""`Mix`: episodes from several sources, such as those of different corpora, by weight."""

import math
from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from episodic import rng
from episodic.errors import EpisodicError, counted, whole_number
from episodic.plans.weights import running_total
from episodic.rng import Ints, Words
from episodic.sources.episodes import Episodes
from episodic.sources.mixed_episodes import MixedEpisodes, MixMaker, check_alike


class Mix(MixedEpisodes):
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
        are_endless = all(isinstance(s, Episodes) and s.count is None for s in self.sources)
        if not self.sources or not are_endless:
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
        check_alike([source.corpus.view for source in self.sources])
        self.count = None if count is None else whole_number("count", count)
        purposes = {source.is_training for source in self.sources}
        self.is_training = purposes.pop() if len(purposes) == 1 else None
        self._stream = rng.key("mix", whole_number("seed", seed, least=None))
        self._ends = running_total(shares, shares.max())[1:]
        self._prepare()

    @cached_property
    def fingerprint(self) -> str:
        parts = [source.fingerprint for source in self.sources]
        return rng.digest("mix", parts, self._stream, self._ends, self.count)

    def __repr__(self) -> str:
        count = "endless" if self.count is None else f"{self.count:,}"
        return f"<Mix of {counted(len(self.sources), 'source')}: {count}>"

    def source_of(self, index: int) -> Episodes:
        """Return the source of an episode, in whose corpus its sample ids count."""
        return self.sources[self.maker.source_numbers(np.array([index]))[0]]

    def _make(self) -> MixMaker:
        makers = [source.maker for source in self.sources]
        return MixMaker(makers, partial(_drawn_sources, self._stream, self._ends))


def _drawn_sources(stream: Words, ends: Ints, indices: Ints) -> Ints:
    return ends.searchsorted(rng.below(rng.words(stream, indices), ends[-1:]), "right")
