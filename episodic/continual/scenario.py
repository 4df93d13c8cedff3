"""`Scenario` and `Stage`: what a continual learner meets, in order."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from episodic.corpus.corpus import Corpus
from episodic.corpus.subsets import subsampled
from episodic.errors import EpisodicError, counted, listed, share, whole_number
from episodic.tensors.samples import Samples


@dataclass(frozen=True, kw_only=True, repr=False)
class Stage:
    """One step of a scenario.

    Attributes:
        name: Its number in the original order, or its domain or data set.
        train: What to learn from. Batches of it have the scenario's labels.
        test: What to score on.
        labels: The labels of its classes.
        all_classes: The name of every label of the scenario.
    """

    name: str
    train: Corpus
    test: Corpus
    labels: tuple[int, ...]
    all_classes: Sequence[str | None]

    def __repr__(self) -> str:
        sizes = f"{self.train_count:,} to train on, {self.test_count:,} to test on"
        return f"<Stage {self.name!r}: {sizes}; classes {listed(self.classes)}>"

    @property
    def classes(self) -> list[str | None]:
        """The name of each of `labels`."""
        return [self.all_classes[label] for label in self.labels]

    @property
    def mask(self) -> Tensor:
        """For every label of the scenario, whether this stage has it."""
        return torch.isin(torch.arange(len(self.all_classes)), torch.tensor(self.labels))

    @property
    def train_count(self) -> int:
        return len(self.train)

    @property
    def test_count(self) -> int:
        return len(self.test)

    def masked(self, logits: Tensor) -> Tensor:
        """Return `logits` with those of other stages' classes pushed to minus infinity.

        The value is the lowest finite one, so that a soft target of 0 adds 0 to a loss, not NaN.
        """
        if logits.shape[-1] != len(self.all_classes):
            raise EpisodicError(
                f"The logits are {logits.shape[-1]} wide. The head needs one for each of the "
                f"scenario's {len(self.all_classes)} classes."
            )
        return logits.masked_fill(~self.mask.to(logits.device), torch.finfo(logits.dtype).min / 2)

    def loss(self, logits: Tensor, batch: Samples, reduction: str = "mean") -> Tensor:
        """Return the cross-entropy among this stage's classes alone.

        The share that smoothed labels give to other classes is spread over this stage's.
        """
        targets, in_stage = batch.targets(), self.mask.to(logits.device)
        labels = targets.argmax(1) if batch.labels.is_floating_point() else batch.labels
        is_labelled = (labels >= 0) & targets.any(1)
        if (is_labelled & ~in_stage[labels.clamp(min=0)]).any():
            raise EpisodicError(
                f"The batch has classes that stage {self.name!r} lacks, which its loss would "
                "ignore. For replayed rows use cross_entropy, or the loss of their own stage."
            )
        targets = F.normalize(targets * in_stage, 1)
        return F.cross_entropy(self.masked(logits), targets, reduction=reduction)


@dataclass(frozen=True, repr=False)
class Scenario(Sequence[Stage]):
    """A sequence of stages.

    Attributes:
        stages: In the order they are learnt.
        shared_test: Whether all stages have the same test set.
    """

    stages: Sequence[Stage]
    shared_test: bool = False

    def __len__(self) -> int:
        return len(self.stages)

    def __getitem__(self, place: Any) -> Any:
        return (
            self._with_stages(self.stages[place])
            if isinstance(place, slice)
            else self.stages[place]
        )

    def __repr__(self) -> str:
        classes = counted(len(self.labels), "class")
        if len(self.labels) < len(self.classes):
            classes += f" among {counted(len(self.classes), 'label')}"
        return f"<Scenario of {counted(len(self), 'stage')}, {classes}>"

    @property
    def labels(self) -> tuple[int, ...]:
        """The labels that any of the stages has."""
        return tuple(sorted({label for stage in self.stages for label in stage.labels}))

    @property
    def classes(self) -> list[str | None]:
        """The name of each label, and so the size of a head."""
        return list(self.stages[0].all_classes)

    def reversed(self) -> Self:
        """Return the same stages, last to first."""
        return self._with_stages(self.stages[::-1])

    def subsample(self, fraction: float, *, seed: int = 0) -> Self:
        """Return the stages with a fixed share of their training and of their test samples."""
        step = partial(
            subsampled,
            fraction=share("fraction", fraction),
            seed=whole_number("seed", seed, least=None),
        )
        corpora = {corpus for stage in self for corpus in (stage.train, stage.test)}
        smaller = {corpus: Corpus(corpus.view.then(step)) for corpus in corpora}
        return self._with_stages(
            replace(stage, train=smaller[stage.train], test=smaller[stage.test]) for stage in self
        )

    def _with_stages(self, stages: Iterable[Stage]) -> Self:
        return replace(self, stages=tuple(stages))
