"""`Windows`: batches cut along their steps, for truncated backpropagation through time."""

import copy
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from episodic import rng
from episodic.columns import IGNORED, LABELS, MASK
from episodic.errors import EpisodicError, whole_number
from episodic.rng import Ints
from episodic.sequences.time_axis import input_name, padded_slice, time_dimension, width_of
from episodic.sources.batch_source import BatchSource
from episodic.tensors.samples import Samples
from episodic.tensors.transforms import Transforms


class _Rounds(NamedTuple):
    """An epoch, in rounds in which each rank works through one batch of the source.

    Attributes:
        rows: `[rounds, ranks]`: the rows of each batch.
        widths: The same for its steps. Past the last batch both are 0.
        starts: The step at which each round begins, and at which the last ends.
    """

    epoch: int
    batches: int
    rows: Ints
    widths: Ints
    starts: Ints


class Windows(BatchSource):
    """Each batch of `source` as consecutive windows, which a `Loader` can resume between.

    A window has two extras: `reset`, true in a batch's first window, and `is_last`, which marks the
    rows that end in this one. Every rank keeps its own sequences from window to window; one whose
    batch has ended gets windows without rows until the others' have too.

    Args:
        source: Batches of sequences.
        length: The steps, and so the per-step targets, of a window. The last may have fewer.
        overlap: The inputs begin `overlap - 1` steps before the targets.
        zero: The input before the first step. The default is the data set's, else 0.
        pad_to: The last window's steps are padded to a multiple of this.
    """

    def __init__(
        self,
        source: BatchSource,
        length: int,
        overlap: int = 1,
        *,
        zero: float | None = None,
        pad_to: int = 1,
    ) -> None:
        if not isinstance(source, BatchSource):
            raise EpisodicError(f"Windows needs batches of sequences, not {source!r:.80}.")
        self.source, self.split = source, source.split
        self.length = whole_number("length", length, least=1)
        self.overlap = whole_number("overlap", overlap, least=1)
        self._pad_to = whole_number("pad_to", pad_to, least=1)
        if self.length % self._pad_to:
            raise EpisodicError(f"length={length} must be a multiple of pad_to={pad_to}.")
        first, self._given_zero = source[0], zero
        self._zero = first.metadata.zero if zero is None else zero
        if overlap > 1 and "reset" in first.extras:
            raise EpisodicError(
                "overlap must be 1 for a stream: it has no start to pad with zeros."
            )
        self._ranks = 1
        self._rounds: _Rounds | None = None
        self._current_batch: tuple[object, Any] = None, None

    def __repr__(self) -> str:
        return f"<Windows of {self.length} steps over {repr(self.source)[1:]}"

    @cached_property
    def fingerprint(self) -> str:
        settings = self.length, self.overlap, self._zero, self._pad_to, self._ranks
        return rng.digest("windows", self.source.fingerprint, settings)

    def transformed(self, transform: Transforms, augment: bool | None = None) -> "Windows":
        """Return the same windows of transformed batches."""
        source = self.source.transformed(transform, augment)
        return Windows(
            source, self.length, self.overlap, zero=self._given_zero, pad_to=self._pad_to
        )

    def for_ranks(self, world_size: int) -> Self:
        shared = copy.copy(self)
        shared.source = self.source.for_ranks(world_size)
        shared._ranks = world_size  # noqa: SLF001
        vars(shared).pop("fingerprint", None)
        return shared

    def count_of(self, epoch: int) -> int:
        return int(self._rounds_of(epoch).starts[-1]) * self._ranks

    def order_digest(self, epoch: int) -> str | None:
        return self.source.order_digest(epoch)

    def sizes(self, epoch: int) -> tuple[Ints, Ints | None]:
        raise EpisodicError("Windows cannot be cut into windows again. Make them shorter instead.")

    def fetch(self, indices: range, epoch: int, step: range, stack: bool) -> Samples:
        rounds = self._rounds_of(epoch)
        turn, rank = divmod(indices.start, self._ranks)
        number = int(rounds.starts.searchsorted(turn, "right")) - 1
        start, first = int(turn - rounds.starts[number]) * self.length, number * self._ranks
        current_key, batch = self._current_batch  # Read once: another thread may replace it.
        if current_key != (epoch, number, rank):
            together = range(first, min(first + self._ranks, rounds.batches))
            batch = self.source.fetch(together[rank : rank + 1], epoch, together, False)
            self._current_batch = (epoch, number, rank), batch
        width = int(rounds.widths[number, rank])
        if width and width_of(batch) != width:
            raise EpisodicError(
                "A transform changes the length of the sequences, so the windows cannot be "
                "counted. If it does so by a rule, give it a method widths(widths) that returns "
                "the new lengths."
            )
        rows = int(rounds.rows[number][rounds.widths[number] > start].sum())
        steps = min(self.length, width - start)
        if steps < 1:
            batch, steps = tree_map_only(Tensor, lambda t: t[:0] if t.dim() else t, batch), 1
        padding = -steps % self._pad_to
        return self._cut(batch, start, start + steps + padding, rows)

    def _cut(self, batch: Samples, start: int, stop: int, global_size: int) -> Samples:
        width, time, metadata = width_of(batch), time_dimension(batch), batch.metadata
        input_start, main_input, inputs = (
            start - self.overlap + 1,
            input_name(batch),
            dict(batch.inputs),
        )
        if self._pad_to > 1 and MASK not in inputs:
            inputs[MASK] = torch.ones(len(batch), width, dtype=torch.int64)
        inputs = {
            name: padded_slice(
                values, time, input_start, stop, self._zero if name == main_input else 0
            )
            for name, values in inputs.items()
        }
        if input_start < 0 and MASK in inputs:  # The zeros in front are inputs, not padding.
            inputs[MASK].narrow(time, 0, -input_start).fill_(1)

        def target(name: str, values: Tensor, first: int, fill: int) -> Tensor:
            if name not in metadata.per_step and name != MASK:
                return values.clone()
            offset = width - values.shape[1]  # Fewer targets than steps belong to the last steps.
            return padded_slice(values, 1, first - offset, stop - offset, fill)

        extras = {
            name: target(name, values, start if name == "loss_mask" else input_start, 0)
            for name, values in batch.extras.items()
        }
        ends = batch.lengths if time == 1 else batch.lengths.amax(1)
        extras["is_last"] = (ends > start) & (ends <= stop)
        extras["reset"] = extras.get("reset", torch.tensor(True)) & (start == 0)
        labels = target(LABELS, batch.labels, start, IGNORED)
        metadata = metadata._replace(global_size=global_size)
        return Samples(inputs, labels, batch.sample_ids.clone(), extras, metadata)

    def _rounds_of(self, epoch: int) -> _Rounds:
        rounds = self._rounds  # Read once: another thread may replace it.
        if rounds is None or rounds.epoch != epoch:
            rows, widths = self.source.sizes(epoch)
            if widths is None:
                widths = np.full_like(rows, width_of(self.source[0]))
            spare = len(rows) % self._ranks if self.source.drop_last else 0
            batches = len(rows) - spare
            rows, widths = (
                np.pad(values[:batches], (0, -batches % self._ranks)).reshape(-1, self._ranks)
                for values in (rows, widths)
            )
            starts = np.r_[0, -(-widths.max(1) // self.length)].cumsum()
            rounds = self._rounds = _Rounds(epoch, batches, rows, widths, starts)
        return rounds

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_rounds": None, "_current_batch": (None, None)}
