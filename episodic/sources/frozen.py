"""Frozen episodes: saved by the content of their samples, and opened against any copy of them."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from episodic import rng
from episodic.corpus.corpus import Corpus, checked_corpus
from episodic.errors import EpisodicError, counted, whole_number
from episodic.rng import Ints
from episodic.sources.episode_blocks import Maker
from episodic.sources.episode_source import EpisodeSource
from episodic.sources.episodes import Episodes
from episodic.sources.frozen_file import MIXED, Entry, read_frozen, write_frozen
from episodic.sources.frozen_plan import FrozenPlan, refuse_differences
from episodic.sources.mix import Mix
from episodic.sources.mixed_episodes import MixedEpisodes, MixMaker, check_alike
from episodic.tensors.episodes import Episode


def freeze(episodes: Episodes | Mix, path: str | os.PathLike[str], *, texts: bool = False) -> None:
    """Write finite `episodes` to a small file that `open_frozen` reads.

    With `texts`, the file holds the samples' texts too, for code that does not use this package.
    """
    if not isinstance(episodes, Episodes | Mix):
        raise EpisodicError(f"freeze needs Episodes or a Mix, not a {type(episodes).__name__}.")
    episodes = episodes.finite()
    sources = episodes.sources if isinstance(episodes, Mix) else [episodes]
    if texts and not all(source.corpus.view.store.has_texts for source in sources):
        raise EpisodicError("These samples have no texts to include. Leave out texts=True.")
    entries = [_entry(episode, texts) for episode in episodes]
    if isinstance(episodes, Mix):
        numbers = episodes.maker.source_numbers(np.arange(len(entries))).tolist()
        entries = [{"source": n, **entry} for n, entry in zip(numbers, entries, strict=True)]
        of_sources = [{**_settings(source), "open_set": source.is_open_set} for source in sources]
        settings = {"interval": episodes.interval, "sources": of_sources}
    else:
        settings = _settings(episodes)
    write_frozen(Path(path), entries, repr(episodes)[1:-1], settings)


def _entry(episode: Episode, texts: bool) -> Entry:
    entry: Entry = {"task": episode.task, "classes": episode.classes}
    if episode.support_task != episode.task:
        entry["support_task"] = episode.support_task
    for side, samples in (("support", episode.support), ("query", episode.query)):
        identities = samples.metadata.provenance.identities(samples.sample_ids.numpy())
        entry[side] = [f"{identity:016x}" for identity in identities.tolist()]
        entry[f"{side}_labels"] = samples.labels.tolist()
        if texts:
            entry[f"{side}_texts"] = samples.texts
    return entry


def _settings(episodes: Episodes) -> dict[str, Any]:
    options = episodes.options
    return {
        "gold_tasks": options.gold_tasks or [],
        "interval": episodes.interval,
        "splits": {"support": options.split, "query": options.query_split(episodes.corpus.view)},
    }


def open_frozen(
    path: str | os.PathLike[str],
    corpus: Corpus | Sequence[Corpus],
    *,
    pad_to: int | Sequence[int | None] | None = None,
) -> "Frozen | FrozenMix":
    """Return the episodes saved at `path`, made of the samples of `corpus`.

    The corpus may have any format, order, splits and tokenizer. If it lacks a sample or has it
    under another class, the `DataError` names each, and lists all in its `problems`.
    For a frozen `Mix`, `corpus` is a list with the corpus of each source, and `pad_to` may be one.
    """
    given: Any = corpus if isinstance(corpus, list | tuple) else [corpus]
    corpora = [checked_corpus(own, "open_frozen") for own in given]
    header, entries = read_frozen(Path(path))
    is_mixed = header["format"] == MIXED
    sources = header["settings"]["sources"] if is_mixed else [header["settings"]]
    multiples: Any = pad_to if isinstance(pad_to, list | tuple) else [pad_to] * len(sources)
    for name, values in (("corpus", corpora), ("pad_to", multiples)):
        if len(values) != len(sources):
            raise EpisodicError(
                f"The episodes in {os.fspath(path)!r} come from {counted(len(sources), 'source')}, "
                f"not {len(values)}. Pass a list with one {name} for each source, in their order."
            )
    numbers = [entry["source"] if is_mixed else 0 for entry in entries]
    plans = []
    for number, (own, settings) in enumerate(zip(corpora, sources, strict=True)):
        own_entries = {i: entry for i, entry in enumerate(entries) if numbers[i] == number}
        plans.append(FrozenPlan(own.view, own_entries, settings["splits"]))
    refuse_differences(os.fspath(path), plans)
    if is_mixed:
        return FrozenMix(corpora, header, plans, np.array(numbers), multiples)
    return Frozen(corpora[0], header, plans[0], multiples[0])


class Frozen(EpisodeSource):
    """Saved episodes, to be indexed, loaded and evaluated like `Episodes`."""

    in_fingerprint = ("header", "plan")

    def __init__(
        self, corpus: Corpus, header: dict[str, Any], plan: FrozenPlan, pad_to: int | None = None
    ) -> None:
        self.corpus, self.count, self._header, self._plan = corpus, header["episodes"], header, plan
        self.gold_tasks: list[str] = header["settings"]["gold_tasks"]
        self.is_training = corpus.view.trains_on(header["settings"]["splits"]["query"])
        self.interval, self._pad_to = header["settings"]["interval"], pad_to
        self._prepare()

    @cached_property
    def fingerprint(self) -> str:
        return rng.digest("frozen", self.corpus.fingerprint, self._header["checksum"])

    @property
    def sample_ids(self) -> Ints:
        """The ids of the samples that these episodes use."""
        return np.unique(self._plan.all.rows)

    def __repr__(self) -> str:
        return f"<Frozen {self._header['about']!r}>"

    def _make(self) -> Maker:
        open_set = bool((self._plan.all.labels < 0).any())
        return _maker(self.corpus, self._plan, self.gold_tasks, open_set, self._pad_to)


class FrozenMix(MixedEpisodes):
    """The saved episodes of a `Mix`. Each argument but `header` and `numbers` is by source."""

    in_fingerprint = ("header", "plans", "numbers")

    def __init__(
        self,
        corpora: list[Corpus],
        header: dict[str, Any],
        plans: list[FrozenPlan],
        numbers: Ints,
        pad_to: Sequence[int | None],
    ) -> None:
        check_alike([corpus.view for corpus in corpora])
        self.corpora, self._header, self._numbers = corpora, header, numbers
        self.count, self.interval = header["episodes"], header["settings"]["interval"]
        self._sources = list(
            zip(corpora, plans, header["settings"]["sources"], pad_to, strict=True)
        )
        purposes = {
            corpus.view.trains_on(settings["splits"]["query"])
            for corpus, _, settings, _ in self._sources
        }
        self.is_training = purposes.pop() if len(purposes) == 1 else None
        self._prepare()

    @cached_property
    def fingerprint(self) -> str:
        corpora = [corpus.fingerprint for corpus in self.corpora]
        return rng.digest("frozen", corpora, self._header["checksum"])

    def __repr__(self) -> str:
        return f"<Frozen {self._header['about']!r}>"

    def corpus_of(self, index: int) -> Corpus:
        """Return the corpus in which an episode's sample ids count."""
        return self.corpora[self._numbers[index]]

    def _make(self) -> MixMaker:
        makers = [
            _maker(corpus, plan, settings["gold_tasks"], settings["open_set"], pad_to)
            for corpus, plan, settings, pad_to in self._sources
        ]
        numbers = self._numbers  # Clipped below, since planning ahead may pass the last episode.
        return MixMaker(makers, lambda indices: numbers.take(indices, mode="clip"))


def _maker(
    corpus: Corpus, plan: FrozenPlan, gold_tasks: list[str], open_set: bool, pad_to: int | None
) -> Maker:
    view = corpus.view
    splits = [view.splits[number] for number in np.unique(view.split_of_row[plan.query_rows])]
    return Maker.of(
        view,
        plan,
        pad_to=1 if pad_to is None else whole_number("pad_to", pad_to, least=1),
        open_set=open_set,
        labels_only=gold_tasks,
        is_gold=view.gold_tasks(*(splits or view.splits)),  # A source may have no episodes.
    )
