"""Perturb training clips anew in each epoch, before any features are taken from them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage, signal
from torch.nn.utils.rnn import pad_sequence

from episodic.audio.spectra import Spectral
from episodic.columns import MASK, Array
from episodic.errors import EpisodicError, share
from episodic.tensors.samples import Samples
from episodic.tensors.transforms import BuiltInTransform, Key

VOCODER_SECONDS = 0.032


class _Changes(NamedTuple):
    """What is done to one clip. The defaults leave it as it is."""

    gain: float = 1.0
    length: float = 1.0
    tempo: float = 1.0
    semitones: float = 0.0


@dataclass(frozen=True)
class Perturb(BuiltInTransform):
    """Change the gain of waveforms, and each with `probability` their speed, tempo and pitch.

    It works clip by clip on the CPU. Evaluation gets the clips, or their features, unchanged.

    Args:
        features: An encoder such as `LogMel()`, to serve its `input_features` of the result.
        gain: The range of the gain.
        length: The range of the factor by which resampling changes the length.
        tempo: The range of the rate of a stretch that keeps the pitch.
        semitones: The range of a shift in pitch.
        probability: The chance of each of the last three.
    """

    features: Spectral | None = None
    gain: tuple[float, float] = (0.8, 1.0)
    length: tuple[float, float] = (0.9, 1.1)
    tempo: tuple[float, float] = (0.9, 1.2)
    semitones: tuple[float, float] = (-1, 1)
    probability: float = 0.2

    def __post_init__(self) -> None:
        share("probability", self.probability)
        if not isinstance(self.features, Spectral | None):
            raise EpisodicError(f"features must be a mel encoder, not {self.features!r:.80}.")
        if self.features and self.features.targets is not None:
            raise EpisodicError("Labels are made by load: pass it encoder=Waveform(targets=...).")
        if min(*self.length, *self.tempo) <= 0:
            raise EpisodicError("length and tempo must be above 0.")

    def transform(self, batch: Samples, key: Key) -> Samples:
        stores, waves = batch.metadata.provenance.stores, batch.inputs.get("input_values")
        rate = stores[0].notes.get("sample_rate") if stores else None  # A Mix has one rate.
        if not rate or waves is None or waves.dim() != 2 or batch.metadata.per_step:
            raise EpisodicError("Perturb needs plain waveforms from a corpus, not features.")
        if self.features and self.features.sample_rate not in (None, rate):
            raise EpisodicError(
                f"The clips are at {rate} Hz. Give the sample rate to Waveform instead."
            )
        changes = self._draw_changes(key) if key.augment else [_Changes()] * len(batch)
        lengths = batch.lengths.tolist()
        clips = [wave[:length] for wave, length in zip(waves.cpu().numpy(), lengths, strict=True)]
        if not clips:  # A silent clip gives an empty batch its shape.
            clips, changes = [np.zeros(1, np.float32)], [_Changes()]
        results = [
            torch.from_numpy(self._perturbed(clip, rate, change))
            for clip, change in zip(clips, changes, strict=True)
        ]
        masks = [torch.ones(len(result), dtype=torch.int64) for result in results]
        values = pad_sequence(results, batch_first=True)[: len(batch)].to(waves.device)
        mask = pad_sequence(masks, batch_first=True)[: len(batch)].to(waves.device)
        name = "input_features" if self.features else "input_values"
        if MASK in batch.extras:
            return replace(batch, inputs={name: values}, extras={**batch.extras, MASK: mask})
        return replace(batch, inputs={name: values, MASK: mask})

    def _draw_changes(self, key: Key) -> list[_Changes]:
        def sometimes(name: str, otherwise: float) -> Array:
            is_on = key.uniform(f"whether {name}") < self.probability
            return np.where(is_on, key.uniform(name, *getattr(self, name)), otherwise)

        others = sometimes("length", 1), sometimes("tempo", 1), sometimes("semitones", 0)
        return list(map(_Changes, key.uniform("gain", *self.gain), *others))

    def _perturbed(self, wave: Array, rate: int, changes: _Changes) -> Array:
        gain, length, tempo, semitones = changes

        def perturb(wave: Array) -> Array:
            wave = _time_stretched(_resampled(wave * gain, len(wave) * length), tempo, rate)
            shifted = _resampled(_time_stretched(wave, 2 ** (-semitones / 12), rate), len(wave))
            return shifted.astype(np.float32)

        return self.features.frames(wave, rate, perturb) if self.features else perturb(wave)


def _resampled(wave: Array, size: float) -> Array:
    steps = max(round(size), 1)
    if steps == len(wave):
        return wave
    return ndimage.zoom(wave, steps / len(wave), order=3, mode="nearest")


def _time_stretched(wave: Array, tempo: float, rate: int) -> Array:
    """Return `wave` played `tempo` times as fast at the same pitch, by a phase vocoder."""
    size = 4 * round(VOCODER_SECONDS * rate / 4)
    if tempo == 1 or len(wave) < size:
        return wave
    options = {"nperseg": size, "noverlap": size - size // 4}
    spectra = signal.stft(np.pad(wave, (0, size)), **options)[2]
    times = np.arange(0, spectra.shape[1] - 1, tempo)
    before, after = (spectra[:, times.astype(np.int64) + later] for later in (0, 1))
    magnitudes = abs(before) + times % 1 * (abs(after) - abs(before))
    # Frames stay one step apart, so each phase advances as its source's does in one step.
    advances = np.angle(after) - np.angle(before)
    phases = np.angle(spectra[:, :1]) + advances.cumsum(1) - advances
    return signal.istft(magnitudes * np.exp(1j * phases), **options)[1][: round(len(wave) / tempo)]
