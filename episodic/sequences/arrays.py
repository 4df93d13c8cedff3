"""`Arrays`: samples that are in memory already, for `Batches`."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from episodic import rng
from episodic.columns import IGNORED, LABELS, MASK, Array, Ragged
from episodic.corpus.selecting import names_in
from episodic.errors import DataError, EpisodicError, listed, unknown
from episodic.plans.draws import Draw
from episodic.rng import Ints
from episodic.schema.names import UNSPLIT, split_name
from episodic.sequences.array_columns import (
    ValuesByKey,
    by_key,
    lengths_of,
    memory_columns,
    without_padding,
)
from episodic.sequences.time_axis import INPUTS, time_dimension
from episodic.sources.batch_source import BatchSource
from episodic.sources.items import Items, Prepared
from episodic.store.in_memory import MemoryColumns
from episodic.tensors.gather import Block
from episodic.tensors.samples import Samples


class Arrays(Items):
    """Sequences with their targets. Integers are served as int64, and other numbers as float32.

    Args:
        samples: A dict of arrays for each sample, or one dict of arrays with a row for each. One
            key is `input_ids`, `input_values` or `input_features`. `labels` is the target, and
            other keys become extras.
        split: Its name, which decides whether random transforms run.
        per_step: The keys that have a value for each step, or for each of the last steps. By
            default, those that are as long as the input in every sample.
    """

    _table: MemoryColumns

    def __init__(
        self,
        samples: Sequence[Mapping[str, Any]] | Mapping[str, Any],
        split: str = UNSPLIT,
        *,
        per_step: Collection[str] | None = None,
    ) -> None:
        self.split, self._values = split_name(split), without_padding(by_key(samples))
        lengths = {name: lengths_of(values) for name, values in self._values.items()}
        input_name = _checked_input_name(lengths)
        aligned = [name for name in lengths if np.array_equal(lengths[name], lengths[input_name])]
        if per_step is None:
            _refuse_nearly_aligned(lengths, input_name)
        self._per_step = set(aligned if per_step is None else names_in("key", per_step))
        self._per_step.discard(input_name)
        for name in sorted(self._per_step.difference(aligned)):
            _check_final_steps(self._values, name, input_name)
        self.ids = np.arange(len(lengths[input_name]))
        self._table = memory_columns(self._values, aligned)
        labels = self._table.values(LABELS) if LABELS in lengths else np.zeros(0)
        self._ways = max(int(labels.max()) + 1, 0) if labels.dtype.kind in "iub" else 0

    @classmethod
    def copied(cls, source: Any, start: int = 0, stop: int | None = None) -> "Arrays":
        """Return the samples `start` to `stop` of the first epoch of a source of batches."""
        if not isinstance(source, BatchSource) or time_dimension(source[0]) > 1:
            raise EpisodicError(
                f"Only batches of single sequences can be copied, not {source!r:.80}."
            )
        batches = map(source.__getitem__, range(len(source)))
        samples = (sample for batch in batches for sample in _unpadded(batch))
        return cls(
            list(islice(samples, start, stop)), source.split, per_step=source[0].metadata.per_step
        )

    def predicting_last(self, steps: int) -> "Arrays":
        """Return these samples with labels of length `steps` marked as those of the last steps."""
        labels = self._values.get(LABELS)
        if LABELS in self._per_step or labels is None or (lengths_of(labels) != steps).any():
            return self
        return Arrays(self._values, self.split, per_step={*self._per_step, LABELS})

    @cached_property
    def fingerprint(self) -> str:
        return rng.digest(self._table.content_hash(), self._table.columns, sorted(self._per_step))

    def prepare(self, ids: Ints, offsets: Ints, epoch: int, pad_to: int) -> Prepared:
        gather = self.gather(pad_to)
        metadata = gather.metadata(self._ways)._replace(per_step=frozenset(self._per_step))
        draw = Draw(ids, np.full_like(ids, IGNORED), offsets)
        return Prepared(Block(gather, draw, None), metadata, len(ids))


def _checked_input_name(lengths: Mapping[str, Ints]) -> str:
    """Return the key of the input, given each key's lengths, or refuse what cannot be served."""
    inputs = [name for name in lengths if name in INPUTS]
    if len(inputs) != 1:
        raise DataError(f"Name one input {listed(INPUTS)}; the keys are {listed(lengths)}.")
    [name] = inputs
    row_counts = set(map(len, lengths.values()))
    if len(row_counts) > 1 or 0 in row_counts:
        raise DataError(f"Every key needs the same number of rows, not {sorted(row_counts)}.")
    if not lengths[name].all():
        raise DataError(f"Sample {lengths[name].argmin()} has no steps in {name!r}.")
    misnamed = {"label", "target", "targets", "y"}.intersection(lengths)
    if misnamed and LABELS not in lengths:
        raise DataError(f"The target must be named {LABELS!r}, not {min(misnamed)!r}. Rename it.")
    return name


def _refuse_nearly_aligned(lengths: Mapping[str, Ints], input_name: str) -> None:
    for name, sizes in lengths.items():
        differs = sizes != lengths[input_name]
        if 0 < differs.mean() <= 0.5 and sizes.min() < sizes.max():
            raise DataError(
                f"{name!r} is as long as the input in most samples, but not in sample "
                f"{differs.argmax()}. Mend it, or if it is not per step pass per_step=[]."
            )


def _check_final_steps(values: ValuesByKey, name: str, input_name: str) -> None:
    """Refuse a per-step key of another length than the input, unless it fits the last steps."""
    if name not in values:
        raise EpisodicError(unknown("key", name, values))
    targets, inputs = values[name], values[input_name]
    is_ragged = isinstance(targets, Ragged) or isinstance(inputs, Ragged)
    if is_ragged or not 0 < lengths_of(targets)[0] <= lengths_of(inputs)[0]:
        raise DataError(
            f"{name!r} must be as long as the input in every sample. It may be shorter "
            "only if neither of them varies in length."
        )


def _unpadded(batch: Samples) -> Iterator[dict[str, Array]]:
    """Yield each row of a batch as a sample of its own length."""
    tensors = {**batch.inputs, LABELS: batch.labels, **batch.extras}
    has_mask = tensors.pop(MASK, None) is not None
    padded = {*batch.inputs, *batch.metadata.per_step} if has_mask else set()
    arrays = {name: tensor.numpy() for name, tensor in tensors.items() if tensor.ndim}
    for row, length in enumerate(batch.lengths.tolist()):
        yield {
            name: array[row, :length] if name in padded else array[row]
            for name, array in arrays.items()
        }
