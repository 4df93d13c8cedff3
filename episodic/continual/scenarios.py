"""Cut corpora into stages: by class, by data set, by domain, or by permuting pixels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from episodic.continual.labelled import LabelledRows
from episodic.continual.scenario import Scenario, Stage
from episodic.corpus.corpus import Corpus, checked_corpus
from episodic.corpus.selecting import field_of, names_in
from episodic.encoders.images import PIXELS
from episodic.errors import EpisodicError, one_of, whole_number
from episodic.images.geometry import PermutePixels
from episodic.schema.names import natural_order


def class_incremental(
    corpus: Corpus,
    stages: int,
    seed: int | None = None,
    *,
    classes_per_stage: int | None = None,
    test: str = "test",
) -> Scenario:
    """Return stages that each bring new classes. Labels keep their values.

    Args:
        corpus: Samples with a split `train`.
        stages: How many there are.
        seed: Shuffles the order of the classes. Without it they come in ascending order.
        classes_per_stage: By default all classes are used, and earlier stages get any extra one.
        test: The split to score on.
    """
    data, stages = LabelledRows(corpus, test), whole_number("stages", stages, least=1)
    order = data.class_order(seed)
    needed = stages
    if classes_per_stage is not None:
        needed *= whole_number("classes_per_stage", classes_per_stage, least=1)
    if needed > len(order):
        raise EpisodicError(
            f"{stages} stages need {needed} classes, and the corpus has {len(order)} to train on."
        )
    if classes_per_stage is not None:
        order = order[:needed]
    made = []
    for number, labels in enumerate(np.array_split(order, stages)):
        scored = data.subset(data.with_labels(data.test, labels), number)
        made.append(data.stage(number, data.with_labels(data.train, labels), scored, labels))
    return Scenario(made)


def in_sequence(
    corpora: Mapping[str, Corpus] | Sequence[Corpus], *, test: str = "test"
) -> Scenario:
    """Return a stage for each corpus, whose labels follow those of the corpora before it.

    Only classes that have training or test samples get labels. A class is named `corpus/class`, by
    the corpus's key or its place in the list.
    """
    if not isinstance(corpora, Mapping | list | tuple) or not corpora:
        raise EpisodicError("in_sequence needs a list of corpora, or a mapping of names to them.")
    named: Any = corpora.items() if isinstance(corpora, Mapping) else enumerate(corpora)
    parts = [(name, LabelledRows(corpus, test)) for name, corpus in named]
    classes = [f"{name}/{data.classes[label]}" for name, data in parts for label in data.all_labels]
    made, offset = [], 0
    for name, data in parts:
        kept = tuple(data.class_numbers[data.all_labels].tolist())
        stage = _with_serving(
            _whole_stage(data, name),
            first_label=offset,
            label_count=len(classes),
            kept_classes=None if kept == tuple(range(len(data.classes))) else kept,
        )
        labels = offset + data.all_labels.searchsorted(data.train_labels)
        made.append(replace(stage, labels=tuple(labels.tolist()), all_classes=classes))
        offset += len(kept)
    return Scenario(made)


def domain_incremental(
    corpus: Corpus,
    by: Literal["task", "language", "teacher", "group"] | None = None,
    domains: Iterable[str] | None = None,
    *,
    test: str = "test",
) -> Scenario:
    """Return a stage for each domain. All have every class, and share the whole test split.

    Args:
        corpus: Samples with a split `train`.
        by: The field that holds the domain. The default is the task, or with one task the group.
        domains: Which to train on, in order. The default is all, in natural order.
        test: The split to score on.
    """
    one_of("by", by, (None, "task", "language", "teacher", "group"))
    data = LabelledRows(corpus, test)
    by = by or ("task" if len(corpus.tasks()) > 1 else "group")
    field = field_of(data.view, by, data.train)
    if field.of_row.min() < 0:
        raise EpisodicError(
            f"Some training samples have no {by}. Name the domain's field with by=."
        )
    names = sorted(field.names, key=natural_order) if domains is None else names_in(by, domains)
    shared = data.subset(data.test, 0)
    made = [
        data.stage(name, data.train[field.of_row == place], shared, data.all_labels)
        for name, place in zip(names, field.places(by, names), strict=True)
    ]
    return Scenario(made, shared_test=True)


def permuted_pixels(corpus: Corpus, stages: int, seed: int = 0, *, test: str = "test") -> Scenario:
    """Return the whole corpus `stages` times: as it is, then each with its own pixel order."""
    first = _whole_stage(LabelledRows(checked_corpus(corpus, "permuted_pixels", "images"), test), 0)
    made, earlier = [first], corpus.view.serving.adjustments
    for number in range(1, whole_number("stages", stages, least=1)):
        permuted = _with_serving(first, adjustments=(*earlier, _Permuted(f"{seed} {number}")))
        made.append(replace(permuted, name=str(number)))
    return Scenario(made)


@dataclass(frozen=True)
class _Permuted:
    """Permutes the served pixels. Saved loader states hold a digest of its `repr`."""

    seed: str

    def __call__(self, inputs: dict[str, Any]) -> dict[str, Any]:
        return {**inputs, PIXELS: PermutePixels(self.seed).apply(inputs[PIXELS])}


def _whole_stage(data: LabelledRows, name: object) -> Stage:
    return data.stage(name, data.train, data.subset(data.test, name), data.train_labels)


def _with_serving(stage: Stage, **changes: Any) -> Stage:
    train, test = (Corpus(corpus.view.served(**changes)) for corpus in (stage.train, stage.test))
    return replace(stage, train=train, test=test)
