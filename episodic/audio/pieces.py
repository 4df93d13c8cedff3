"""Cut quantised sound into pieces, and make each sample the target of the step before."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from episodic import rng
from episodic.audio.quantizing import Quantized
from episodic.columns import IGNORED, LABELS, MASK
from episodic.corpus.corpus import Corpus, checked_corpus
from episodic.encoders.sound import FRAMES
from episodic.errors import EpisodicError, SamplingError, whole_number
from episodic.plans.draws import Draw, Slots
from episodic.rng import Ints
from episodic.sequences.time_axis import padded_slice
from episodic.sources.items import CorpusItems, Items, Prepared
from episodic.store.in_memory import CutColumns
from episodic.tensors.gather import Block
from episodic.tensors.provenance import Provenance
from episodic.tensors.samples import Samples
from episodic.tensors.transforms import BuiltInTransform, Key


class Pieces(Items):
    """The clips of a split, cut into pieces of `length` steps for `Batches`. Nothing is copied.

    A piece is served with the sample id and the class of its clip.

    Args:
        corpus: Sound, or features.
        split: The split. It may be left out if the corpus has only one.
        length: The steps of a piece.
        remainder: Whether to keep each clip's last piece if that is shorter.
    """

    def __init__(
        self, corpus: Corpus, split: str | None = None, *, length: int, remainder: bool = True
    ) -> None:
        view = checked_corpus(corpus, "Pieces").view
        store, self.split = view.store, view.split_named(split)
        if not store.has_axis(FRAMES.name):
            raise EpisodicError("Pieces needs a corpus of sound or features that differ in length.")
        self._whole = CorpusItems(corpus, self.split)
        self._length = whole_number("length", length, least=1)
        self._remainder, clips = remainder, self._whole.ids
        bounds = store.offsets(FRAMES.name)
        pieces = Slots.of(-(-np.diff(bounds) // length))
        offsets = np.r_[bounds[pieces.owner] + length * pieces.rank, bounds[-1]]
        is_kept = np.isin(pieces.owner, clips) & (remainder | (np.diff(offsets) == length))
        self.ids, self._clip_of = np.flatnonzero(is_kept), pieces.owner
        if not len(self.ids):
            raise SamplingError(
                f"No clip of {self.split!r} has {length} steps. Shorten the pieces."
            )
        self._table = CutColumns(store, FRAMES.name, offsets)
        self._adjustments = view.serving.adjustments

    def __reduce__(self) -> tuple[Any, ...]:
        return _pieces, (self._whole.corpus, self.split, self._length, self._remainder)

    @property
    def is_training(self) -> bool | None:
        return self._whole.is_training

    @property
    def targets_digest(self) -> str:
        return self._whole.targets_digest

    @cached_property
    def fingerprint(self) -> str:
        return rng.digest("pieces", self._whole.fingerprint, self._length, self._remainder)

    def prepare(self, ids: Ints, offsets: Ints, epoch: int, pad_to: int) -> Prepared:
        gather, labels = self.gather(pad_to), self._whole.labels
        store, clips = self._whole.corpus.view.store, self._clip_of[ids]
        draw = Draw(ids, labels.of(clips), offsets)
        metadata = gather.metadata(labels.count)._replace(provenance=Provenance((store,)))
        return Prepared(Block(gather, draw, None, clips), metadata, len(ids))


def _pieces(corpus: Corpus, split: str, length: int, remainder: bool) -> Pieces:
    return Pieces(corpus, split, length=length, remainder=remainder)


@dataclass(frozen=True)
class NextLevel(BuiltInTransform):
    """Make the levels the targets. The inputs are the same levels, delayed by one step.

    Batches are padded to the next power of two, but no further than a whole piece.

    Args:
        quantized: The encoder that made the levels.
        length: The steps of a whole piece, if there is such a limit.
        context: How many first steps have no target.
        silence: How many steps of silence come before the inputs.
        decode: Whether inputs are sound, as `[n, steps, 1]` `input_values`, rather than levels.
    """

    quantized: Quantized
    length: int | None = None
    context: int = 0
    silence: int = 0
    decode: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.quantized, Quantized):
            raise EpisodicError("Give NextLevel the Quantized encoder that made the levels.")
        whole_number("silence", self.silence)
        if whole_number("context", self.context) >= (self.length or np.inf):
            raise EpisodicError(
                f"context={self.context} leaves a piece of {self.length} no targets."
            )

    def widths(self, widths: Ints) -> Ints:
        needed = np.maximum(widths, self.context + 1) + self.silence
        rounded = 2 ** np.ceil(np.log2(needed)).astype(np.int64)
        return np.maximum(np.minimum(rounded, (self.length or 2**40) + self.silence), needed)

    def transform(self, batch: Samples, key: Key) -> Samples:
        store, expected = batch.metadata.provenance.store, [self.quantized.bits, self.quantized.law]
        if store and store.notes.get("quantized") != expected:
            raise EpisodicError(
                f"NextLevel has the bits and law {expected}, and the corpus has "
                f"{store.notes.get('quantized')}. Give it the corpus's own encoder."
            )
        levels, real, middle = batch.input_ids, batch.attention_mask, self.quantized.levels // 2
        stop = int(self.widths(np.array(levels.shape[1]))) - self.silence
        mask = padded_slice(real, 1, -self.silence, stop, 0)
        mask[:, : self.silence] = 1
        delayed = padded_slice(levels, 1, -self.silence - 1, stop - 1, middle)
        delayed.masked_fill_(mask == 0, middle)
        inputs = {"input_ids": delayed}
        if self.decode:
            inputs = {"input_values": self.quantized.decode(delayed).unsqueeze(2)}
        metadata = batch.metadata._replace(
            ways=2 * middle, per_step=frozenset([LABELS]), zero=0 if self.decode else middle
        )
        labels = padded_slice(
            levels.masked_fill(real == 0, IGNORED), 1, self.context, stop, IGNORED
        )
        extras = {**batch.extras, "class_labels": batch.labels}
        return replace(
            batch, inputs={**inputs, MASK: mask}, labels=labels, extras=extras, metadata=metadata
        )
