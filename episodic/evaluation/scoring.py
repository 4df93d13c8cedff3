"""`evaluate`: run a method over episodes, and score what it predicts."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import torch
import torch.distributed

from episodic import rng
from episodic.columns import Array
from episodic.errors import EpisodicError, one_of
from episodic.evaluation.intervals import KINDS
from episodic.evaluation.report import Report
from episodic.inference import Device
from episodic.loader import Loader
from episodic.sources.base import EpisodeSource
from episodic.tensors.episodes import EpisodeBatch
from episodic.tensors.samples import Samples
from episodic.tensors.transforms import Transforms

# Its index, accuracy, macro-F1, task, language and digest.
Scored = tuple[int, float, float, str, str | None, str]


def evaluate(
    predict: Callable[[Any], Any],
    episodes: EpisodeSource,
    *,
    distributed: bool = False,
    device: Device = None,
    transform: Transforms = None,
    batch_size: int | None = None,
    interval: Literal["t", "bootstrap"] | None = None,
) -> Report:
    """Return the accuracy and macro-F1 of `predict` on each of `episodes`.

    Args:
        predict: Returns an episode's `[queries, ways]` logits. Gradients are left on, so that it
            can adapt to the support. Open-set queries are not scored.
        episodes: Finite episodes, or those of a protocol that says how many it is scored on.
        distributed: Whether the ranks share the work. Each then gets the whole, same report.
        device: Where the episodes go.
        transform: As for `Loader`. Nothing random in it runs.
        batch_size: If given, `predict` gets an `EpisodeBatch` of so many, and returns
            `[batch, queries, ways]`.
        interval: The kind of 95 % interval. The default is the protocol's, else Student's t.
    """
    if not isinstance(episodes, EpisodeSource):
        raise EpisodicError(
            f"evaluate needs Episodes, frozen episodes or a Mix, not {episodes!r:.80}."
        )
    one_of("interval", kind := interval or episodes.interval, KINDS)
    size = 1 if batch_size is None else batch_size
    loader = Loader(
        episodes.finite(),
        size,
        device=device,
        transform=transform,
        augment=False,
        world_size=None if distributed else 1,
    )
    scored = [row for batch in loader if batch for row in _scored(batch, predict, bool(batch_size))]
    if loader.world_size > 1:
        shares: list[Any] = [None] * loader.world_size
        torch.distributed.all_gather_object(shares, scored)
        scored = sorted(row for share in shares for row in share)
    _, scores, f1_scores, tasks, languages, digests = map(list, zip(*scored, strict=True))
    return Report(
        scores=scores,
        f1_scores=f1_scores,
        tasks=tasks,
        languages=languages,
        episode_digests=digests,
        interval=kind,
    )


def _scored(batch: EpisodeBatch, predict: Callable[[Any], Any], is_batched: bool) -> list[Scored]:
    labels, origins = batch.query.labels.cpu().numpy().copy(), [o[0] for o in batch.outlines]
    digests = _digests(batch)  # Before predict, which could change the tensors.
    _, _, _, _, classes, indices, _ = zip(*origins, strict=True)
    ways, is_scored = np.array([*map(len, classes)]), labels >= 0

    if (returned := predict(batch if is_batched else batch[0])) is None:
        raise EpisodicError("predict returned None. It must return the queries' logits.")
    logits = torch.as_tensor(returned).detach().cpu().double().numpy()
    expected = (*labels.shape, batch.query.ways)[0 if is_batched else 1 :]
    if logits.shape != expected:
        raise EpisodicError(
            f"For episode {indices[0]}, predict returned the shape {list(logits.shape)}. It must "
            f"return logits for each query and way: {list(expected)}."
        )
    logits = logits.reshape(*labels.shape, batch.query.ways)
    if ways.min() < batch.query.ways:
        logits = np.where(np.arange(batch.query.ways) < ways[:, None, None], logits, -np.inf)
    guesses = logits.argmax(2)
    # argmax stops at a NaN, so only the guesses need looking at.
    is_nan = np.isnan(np.take_along_axis(logits, guesses[..., None], 2)[..., 0])
    if (broken := (is_nan & is_scored).any(1) | ~is_scored.any(1)).any():
        raise EpisodicError(
            f"Episode {indices[broken.argmax()]} cannot be scored: it has no queries, or predict "
            "returned NaN."
        )
    accuracy, f1 = _accuracy_and_f1(guesses, labels, batch.query.ways)
    tasks, languages = ([origin[n] for origin in origins] for n in (0, 2))
    return list(
        zip(indices, accuracy.tolist(), f1.tolist(), tasks, languages, digests, strict=True)
    )


def _accuracy_and_f1(guesses: Array, labels: Array, ways: int) -> tuple[Array, Array]:
    episode, row = np.nonzero(labels >= 0)
    guesses, labels, size = guesses[episode, row], labels[episode, row], len(labels)

    def by_class(of: Array, weights: Array | None = None) -> Array:
        return np.bincount(episode * ways + of, weights, size * ways).reshape(size, ways)

    right, actual = by_class(labels, guesses == labels), by_class(labels)
    # A class that is neither asked nor guessed has no F1, and is left out of the mean.
    either = actual + by_class(guesses)
    # In order, so that the width of the batch cannot change the rounding.
    f1 = (2 * right / np.maximum(either, 1)).cumsum(1)[:, -1] / np.count_nonzero(either, axis=1)
    return right.sum(1) / actual.sum(1), f1


def _digests(batch: EpisodeBatch) -> list[str]:
    shared = batch.query.about.home.store  # The episodes of a Mix each have their own.
    homes: list[tuple[Any, Any]] = [(slice(None), shared)]
    if shared is None:
        homes = [(place, outline[1].home.store) for place, outline in enumerate(batch.outlines)]

    def hashed(side: Samples, number: int) -> Array:
        ids, labels = side.sample_ids.cpu().numpy(), side.labels.cpu().numpy()
        identities = np.zeros(ids.shape, np.uint64)
        for own, store in homes:
            identities[own] = store.arrays["identity"][ids[own]]
        places = 2 * np.arange(ids.shape[1]) + number
        return (rng.words(rng.words(identities, labels), places) * (ids >= 0)).sum(1, np.uint64)

    return [
        f"{value:016x}" for value in (hashed(batch.support, 0) + hashed(batch.query, 1)).tolist()
    ]
