"""The labels of clips: their transcripts as numbers, or what a manifest lists for them."""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from episodic.columns import IGNORED, LABELS, Array, Axis, Column, Ragged
from episodic.encoders.text import TextEncoder
from episodic.encoders.vocabulary import Vocabulary, training_texts
from episodic.errors import DataError
from episodic.rng import digest
from episodic.schema.media import real_array
from episodic.schema.records import Record, Records

Encoded = tuple[list[Array], dict[str, Array | Ragged]]

_OWN_AXIS = Axis(name=LABELS)


def _labels(dtype: str, axis: Axis | None, shape: tuple[int, ...] = ()) -> list[Column]:
    served = "float32" if dtype == "float32" else "int64"
    options: dict[str, Any] = {"fill": IGNORED, "served_as": served, "is_extra": True}
    return [Column(name=LABELS, dtype=dtype, axis=axis, shape=shape, **options)]


class FittedTargets:
    """No targets but the class. The subclasses each add a column of labels."""

    fingerprint = "class"

    @property
    def notes(self) -> dict[str, object]:
        return {}

    def columns(self, frames: Axis | None) -> list[Column]:
        return []

    def encode(self, clips: list[Record], frames: list[Array]) -> Encoded:
        """Return the clips' frames, which may have to be trimmed, and their labels."""
        for clip in clips:
            for kind in _LISTED:
                if clip.get(kind.field) is not None:
                    raise DataError(
                        f"{clip['media'].file} has a {kind.field}, and the first clip has none to "
                        "make its labels from. Add one, or leave that clip out."
                    )
        return frames, {}


def targets_fingerprint(targets: Any) -> str | None:
    if targets is None or hasattr(targets, "fingerprint"):
        return targets and targets.fingerprint
    return TextEncoder(targets, None).fingerprint


def fitted_targets(targets: Any, first: Record, chunks: Iterator[Records]) -> FittedTargets:
    if isinstance(targets, Vocabulary):
        tokenizer = targets.learn(training_texts(chunks))
        learned = {"tokenizer": tokenizer.backend_tokenizer.to_str()}
        return _Spoken(_Tokens(tokenizer, targets.max_length), learned)
    if targets is not None:
        return _Spoken(targets if hasattr(targets, "numbers") else _Tokens(targets, None), {})
    for kind in _LISTED:
        if first.get(kind.field) is not None:
            return kind(first)
    return FittedTargets()


def _field_of(clip: Record, name: str) -> Any:
    if clip.get(name) in (None, ""):
        raise DataError(
            f"{clip['media'].file} has no {name} to make its labels from. Add one, or leave it out."
        )
    return clip[name]


class _Tokens:
    def __init__(self, tokenizer: Any, max_length: int | None) -> None:
        self._encoder = TextEncoder(tokenizer, max_length)
        self.fingerprint, self.size = self._encoder.fingerprint, self._encoder.size

    def numbers(self, text: str) -> Any:
        ids: Any = self._encoder.encode_texts([text], [None])["input_ids"]
        return ids.values


class _Spoken(FittedTargets):
    def __init__(self, units: Any, notes: dict[str, Any]) -> None:
        self._units, self._notes, self.fingerprint = units, notes, units.fingerprint

    @property
    def notes(self) -> dict[str, object]:
        return {**self._notes, "label_count": self._units.size}

    def columns(self, frames: Axis | None) -> list[Column]:
        return _labels("int32", _OWN_AXIS)

    def encode(self, clips: list[Record], frames: list[Array]) -> Encoded:
        rows = []
        for clip in clips:
            text = _field_of(clip, "text")
            try:
                rows.append(np.array(self._units.numbers(text), np.int32))
            except DataError as error:
                raise DataError(f"{clip['media'].file}: {error}") from None
        return frames, {LABELS: Ragged.of_arrays(rows)}


class _Listed(FittedTargets):
    """Targets that a manifest gives, in one `field`."""

    field: str

    def __init__(self, first: Record) -> None:
        pass

    def array_of(self, clip: Record, dimensions: int) -> Array:
        path: Path = _field_of(clip, self.field)
        try:
            return real_array(BytesIO(path.read_bytes()), dimensions)
        except (OSError, DataError) as error:
            raise DataError(
                f"{path}, which has the labels of {clip['media'].file}: {error}"
            ) from None


class _Numbers(_Listed):
    fingerprint, field = "target", "token_numbers"

    def columns(self, frames: Axis | None) -> list[Column]:
        return _labels("int32", _OWN_AXIS)

    def encode(self, clips: list[Record], frames: list[Array]) -> Encoded:
        rows = [np.array(_field_of(clip, self.field).split("_"), np.int32) for clip in clips]
        return frames, {LABELS: Ragged.of_arrays(rows)}


class _Score(_Listed):
    fingerprint = field = "score"

    def columns(self, frames: Axis | None) -> list[Column]:
        return _labels("float32", None, (1,))

    def encode(self, clips: list[Record], frames: list[Array]) -> Encoded:
        return frames, {LABELS: np.array([[_field_of(clip, "score")] for clip in clips])}


class _FrameLabels(_Listed):
    fingerprint = field = "frame_labels"

    def columns(self, frames: Axis | None) -> list[Column]:
        return _labels("int32", frames)

    def encode(self, clips: list[Record], frames: list[Array]) -> Encoded:
        rows = [self.array_of(clip, 1)[: len(own)] for clip, own in zip(clips, frames, strict=True)]
        for clip, row in zip(clips, rows, strict=True):
            if (row % 1).any():
                raise DataError(f"The frame labels of {clip['media'].file} are not whole numbers.")
        trimmed = [own[: len(row)] for own, row in zip(frames, rows, strict=True)]
        return trimmed, {LABELS: Ragged.of_arrays(rows)}


class _Spectrograms(_Listed):
    fingerprint = field = "spectrogram"

    def __init__(self, first: Record) -> None:
        self._width = self.array_of(first, 2).shape[1]
        self.fingerprint = digest("spectrogram", self._width)

    def columns(self, frames: Axis | None) -> list[Column]:
        return _labels("float32", frames, (self._width,))

    def encode(self, clips: list[Record], frames: list[Array]) -> Encoded:
        rows = [self.array_of(clip, 2) for clip in clips]
        for clip, own, row in zip(clips, frames, rows, strict=True):
            if row.shape != (len(own), self._width):
                raise DataError(
                    f"The spectrogram of {clip['media'].file} is {list(row.shape)}, and must be "
                    f"{[len(own), self._width]}. Compute both with one step."
                )
        return frames, {LABELS: Ragged.of_arrays(rows)}


_LISTED = (_Spectrograms, _FrameLabels, _Score, _Numbers)
