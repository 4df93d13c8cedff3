"""Encode sound with a Hugging Face feature extractor, one clip at a time."""

import os
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from episodic.columns import Array, Column
from episodic.encoders.sound import FRAMES, ClipEncoder
from episodic.encoders.targets import targets_fingerprint
from episodic.errors import DataError, EpisodicError
from episodic.rng import digest


@dataclass(frozen=True)
class Pretrained(ClipEncoder):
    """What a speech model expects, given its feature `extractor` or its name.

    Clips are converted to the extractor's sample rate. If it wants no attention mask, as
    wav2vec2-base does not, the mask is served as an extra rather than among the inputs.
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
        if rate is None or self.sample_rate not in (None, rate):
            raise EpisodicError(
                "Pass a feature extractor for sound. It sets the sample rate itself."
            )
        object.__setattr__(self, "extractor", extractor)
        object.__setattr__(self, "sample_rate", rate)

    @property
    def fingerprint(self) -> str:
        return digest(self.extractor.to_json_string(), targets_fingerprint(self.targets))

    def frames(self, wave: Array, rate: int) -> Array:
        frames = self._extracted(wave)
        # Such an extractor cuts a longer clip off, while its transcript would stay whole.
        if len(wave) > getattr(self.extractor, "n_samples", len(wave)):
            raise DataError(
                f"it is longer than the {self.extractor.n_samples / rate:g} s that the model takes."
            )
        return frames

    def own_mask(self, samples: int) -> Array | None:
        frames = getattr(self.extractor, "nb_max_frames", None)  # Whisper's.
        return frames and np.arange(frames) * self.extractor.hop_length < samples

    def _extracted(self, wave: Array) -> Array:
        try:
            made = self.extractor(wave.copy(), sampling_rate=self.sample_rate, return_tensors="np")
        except (ValueError, RuntimeError) as error:
            raise DataError(f"the feature extractor refuses it ({error}).") from error
        frames = np.asarray(made[self.extractor.model_input_names[0]][0], np.float32)
        if not len(frames) or not np.isfinite(frames).all():
            raise DataError(
                "the feature extractor gives it no frames, or NaN. It may be too short."
            )
        return frames

    def column(self, probe: Array) -> Column:
        column = replace(super().column(probe), name=self.extractor.model_input_names[0])
        short, long = (
            self._extracted(np.sin(np.arange(n, dtype=np.float32))) for n in (8000, 16_000)
        )
        if short.shape == long.shape:  # It pads every clip to one length itself.
            return replace(column, axis=None, shape=probe.shape)
        axis = replace(FRAMES, mask_is_extra=not self.extractor.return_attention_mask)
        return replace(column, axis=axis, fill=self.extractor.padding_value)
