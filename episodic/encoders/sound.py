"""What the encoders of sound share: one sample rate, an axis of frames, tags and targets."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from episodic.columns import MASK, Array, Axis, Column, Ragged
from episodic.encoders.contract import RefitError
from episodic.encoders.targets import FittedTargets, fitted_targets, targets_fingerprint
from episodic.encoders.text import open_tokenizer
from episodic.errors import DataError, EpisodicError, whole_number
from episodic.rng import digest
from episodic.schema.media import Media
from episodic.schema.records import Records

FRAMES = Axis(name="frames", mask=MASK)
TAG = "tag"
CLIP_LENGTH = "clip_length"
# What clips of several rates are converted to, unless the user chooses.
USUAL_RATE = 16_000


def resampled(wave: Array, rate: int, wanted: int) -> Array:
    if rate == wanted:
        return wave
    from scipy.signal import resample_poly

    common = math.gcd(rate, wanted)
    return resample_poly(wave, wanted // common, rate // common).astype(np.float32)


@dataclass(frozen=True, kw_only=True)
class ClipEncoder(ABC):
    """An encoder of sound.

    Args:
        sample_rate: What all clips are converted to. By default they keep the rate that they
            share, or are converted to 16,000 with a warning if they share none.
        targets: Turns each clip's text into `labels`: a Hugging Face tokenizer or its name, a
            `Vocabulary` to learn, or `Characters`, `Words`, `Bpe` or `Phones`.
    """

    sample_rate: int | None = None
    targets: Any = None

    reads: ClassVar[str] = "audio"
    input_name: ClassVar[str] = "input_features"

    def __post_init__(self) -> None:
        if self.sample_rate is not None:
            whole_number("sample_rate", self.sample_rate, least=1000)
        if isinstance(self.targets, str | os.PathLike):
            object.__setattr__(self, "targets", open_tokenizer(self.targets))

    def __call__(self, wave: Any, rate: int) -> Array:
        """Return the frames of one clip, which is left as it is."""
        wave, wanted = np.asarray(wave), self.sample_rate or rate
        if wave.ndim != 1 or wave.dtype.kind != "f" or not len(wave):
            raise EpisodicError(
                f"A clip is one channel of real numbers, not {wave.dtype} {list(wave.shape)}."
            )
        return self.frames(resampled(wave.astype(np.float32, copy=False), rate, wanted), wanted)

    @abstractmethod
    def frames(self, wave: Array, rate: int) -> Array: ...

    @property
    def notes(self) -> dict[str, object]:
        return {}

    @property
    def fingerprint(self) -> str:
        own = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "targets"}
        return digest(type(self).__name__, own, targets_fingerprint(self.targets))

    def column(self, probe: Array) -> Column:
        """Declare the input, given the frames of one clip."""
        shape = probe.shape[1:]
        return Column(
            name=self.input_name, dtype="float32", shape=shape, axis=FRAMES, served_as="float32"
        )

    def own_mask(self, samples: int) -> Array | None:
        """Return which frames of a clip are real, if `frames` pads them all to one length."""
        return None

    def frames_and_mask(self, wave: Array, rate: int) -> tuple[Array, Array | None]:
        """Return `frames`, and the values of `frame_mask` for them."""
        return self.frames(wave, rate), None

    def frame_mask(self, axis: Axis | None) -> Column | None:
        """Declare the model's own mask of frames, if it has one beside the axis's."""
        return None

    def fit(self, chunks: Iterator[Records]) -> "_Fitted":
        first = next(chunks)
        clip: Media = first.values("media")[0]
        targets = fitted_targets(self.targets, first.items[0], chain([first], chunks))
        return _Fitted.at(
            self, self.sample_rate or clip.asked_rate or clip.rate, clip, targets, is_mixed=False
        )


@dataclass(frozen=True)
class _Fitted:
    asked: ClipEncoder
    rate: int
    input: Column
    targets: FittedTargets
    is_mixed: bool
    fingerprint: str

    @staticmethod
    def at(
        asked: ClipEncoder, rate: int, clip: Media, targets: FittedTargets, is_mixed: bool
    ) -> "_Fitted":
        column = asked.column(_frames(asked, clip, rate)[0])
        fingerprint = digest(asked.fingerprint, rate, column, targets.fingerprint, is_mixed)
        return _Fitted(replace(asked, targets=None), rate, column, targets, is_mixed, fingerprint)

    @property
    def columns(self) -> list[Column]:
        own = [
            Column(name=TAG, dtype="uint8", axis=Axis(name=TAG)),
            Column(name=CLIP_LENGTH, dtype="int64"),
        ]
        if (mask := self.asked.own_mask(0)) is not None:
            own.append(
                Column(name=MASK, dtype="bool", shape=mask.shape, served_as="int64", is_extra=True)
            )
        if frame_mask := self.asked.frame_mask(self.input.axis):
            own.append(frame_mask)
        return [self.input, *own, *self.targets.columns(self.input.axis)]

    @property
    def notes(self) -> dict[str, object]:
        notes = {**self.asked.notes, **self.targets.notes, "sample_rate": self.rate or None}
        if self.is_mixed:
            notes["warning"] = (
                f"The clips have several sample rates, and are converted to {self.rate}. Choose "
                "one yourself with the encoder's sample_rate=."
            )
        return notes

    def encode(self, records: Records) -> dict[str, Array | Ragged]:
        clips: list[Media] = records.values("media")
        is_free = self.asked.sample_rate is None and not self.is_mixed
        if is_free and any((clip.asked_rate or clip.rate) != self.rate for clip in clips):
            raise RefitError(self.at(self.asked, USUAL_RATE, clips[0], self.targets, is_mixed=True))
        encoded = [_frames(self.asked, clip, self.rate) for clip in clips]
        frames = [own for own, _ in encoded]
        for clip, own in zip(clips, frames, strict=True):
            if (shape := own.shape[bool(self.input.axis) :]) != self.input.shape:
                raise DataError(
                    f"{clip.file} has frames of shape {list(shape)}, and the first file has "
                    f"{list(self.input.shape)}. Compute them all alike."
                )
        frames, labels = self.targets.encode(records.items, frames)
        tags = (record.get(TAG) or Path(record["media"].file).stem for record in records.items)
        lengths = [-(-len(c.values) * (self.rate or 1) // (c.rate or 1)) for c in clips]
        masks = {}
        if frame_mask := self.asked.frame_mask(self.input.axis):
            both = zip(encoded, frames, strict=True)  # Labels of frames may have shortened them.
            masks[frame_mask.name] = Ragged.of_arrays(
                [mask[: len(own)] for (_, mask), own in both if mask is not None]
            )
        return {
            self.input.name: Ragged.of_arrays(frames) if self.input.axis else np.stack(frames),
            TAG: Ragged.of_bytes([tag.encode(errors="replace") for tag in tags]),
            CLIP_LENGTH: np.array(lengths),
            MASK: np.array([*map(self.asked.own_mask, lengths)]),
            **masks,
            **labels,
        }


def _frames(encoder: ClipEncoder, clip: Media, rate: int) -> tuple[Array, Array | None]:
    try:
        return encoder.frames_and_mask(resampled(clip.values, clip.rate, rate), rate)
    except DataError as error:
        raise DataError(f"{clip.file}: {error}") from None


@dataclass(frozen=True, kw_only=True)
class Waveform(ClipEncoder):
    """The samples themselves, as `input_values`. `length` cuts or zero-pads each to so many."""

    length: int | None = None

    input_name = "input_values"

    def frames(self, wave: Array, rate: int) -> Array:
        return at_length(wave, self.length)


def at_length(wave: Array, length: int | None) -> Array:
    if length is None:
        return wave
    return np.pad(wave[: whole_number("length", length, least=1)], (0, max(length - len(wave), 0)))


@dataclass(frozen=True, kw_only=True)
class Stored(ClipEncoder):
    """Features that were computed before, as they are."""

    reads = "features"

    def frames(self, wave: Array, rate: int) -> Array:
        return wave
