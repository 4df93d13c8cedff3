"""Encode sound with a Hugging Face feature extractor, one clip at a time."""

import os
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from episodic.columns import MASK, Array, Axis, Column, LastAxis
from episodic.encoders.extractor_outputs import OutputLayout, layout_of, outputs_of
from episodic.encoders.processors import advice_for
from episodic.encoders.sound import FRAMES, ClipEncoder
from episodic.encoders.targets import targets_fingerprint
from episodic.errors import DataError, EpisodicError
from episodic.rng import digest


@dataclass(frozen=True)
class Pretrained(ClipEncoder):
    """What a speech model expects, given its feature `extractor` or its name.

    Clips are converted to the extractor's sample rate. If it wants no attention mask, as
    wav2vec2-base does not, the mask is served as an extra rather than among the inputs. A mask
    of another name, such as Encodec's `padding_mask`, is among them.
    """

    extractor: Any
    _: KW_ONLY

    def __post_init__(self) -> None:
        super().__post_init__()
        extractor = getattr(self.extractor, "feature_extractor", self.extractor)
        if isinstance(extractor, str | os.PathLike):
            from transformers import AutoFeatureExtractor

            try:
                extractor = AutoFeatureExtractor.from_pretrained(os.path.expanduser(extractor))
            except (OSError, ValueError) as error:
                raise EpisodicError(f"Cannot open the extractor {extractor!r}: {error}") from error
        rate = getattr(extractor, "sampling_rate", None)
        if rate is None:
            raise EpisodicError(
                advice_for(self.extractor) or "Pass a feature extractor for sound, or its name."
            )
        if self.sample_rate not in (None, rate):
            raise EpisodicError(f"The extractor takes {rate} Hz. Leave sample_rate= out.")
        object.__setattr__(self, "extractor", extractor)
        object.__setattr__(self, "sample_rate", rate)

    @property
    def fingerprint(self) -> str:
        return digest(self.extractor.to_json_string(), targets_fingerprint(self.targets))

    @cached_property
    def _layout(self) -> OutputLayout:
        return layout_of(self.extractor)

    def frames(self, wave: Array, rate: int) -> Array:
        return self.frames_and_mask(wave, rate)[0]

    def frames_and_mask(self, wave: Array, rate: int) -> tuple[Array, Array | None]:
        layout, outputs = self._layout, outputs_of(self.extractor, wave)
        pieces = np.asarray(outputs[self.extractor.model_input_names[0]], np.float32)
        # Such an extractor cuts a longer clip off, while its transcript would stay whole.
        if len(wave) > (most := getattr(self.extractor, "n_samples", None) or len(wave)):
            raise DataError(f"it is longer than the {most / rate:g} s that the model takes.")
        if len(pieces) > 1:
            raise DataError(
                f"the feature extractor cuts it into {len(pieces)} pieces. Cut it shorter yourself."
            )
        if not pieces.size or not np.isfinite(pieces).all():
            raise DataError(
                "the feature extractor gives it no frames, or NaN. It may be too short, or silent."
            )
        frames = np.moveaxis(pieces[0], -1, 0) if layout.is_time_last else pieces[0]
        return frames, np.asarray(outputs[layout.mask][0], bool) if layout.mask else None

    def own_mask(self, samples: int) -> Array | None:
        frames = getattr(self.extractor, "nb_max_frames", None)  # Whisper's.
        if frames is None or self._layout.has_time:
            return None
        return np.arange(frames) * self.extractor.hop_length < samples

    def frame_mask(self, axis: Axis | None) -> Column | None:
        if self._layout.mask is None:
            return None
        return Column(name=self._layout.mask, dtype="bool", axis=axis, served_as="int64")

    def column(self, probe: Array) -> Column:
        column = replace(super().column(probe), name=self.extractor.model_input_names[0])
        if not self._layout.has_time:
            return replace(column, axis=None, shape=probe.shape)
        takes_mask = self.extractor.return_attention_mask and not self._layout.mask
        kind = LastAxis if self._layout.is_time_last else Axis
        mask = None if self._layout.mask == MASK else MASK
        axis = kind(name=FRAMES.name, mask=mask, mask_is_extra=bool(mask) and not takes_mask)
        return replace(column, axis=axis, fill=self.extractor.padding_value)
