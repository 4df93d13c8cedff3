"""`evaluate`: run a method over episodes, and score what it predicts."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
import torch

from episodic import rng
from episodic.columns import Array
from episodic.errors import EpisodicError, one_of
from episodic.evaluation.intervals import KINDS
from episodic.evaluation.metrics import accuracy_and_f1, open_accuracy, open_auroc
from episodic.evaluation.ranks import from_all_ranks
from episodic.evaluation.report import Report
from episodic.loader import Loader
from episodic.sources.episode_source import EpisodeSource
from episodic.tensors.episodes import EpisodeBatch
from episodic.tensors.samples import Samples
from episodic.tensors.transfer import Device
from episodic.tensors.transforms import Transforms


class _Scored(NamedTuple):
    number: int
    accuracy: float
    f1: float
    open_accuracy: float | None
    auroc: float | None
    has_none_logit: bool
    task: str
    support_task: str
    language: str | None
    digest: str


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
    """Return the accuracy, macro-F1 and any open-set scores of `predict` on each episode.

    Args:
        predict: Returns an episode's `[queries, ways]` logits. Gradients are left on, so that it
            can adapt to the support. For open-set episodes it may add a last logit for "none".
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
    kind = interval or episodes.interval
    one_of("interval", kind, KINDS)
    size = 1 if batch_size is None else batch_size
    loader = Loader(
        episodes.finite(),
        size,
        device=device,
        transform=transform,
        augment=False,
        world_size=None if distributed else 1,
    )
    own: list[_Scored] = []
    for batch in loader:
        if batch:
            own += _scored(batch, predict, bool(batch_size), episodes.is_open_set)
    rows = sorted(row for share in from_all_ranks(own, loader) for row in share)
    can_reject = any(row.has_none_logit for row in rows)
    return Report(
        scores=[row.accuracy for row in rows],
        f1_scores=[row.f1 for row in rows],
        open_scores=[row.open_accuracy if can_reject else None for row in rows],
        auroc_scores=[row.auroc for row in rows],
        tasks=[row.task for row in rows],
        support_tasks=[row.support_task for row in rows],
        languages=[row.language for row in rows],
        episode_digests=[row.digest for row in rows],
        interval=kind,
    )


def _scored(
    batch: EpisodeBatch, predict: Callable[[Any], Any], is_batched: bool, is_open_set: bool
) -> list[_Scored]:
    # These are read before predict, which could change the tensors.
    labels, is_real = batch.query.labels.cpu().numpy().copy(), batch.query.valid.cpu().numpy()
    digests, origins = _digests(batch), [outline[0] for outline in batch.outlines]
    tasks, _, languages, _, classes, indices, support_tasks = zip(*origins, strict=True)
    ways, widest = np.array([*map(len, classes)]), batch.query.ways

    returned = predict(batch if is_batched else batch[0])
    expected = (*labels.shape, widest) if is_batched else (labels.shape[1], widest)
    logits = _checked_logits(returned, expected, is_open_set, indices[0])
    logits = logits.reshape(*labels.shape, logits.shape[-1])
    has_none_logit = logits.shape[2] > widest
    if ways.min() < widest:
        columns = np.arange(logits.shape[2])
        logits = np.where((columns < ways[:, None, None]) | (columns == widest), logits, -np.inf)
    has_nan = (np.isnan(logits).any(2) & is_real).any(1)
    broken = has_nan | (labels < 0).all(1)
    if broken.any():
        raise EpisodicError(
            f"Episode {indices[broken.argmax()]} cannot be scored: it has no queries, or predict "
            "returned NaN."
        )
    accuracy, f1 = accuracy_and_f1(logits[..., :widest].argmax(2), labels, widest)

    def open_scores(place: int) -> tuple[float | None, float | None]:
        if not is_open_set:
            return None, None
        own, own_labels = logits[place, is_real[place]], labels[place, is_real[place]]
        arguments = own[:, : ways[place]], own[:, -1] if has_none_logit else None, own_labels
        return open_accuracy(*arguments), open_auroc(*arguments)

    return [
        _Scored(
            indices[place],
            float(accuracy[place]),
            float(f1[place]),
            *open_scores(place),
            has_none_logit,
            tasks[place],
            support_tasks[place],
            languages[place],
            digests[place],
        )
        for place in range(len(indices))
    ]


def _checked_logits(
    returned: Any, expected: tuple[int, ...], is_open_set: bool, index: int
) -> Array:
    """Return what `predict` gave as a float64 array, unless it has the wrong shape."""
    if returned is None:
        raise EpisodicError("predict returned None. It must return the queries' logits.")
    logits = torch.as_tensor(returned).detach().cpu()
    with_none = (*expected[:-1], expected[-1] + 1)
    if logits.shape != expected and not (is_open_set and logits.shape == with_none):
        also = f', or {list(with_none)} with a last one for "none"' if is_open_set else ""
        raise EpisodicError(
            f"For episode {index}, predict returned the shape {list(logits.shape)}. It must "
            f"return logits for each query and way: {list(expected)}{also}."
        )
    if logits.element_size() < 4:  # NumPy has no bfloat16.
        logits = logits.float()
    return logits.numpy().astype(np.float64)


def _digests(batch: EpisodeBatch) -> list[str]:
    """Return a hash of each episode's samples, labels and order."""

    def hashed(side: Samples, number: int) -> Array:
        ids, labels = side.sample_ids.cpu().numpy(), side.labels.cpu().numpy()
        identities = side.metadata.provenance.identities(ids)
        places = 2 * np.arange(ids.shape[1]) + number
        return rng.words(rng.words(identities, labels), places).sum(1, np.uint64, where=ids >= 0)

    sums = hashed(batch.support, 0) + hashed(batch.query, 1)
    return [f"{value:016x}" for value in sums.tolist()]
