"""Check the options of `Episodes`, and make the plan that they describe."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real

import numpy as np

from episodic import rng
from episodic.columns import Array
from episodic.corpus.view import View
from episodic.errors import EpisodicError, SamplingError, listed, one_of, share, unknown
from episodic.plans import weights
from episodic.plans.candidates import Candidates, find_candidates
from episodic.plans.episodes import EpisodePlan
from episodic.plans.weights import Weights
from episodic.protocols import Protocol
from episodic.rng import Ints


@dataclass(frozen=True, kw_only=True)
class EpisodeOptions:
    """Everything but the samples that decides what episode `i` is. See `Episodes`."""

    split: str
    protocol: Protocol
    seed: int
    pools: float | None = None
    task_weights: Weights = None
    class_weights: Weights = None
    gold_tasks: list[str] | None = None
    gold_share: float = 0.0
    shuffle_labels: bool = True
    small: str = "raise"

    def __post_init__(self) -> None:
        one_of("small", self.small, ("raise", "skip"))
        if self.pools is not None and not (isinstance(self.pools, Real) and 0 < self.pools < 1):
            raise EpisodicError(
                f"pools is the share of each class kept for support, above 0 and below 1, "
                f"not {self.pools!r}."
            )
        share("gold_share", self.gold_share)

    def query_split(self, view: View) -> str:
        pairing = self.protocol.pairing()
        return view.split_named((pairing and pairing.query_split) or self.split)


def gold_flags(view: View, options: EpisodeOptions) -> Array:
    """Return, for each task of the store, whether its targets in this split are its labels."""
    store = view.store
    in_split = {store.tasks[task].name for task in view.task_numbers(options.query_split(view))}
    for name in options.gold_tasks or ():
        if name not in in_split:
            raise SamplingError(f"gold_tasks: {unknown('task', name, sorted(in_split))}")
    named = np.array([task.name in (options.gold_tasks or ()) for task in store.tasks])
    return named | view.gold_tasks(options.query_split(view))


def make_plan(view: View, options: EpisodeOptions, is_gold: Array) -> EpisodePlan:
    store = view.store
    classes = view.class_rows(options.query_split(view)).classes
    task_names = np.array([task.name for task in store.tasks], object)
    if options.gold_tasks is not None:
        is_gold = np.isin(task_names, options.gold_tasks)
    wanted = np.ones(len(store.task_of_class), bool)
    if isinstance(options.task_weights, Mapping):
        names = task_names[store.task_of_class[classes]].tolist()
        wanted[classes] = _is_weighted("task", options.task_weights, names, task_names.tolist())
        if wanted[classes].any() and options.gold_share:  # These then get exactly their share.
            wanted |= is_gold[store.task_of_class]
    if isinstance(options.class_weights, Mapping):
        named = [store.class_names[number] for number in classes]
        wanted[classes] &= _is_weighted("class", options.class_weights, named, store.class_names)
    if len(classes) and not wanted[classes].any():
        raise SamplingError("The weights leave nothing to draw. Make some of them more than 0.")
    candidates = find_candidates(
        view,
        options.split,
        options.protocol,
        pools=options.pools,
        skip=options.small == "skip",
        wanted=wanted,
    )
    return EpisodePlan(
        candidates=candidates,
        protocol=options.protocol,
        stream=rng.key("episodes", options.split, options.seed),
        task_ends=_task_ends(
            candidates, options, task_names[candidates.tasks].tolist(), is_gold[candidates.tasks]
        ),
        class_ends=_class_ends(candidates, options.class_weights, store.class_names),
        label_order=None if options.shuffle_labels else store.class_numbers[candidates.classes],
    )


def _is_weighted(
    kind: str, given: Mapping[str, float], names: list[str], known: list[str]
) -> Array:
    if absent := given.keys() - set(known):
        raise SamplingError(f"{kind}_weights: {unknown(kind, min(absent), dict.fromkeys(known))}")
    if missing := sorted(set(names) - given.keys()):
        raise SamplingError(
            f"{kind}_weights has no weight for {listed(missing)}. Give each one; 0 leaves it out."
        )
    return np.array([given[name] > 0 for name in names], bool)


def _task_ends(
    candidates: Candidates, options: EpisodeOptions, names: list[str], is_gold: Array
) -> Ints:
    sizes = np.add.reduceat(candidates.sizes, candidates.task_offsets[:-1])
    relative = weights.relative(options.task_weights, sizes, names)
    if options.gold_share:
        if not is_gold.any():
            raise SamplingError(
                f"gold_share={options.gold_share} needs a gold task that can be drawn, and "
                f"{listed(names)} hold none. Name some with gold_tasks=, or leave gold_share out."
            )
        relative = weights.with_gold_share(relative, is_gold, options.gold_share)
    return weights.running_total(relative, relative.max())


def _class_ends(candidates: Candidates, class_weights: Weights, names: list[str]) -> Ints | None:
    if class_weights is None:
        return None
    relative = weights.relative(
        class_weights, candidates.sizes, [names[c] for c in candidates.classes]
    )
    largest = np.maximum.reduceat(relative, candidates.task_offsets[:-1])
    return weights.running_total(relative, largest.repeat(np.diff(candidates.task_offsets)))
