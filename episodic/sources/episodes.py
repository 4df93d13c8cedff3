"""`Episodes`: a seeded stream of few-shot episodes, any of which can be had by its index."""

from collections.abc import Iterable
from dataclasses import fields
from functools import cached_property
from typing import Literal, cast

from episodic.corpus.corpus import Corpus, checked_corpus
from episodic.corpus.selecting import names_in
from episodic.errors import EpisodicError, whole_number
from episodic.plans import weights
from episodic.plans.candidates import Skipped
from episodic.plans.episodes import EpisodePlan
from episodic.plans.options import EpisodeOptions, gold_flags, make_plan
from episodic.plans.weights import Weights
from episodic.protocols import Fixed, Protocol, Ranges, Span
from episodic.rng import digest
from episodic.sources.episode_blocks import Maker
from episodic.sources.episode_source import EpisodeSource


class Episodes(EpisodeSource):
    """Episodes of one split. `episodes[i]` is always the same episode, and always as quick.

    Args:
        corpus: The samples.
        split: The split to draw from. It may be left out if the corpus has only one.
        ways: Classes per episode: a number, `"all"`, or a range `(low, high)`.
        shots: Support samples per class: a number or a range.
        queries: Query samples per class: a number, a range, or `"all"` for the rest.
        protocol: A rule for shapes, in place of `ways`, `shots` and `queries`.
        seed: Chooses the stream.
        count: How many episodes there are. Without it they are endless.
        pools: The share of each class set aside for support. The rest serves only as queries.
        task_weights: `"size"`, `"sqrt"`, `"log"`, a power of the size, or a mapping by name.
        class_weights: The same, for the classes within a task.
        gold_tasks: Tasks whose targets are their labels, whatever their teacher says.
        gold_share: The chance that an episode comes evenly from the gold tasks, not from all.
        shuffle_labels: If false, labels follow the task's class order, for a shared head.
        small: `"skip"` leaves out tasks and classes that are too small and lists them in `skipped`.
        pad_to: Widths are rounded up to a multiple of this. `max_length` gives one fixed width.
    """

    maker: Maker
    in_fingerprint = (
        "ways",
        "shots",
        "queries",
        "count",
        *(f.name for f in fields(EpisodeOptions)),
    )

    def __init__(
        self,
        corpus: Corpus,
        split: str | None = None,
        *,
        ways: Span | Literal["all"] | None = None,
        shots: Span | None = None,
        queries: Span | Literal["all"] | None = None,
        protocol: Protocol | None = None,
        seed: int = 0,
        count: int | None = None,
        pools: float | None = None,
        task_weights: Weights = None,
        class_weights: Weights = None,
        gold_tasks: Iterable[str] | None = None,
        gold_share: float = 0.0,
        shuffle_labels: bool = True,
        small: Literal["raise", "skip"] = "raise",
        pad_to: int | None = None,
    ) -> None:
        checked_corpus(corpus, "Episodes")
        shape = ways, shots, queries
        if protocol is None and ways is not None and shots is not None and queries is not None:
            protocol = Ranges(ways=ways, shots=shots, queries=queries)
        elif protocol is None or shape != (None, None, None):
            raise EpisodicError("Give all of ways=, shots= and queries=, or else protocol= alone.")
        elif not isinstance(protocol, Protocol):
            raise EpisodicError(
                f"protocol must be an object such as protocols.Flex(): {protocol!r}"
            )
        self.corpus = corpus
        self.interval, self.usual_count = protocol.interval, protocol.episodes
        self.count = None if count is None else whole_number("count", count)
        self.options = EpisodeOptions(
            split=corpus.view.split_named(split),
            protocol=protocol,
            seed=whole_number("seed", seed, least=None),
            pools=pools,
            task_weights=weights.checked("task_weights", task_weights),
            class_weights=weights.checked("class_weights", class_weights),
            gold_tasks=None if gold_tasks is None else sorted(set(names_in("task", gold_tasks))),
            gold_share=gold_share,
            shuffle_labels=bool(shuffle_labels),
            small=small,
        )
        self.split = self.options.split
        self.is_training = corpus.view.trains_on(self.options.query_split(corpus.view))
        self._pad_to = 1 if pad_to is None else whole_number("pad_to", pad_to, least=1)
        self._prepare()

    def _make(self) -> Maker:
        view, options = self.corpus.view, self.options
        is_gold = gold_flags(view, options)
        return Maker.of(
            view,
            make_plan(view, options, is_gold),
            pad_to=self._pad_to,
            open_set=options.protocol.outsiders().ways > 0,
            labels_only=options.gold_tasks or (),
            is_gold=is_gold,
        )

    @property
    def skipped(self) -> list[Skipped]:
        """The `task`, `label` and `reason` of everything that `small="skip"` left out."""
        return list(cast(EpisodePlan, self.maker.plan).candidates.skipped)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the samples and the settings."""
        protocol, seed = self.options.protocol, self.options.seed
        rule = "Ranges" if type(protocol) is Fixed else type(protocol).__name__, vars(protocol)
        options = {**vars(self.options), "protocol": rule, "seed": str(seed)}
        links = cast(EpisodePlan, self.maker.plan).candidates.links
        if links:
            options["links"] = links
        return digest("episodes", self.corpus.fingerprint, options, self.count)

    def __repr__(self) -> str:
        options = self.options
        count = "endless" if self.count is None else f"{self.count:,}"
        settings = f"{count}, {options.protocol}, seed {options.seed}"
        return f"<Episodes of split {options.split!r}: {settings}>"
