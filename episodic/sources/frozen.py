"""Frozen episodes: saved by the content of their samples, and opened against any copy of them."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from episodic import rng
from episodic.corpus.corpus import Corpus, checked_corpus
from episodic.errors import EpisodicError, whole_number
from episodic.rng import Ints
from episodic.sources.episode_blocks import Maker
from episodic.sources.episode_source import PlannedEpisodes
from episodic.sources.episodes import Episodes
from episodic.sources.frozen_file import Entry, read_frozen, write_frozen
from episodic.sources.frozen_plan import FrozenPlan
from episodic.tensors.gather import Gather
from episodic.tensors.logits import TeacherLogits


def freeze(episodes: Episodes, path: str | os.PathLike[str], *, texts: bool = False) -> None:
    """Write finite `episodes` to a small file that `open_frozen` reads.

    With `texts`, the file holds the samples' texts too, for code that does not use this package.
    """
    if not isinstance(episodes, Episodes):
        raise EpisodicError(
            f"freeze needs the Episodes of one corpus, not a {type(episodes).__name__}."
        )
    episodes = episodes.finite()
    store = episodes.maker.store
    if texts and not store.longest["text"]:
        raise EpisodicError("These samples have no texts to include. Leave out texts=True.")

    def entries() -> Iterator[Entry]:
        for episode in episodes:
            entry: Entry = {"task": episode.task, "classes": episode.classes}
            if episode.support_task != episode.task:
                entry["support_task"] = episode.support_task
            for side, samples in (("support", episode.support), ("query", episode.query)):
                rows = samples.sample_ids.numpy()
                entry[side] = [f"{name:016x}" for name in store.arrays["identity"][rows].tolist()]
                entry[f"{side}_labels"] = samples.labels.tolist()
                if texts:
                    entry[f"{side}_texts"] = store.texts(rows)
            yield entry

    view, options = episodes.corpus.view, episodes.options
    settings = {
        "gold_tasks": options.gold_tasks or [],
        "interval": episodes.interval,
        "splits": {"support": options.split, "query": options.query_split(view)},
    }
    write_frozen(Path(path), list(entries()), repr(episodes)[1:-1], settings)


def open_frozen(
    path: str | os.PathLike[str], corpus: Corpus, *, pad_to: int | None = None
) -> "Frozen":
    """Return the episodes saved at `path`, made of the samples of `corpus`.

    The corpus may have any format, order, splits and tokenizer. If it lacks a sample or has it
    under another class, the `DataError` names each, and lists all in its `problems`.
    """
    checked_corpus(corpus, "open_frozen")
    header, entries = read_frozen(Path(path))
    plan = FrozenPlan(corpus.view, entries, header["settings"]["splits"], os.fspath(path))
    return Frozen(corpus, header, plan, pad_to)


class Frozen(PlannedEpisodes):
    """Saved episodes, to be indexed, loaded and evaluated like `Episodes`."""

    in_fingerprint = ("header", "plan")

    def __init__(
        self, corpus: Corpus, header: dict[str, Any], plan: FrozenPlan, pad_to: int | None = None
    ) -> None:
        self.corpus, self.count, self._header, self._plan = corpus, header["episodes"], header, plan
        self.gold_tasks: list[str] = header["settings"]["gold_tasks"]
        self.is_training = corpus.view.trains_on(header["settings"]["splits"]["query"])
        self.interval = header["settings"]["interval"]
        self._pad_to = 1 if pad_to is None else whole_number("pad_to", pad_to, least=1)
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
        view, store, plan = self.corpus.view, self.corpus.view.store, self._plan
        named = np.array([task.name in self.gold_tasks for task in store.tasks])
        asked = plan.all.rows[: plan.all.offsets[self.count]]
        splits = [view.splits[number] for number in np.unique(view.split_of_row[asked])]
        return Maker(
            store=store,
            plan=plan,
            gather=Gather(
                store,
                self._pad_to,
                open_set=bool((plan.all.labels < 0).any()),
                adjustments=view.serving.adjustments,
            ),
            logits=TeacherLogits(view, named) if store.has_teacher else None,
            is_gold=(named | view.gold_tasks(*splits)).tolist(),
        )
