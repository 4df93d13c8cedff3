"""`Arrays`: samples that are in memory already, for `Batches`."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from episodic import rng
from episodic.columns import IGNORED, LABELS, MASK, Array, Axis, Column, Ragged
from episodic.corpus.selecting import names_in
from episodic.errors import DataError, EpisodicError, listed, unknown
from episodic.plans.draws import Draw
from episodic.rng import Ints
from episodic.schema.names import UNSPLIT, split_name
from episodic.sequences.time_axis import INPUTS, time_dimension
from episodic.sources.batch_source import BatchSource
from episodic.sources.items import Items, Prepared
from episodic.store.in_memory import MemoryColumns
from episodic.tensors.gather import Block
from episodic.tensors.samples import Samples

STEPS = Axis(name="steps", mask="attention_mask")

Values = Mapping[str, Array | Ragged]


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
        self.split, self._values = split_name(split), _without_padding(_by_key(samples))
        if len(inputs := [name for name in self._values if name in INPUTS]) != 1:
            raise DataError(
                f"Name one input {listed(INPUTS)}; the keys are {listed(self._values)}."
            )
        lengths = {name: _lengths(values) for name, values in self._values.items()}
        if len(sizes := set(map(len, lengths.values()))) > 1 or not min(sizes):
            raise DataError(f"Every key needs the same number of rows, not {sorted(sizes)}.")
        if not lengths[inputs[0]].all():
            raise DataError(f"Sample {lengths[inputs[0]].argmin()} has no steps in {inputs[0]!r}.")
        alike = [name for name in lengths if np.array_equal(lengths[name], lengths[inputs[0]])]
        if per_step is None:
            _refuse_near_misses(lengths, inputs[0])
        if LABELS not in lengths and (meant := {"label", "target", "targets", "y"} & {*lengths}):
            raise DataError(f"The target must be named {LABELS!r}, not {min(meant)!r}. Rename it.")
        self._per_step = set(alike if per_step is None else names_in("key", per_step)) - set(inputs)
        if strange := self._per_step - set(lengths):
            raise EpisodicError(unknown("key", min(strange), lengths))
        for name in self._per_step - set(alike):
            is_ragged = any(isinstance(self._values[key], Ragged) for key in (name, inputs[0]))
            if is_ragged or not 0 < lengths[name][0] <= lengths[inputs[0]][0]:
                raise DataError(
                    f"{name!r} must be as long as the input in every sample. It may be shorter "
                    "only if each of the two has one length."
                )
        self.ids, self._table = np.arange(min(sizes)), table_of(self._values, alike)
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
        """Return these samples with their labels as those of so many final steps."""
        labels = self._values.get(LABELS)
        if LABELS in self._per_step or labels is None or (_lengths(labels) != steps).any():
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


def _refuse_near_misses(lengths: Mapping[str, Ints], own: str) -> None:
    for name, sizes in lengths.items():
        if 0 < (wrong := sizes != lengths[own]).mean() <= 0.5 and np.ptp(sizes):
            raise DataError(
                f"{name!r} is as long as the input in most samples, but not in sample "
                f"{wrong.argmax()}. Mend it, or if it is not per step pass per_step=[]."
            )


def table_of(values: Values, in_step: Collection[str]) -> MemoryColumns:
    """Declare a column for each of `values`. Ragged ones `in_step` share the input's axis."""
    table = {}
    for name, own in values.items():
        array, axis = own, None
        if isinstance(array, Ragged):
            array, axis = array.values, STEPS if name in in_step else Axis(name=name)
        is_real = array.dtype.kind == "f" or name in ("input_values", "input_features")
        is_signed = axis and name == LABELS and array.dtype.kind in "ub"  # To hold the padding.
        column = Column(
            name=name,
            dtype=(np.promote_types(array.dtype, np.int8) if is_signed else array.dtype).name,
            shape=array.shape[1:],
            axis=axis,
            fill=IGNORED * (name == LABELS),
            served_as="float32" if is_real else "int64",
            is_extra=name not in INPUTS,
        )
        table[column] = own
    return MemoryColumns(table)


def _by_key(samples: Any) -> Values:
    if isinstance(samples, Mapping):
        if all(
            hasattr(values, "shape") or isinstance(values, Ragged) for values in samples.values()
        ):
            return {k: v if isinstance(v, Ragged) else _numbers(k, v) for k, v in samples.items()}
        return {name: _joined(name, values) for name, values in samples.items()}
    if not (samples := list(samples)) or not all(isinstance(one, Mapping) for one in samples):
        raise DataError("Arrays needs at least one sample, and each as a dict of arrays.")
    for number, sample in enumerate(samples):
        if sample.keys() != samples[0].keys():
            raise DataError(f"Sample {number} has the keys {listed(sample)}, unlike the first.")
    return {name: _joined(name, [sample[name] for sample in samples]) for name in samples[0]}


def _without_padding(values: Values) -> Values:
    """Return rows that came padded, with an attention mask, at their own lengths."""
    if (mask := values.get(MASK)) is None:
        return values
    if not isinstance(mask, Ragged) and mask.ndim != 2:
        raise DataError("An attention_mask has one flag for each step of each sample.")
    flags, sizes = mask if isinstance(mask, Ragged) else (mask.ravel(), _lengths(mask))
    lengths = np.bincount(np.arange(len(sizes)).repeat(sizes), flags != 0).astype(np.int64)
    cut = {name: own for name, own in values.items() if name != MASK}
    for name, own in cut.items():
        if np.array_equal(_lengths(own), sizes):
            flat = own.values if isinstance(own, Ragged) else own.reshape(-1, *own.shape[2:])
            cut[name] = Ragged(flat[flags != 0], lengths)
    return cut


def _numbers(name: str, values: Any) -> Array:
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise DataError(f"{name!r} must be an array of numbers: {error}") from None
    if array.dtype.kind not in "fiub" or (
        name == "input_ids" and array.dtype.kind == "f" and array.size
    ):
        raise DataError(
            f"{name!r} cannot hold {array.dtype}: use numbers, and for tokens whole ones."
        )
    return array


def _joined(name: str, rows: Any) -> Array | Ragged:
    arrays = [_numbers(name, row) for row in rows]
    for number, array in enumerate(arrays):
        if (array.ndim, array.shape[1:]) != (arrays[0].ndim, arrays[0].shape[1:]):
            raise DataError(
                f"{name!r} has the shape {array.shape} in sample {number}, and {arrays[0].shape} "
                "in the first. Only the length may differ."
            )
    if len({array.shape for array in arrays}) < 2:
        return np.array(arrays)
    return Ragged(np.concatenate([*filter(len, arrays)]), np.array([*map(len, arrays)]))


def _lengths(values: Array | Ragged) -> Ints:
    if isinstance(values, Ragged):
        return values.lengths
    return np.full(np.shape(values)[:1] or 0, values.shape[1] if values.ndim > 1 else 0)


def _unpadded(batch: Samples) -> list[dict[str, Array]]:
    tensors = {**batch.inputs, LABELS: batch.labels, **batch.extras}
    is_padded = tensors.pop("attention_mask", None) is not None
    cut = {*batch.inputs, *batch.metadata.per_step} if is_padded else ()
    return [
        {n: (t[row, :length] if n in cut else t[row]).numpy() for n, t in tensors.items() if t.ndim}
        for row, length in enumerate(batch.lengths.tolist())
    ]
