"""Score a continual learner after each stage, and sum up what it learnt and forgot."""

import os
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor

from episodic.continual.scenario import Scenario, Stage
from episodic.errors import EpisodicError, counted, one_of, printable, share, whole_number
from episodic.evaluation.plot import new_figure, save_figure
from episodic.evaluation.ranks import from_all_ranks
from episodic.loader import Loader
from episodic.sources.batches import Batches
from episodic.tensors.samples import Samples
from episodic.tensors.transfer import Device
from episodic.tensors.transforms import Transforms

Predict = Callable[[Samples], Tensor]


def accuracy(
    predict: Predict,
    stage: Stage,
    *,
    masked: bool = False,
    among: Iterable[int] | None = None,
    batch_size: int = 256,
    transform: Transforms = None,
    device: Device = None,
    distributed: bool = False,
) -> float:
    """Return the share of a stage's test samples that `predict` gets right, each counted once.

    Args:
        predict: Returns a batch's `[n, classes]` logits. It runs without gradients.
        stage: The stage.
        masked: Whether only the stage's own classes compete, as in task-incremental learning.
        among: The labels that compete otherwise. The default is all.
        batch_size: Rows on each rank.
        transform: As for `Loader`. Nothing random in it runs.
        device: Where the batches go.
        distributed: Whether the ranks share the work. Each then makes the same number of calls,
            on full batches, and gets the same result.
    """
    competing = _competing(stage, stage.labels if masked else among)
    batches = Batches(stage.test, batch_size=batch_size, pad_last=distributed)
    world_size = None if distributed else 1
    loader = Loader(
        batches, transform=transform, device=device, world_size=world_size, augment=False
    )
    correct = 0
    for batch in loader:
        with torch.no_grad():
            logits = predict(batch)
        logits = torch.as_tensor(logits) if isinstance(logits, np.ndarray) else logits
        expected = len(batch), len(stage.all_classes)
        if getattr(logits, "shape", None) != expected:
            raise EpisodicError(
                f"predict must return logits for each row and class, {list(expected)}, "
                f"not {getattr(logits, 'shape', type(logits))}."
            )
        if logits[batch.valid.cpu()].isnan().any():
            raise EpisodicError(f"predict returned NaN for stage {stage.name!r}. Check the model.")
        guesses = competing[logits[:, competing].argmax(1).cpu()]
        # Filler rows never count, since their label is -100.
        correct += int((guesses == batch.labels.cpu()).sum())
    return sum(from_all_ranks(correct, loader)) / stage.test_count


def _competing(stage: Stage, among: Iterable[int] | None) -> Tensor:
    count = len(stage.all_classes)
    if among is None:
        return torch.arange(count)
    labels = sorted({whole_number("A label of among", label) for label in among})
    if not labels or labels[-1] >= count:
        raise EpisodicError(f"among needs some of the scenario's labels, from 0 to {count - 1}.")
    return torch.tensor(labels)


class AccuracyMatrix:
    """The accuracy on each stage so far, after each stage. The metrics are those of the latest.

    Args:
        scenario: The stages.
        history: The `history` of an earlier matrix, to go on from a checkpoint.

    Attributes:
        history: `history[t][i]` is the accuracy on stage `i` after training stage `t`. With a
            shared test set, `history[t]` is that one accuracy, and only `average` is defined.
    """

    def __init__(self, scenario: Scenario, history: Iterable[Sequence[float]] = ()) -> None:
        self.scenario = scenario
        self.history: list[list[float]] = []
        for accuracies in history:
            self.record(accuracies)

    def evaluate(self, predict: Predict, *, seen_only: bool = False, **options: Any) -> list[float]:
        """Score `predict`, which has just learnt one more stage. Options go to `accuracy`.

        With `seen_only`, only the classes of the stages so far compete.
        """
        if seen_only:
            if "among" in options:
                raise EpisodicError("seen_only=True chooses the labels itself. Leave out among.")
            options["among"] = self.scenario[: len(self.history) + 1].labels
        self.record([accuracy(predict, stage, **options) for stage in self._stages_to_score()])
        return self.history[-1]

    def record(self, accuracies: Sequence[float]) -> None:
        """Add accuracies that you measured yourself after one more stage."""
        count = len(self._stages_to_score())
        if len(accuracies) != count:
            raise EpisodicError(f"Give an accuracy for each of {counted(count, 'stage')} so far.")
        self.history.append([share("An accuracy", float(value)) for value in accuracies])

    def after(self, stage: int) -> "AccuracyMatrix":
        """Return the matrix as it stood after an earlier stage, counted from 0."""
        one_of("stage", stage, range(len(self.history)))
        return AccuracyMatrix(self.scenario, self.history[: stage + 1])

    @property
    def average(self) -> float | None:
        """The mean accuracy on the stages so far."""
        return _mean(self.history[-1] if self.history else ())

    @property
    def learning(self) -> float | None:
        """The mean accuracy on each stage right after learning it."""
        return _mean([scores[0] for scores in self._by_stage()])

    @property
    def forgetting(self) -> float | None:
        """How far earlier stages have dropped from their best, on average, as in L2P."""
        return _mean([max(scores) - scores[-1] for scores in self._by_stage()[:-1]])

    @property
    def signed_forgetting(self) -> float | None:
        """The same, from their best before the latest stage."""
        return _mean([max(scores[:-1]) - scores[-1] for scores in self._by_stage()[:-1]])

    @property
    def backward_transfer(self) -> float | None:
        """The mean change of the earlier stages since they were learnt."""
        return _mean([scores[-1] - scores[0] for scores in self._by_stage()[:-1]])

    def __repr__(self) -> str:
        names = "average", "learning", "forgetting", "backward_transfer"
        shown = [f", {n} {value:.1%}" for n in names if (value := getattr(self, n)) is not None]
        return f"<AccuracyMatrix after {counted(len(self.history), 'stage')}{''.join(shown)}>"

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Draw the matrix and the average accuracy, to a `.png`, `.svg` or `.pdf` file."""
        figure, count = new_figure(path), len(self.history)
        if not count:
            raise EpisodicError("There is nothing to plot yet. Call evaluate after each stage.")
        rows = self._by_stage()
        curve, *others = figure.subplots(1, 2 if rows else 1, squeeze=False)[0]
        curve.plot([100 * fmean(scores) for scores in self.history], marker="o", markersize=3)
        curve.set(xlabel="After stage", ylabel="Average accuracy (%)", ylim=(0, 102))
        curve.grid(alpha=0.3)
        for axes in others:
            figure.set_size_inches(9, 4)
            cells = 100 * np.array([[np.nan] * (count - len(scores)) + scores for scores in rows])
            figure.colorbar(axes.imshow(cells, vmin=0, vmax=100), label="Accuracy (%)")
            axes.set(xlabel="After stage", ylabel="Tested on")
            ticks = range(0, count, count // 20 + 1)
            names = [printable(self.scenario[tick].name)[:20] for tick in ticks]
            axes.set_yticks(ticks, names, parse_math=False)
        for axes in (curve, *others):
            axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
        save_figure(figure, path)

    def _stages_to_score(self) -> Sequence[Stage]:
        if (done := len(self.history)) == len(self.scenario):
            raise EpisodicError(f"All {done} stages are scored. Score once after each.")
        first = done if self.scenario.shared_test else 0
        return self.scenario.stages[first : done + 1]

    def _by_stage(self) -> list[list[float]]:
        """Return each stage's accuracies, from when it was learnt."""
        stages = range(0 if self.scenario.shared_test else len(self.history))
        return [[later[stage] for later in self.history[stage:]] for stage in stages]


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None
