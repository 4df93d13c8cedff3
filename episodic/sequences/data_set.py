"""`SequenceData`: what the catalogue gives for a sequence task."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from episodic.corpus.corpus import Corpus
from episodic.errors import EpisodicError, SamplingError, unknown
from episodic.schema.names import named_for_training, split_name
from episodic.sequences.arrays import Arrays
from episodic.sequences.steps import Resolution
from episodic.sources.batch_source import BatchSource
from episodic.sources.batches import Batches
from episodic.sources.items import Items
from episodic.tensors.transforms import Transform


@dataclass(frozen=True, kw_only=True)
class SequenceData:
    """A sequence task with its splits.

    Attributes:
        d_input: The channels of a step, or for `input_ids` the size of the vocabulary.
        d_output: The width of a prediction.
        l_output: 0 for one prediction a sequence, else how many final steps are predicted. None
            is every step, of sequences that differ in length.
        corpus: The samples, if they are in a store.
        items: Otherwise each split's `Arrays`, or a function that makes them from a seed.
        transform: What turns the stored samples into the task's.
        defaults: Options of `Batches` that the task is published with.
        absent: For a split whose files are missing, the error that says so.
    """

    d_input: int
    d_output: int
    l_output: int | None
    corpus: Corpus | None = field(default=None, repr=False)
    items: Mapping[str, Items | Callable[[int], Items]] = field(default_factory=dict, repr=False)
    transform: Sequence[Transform] = field(default=(), repr=False)
    defaults: Mapping[str, Any] = field(default_factory=dict, repr=False)
    absent: Mapping[str, EpisodicError] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if not all(isinstance(items, Items) or callable(items) for items in self.items.values()):
            raise EpisodicError("items must map each split to its Arrays, as in Arrays({...}).")
        object.__setattr__(self, "items", {split_name(s): items for s, items in self.items.items()})

    @property
    def splits(self) -> list[str]:
        return list(self.items) if self.corpus is None else self.corpus.splits

    def majority_baseline(self, split: str) -> float:
        """Return the accuracy on `split` of always answering the commonest training class."""
        if self.corpus is None or not (counts := self.corpus.class_sizes("train")):
            raise EpisodicError("Only a corpus with classes has a majority baseline.")
        sizes = self.corpus.class_sizes(split)
        return sizes.get(max(counts, key=counts.__getitem__), 0) / sum(sizes.values())

    def batches(
        self,
        split: str,
        *,
        batch_size: int | None = None,
        seed: int = 0,
        resolution: int = 1,
        **options: Any,
    ) -> BatchSource:
        """Return a source for `Loader`. Only a training split is shuffled and augmented.

        Args:
            split: One of `splits`.
            batch_size: The rows in a batch.
            seed: Chooses the order, the augmentation, and the data itself if that is generated.
            resolution: Keeps every so many steps.
            options: Those of `Batches`, such as `by_length`, `max_tokens`, `parts` or `subset`.
        """
        split = split_name(split)
        if split not in self.splits:
            raise self.absent.get(split) or SamplingError(unknown("split", split, self.splits))
        shuffle = bool(named_for_training(split)) and not options.get("streams")
        # Asking for another way of batching drops all of the published options.
        is_other_way = not options.get("by_length", True) or any(
            name in options for name in ("max_tokens", "streams", "order")
        )
        options = {"shuffle": shuffle, **({} if is_other_way else self.defaults), **options}
        if resolution != 1 and (options.get("pad_to") or options.get("max_tokens")):
            # The caller counts the steps that are kept, and `Batches` counts those stored.
            options["pad_to"] = (options.get("pad_to") or 1) * Resolution(resolution).every
            options["max_tokens"] = (options.get("max_tokens") or 0) * resolution or None
        samples = self._items(split, seed) if self.corpus is None or self.items else self.corpus
        batches = Batches(samples, split, batch_size=batch_size, seed=seed, **options)
        steps: list[Any] = list(self.transform)
        if resolution != 1:
            steps.append(Resolution(resolution))
        return batches.transformed(steps) if steps else batches

    def _items(self, split: str, seed: int) -> Items:
        given = self.items[split]
        items = copy.copy(given if isinstance(given, Items) else given(seed))
        items.split = split
        if isinstance(items, Arrays) and self.l_output:
            return items.predicting_last(self.l_output)
        return items
