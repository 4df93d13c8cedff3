"""Perturb training clips anew in each epoch, before any features are taken from them."""

from dataclasses import dataclass, replace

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
        store, waves = batch.metadata.provenance.store, batch.inputs.get("input_values")
        rate = store and store.notes.get("sample_rate")
        if not rate or waves is None or waves.dim() != 2 or batch.metadata.per_step:
            raise EpisodicError(
                "Perturb needs the plain waveforms, of one corpus rather than a Mix."
            )
        if self.features and self.features.sample_rate not in (None, rate):
            raise EpisodicError(
                f"The clips are at {rate}. Give the sample rate to Waveform instead."
            )
        plans = self._plans(key) if key.augment else [(1.0, 1.0, 1.0, 0.0)] * len(batch)
        # With no rows, a silent one shows what the batch is like.
        rows = [w[:n] for w, n in zip(waves.cpu().numpy(), batch.lengths.tolist(), strict=True)]
        made = [
            torch.from_numpy(self._clip(wave, rate, *plan))
            for wave, plan in zip(
                rows or [np.zeros(1, np.float32)], plans or [(1, 1, 1, 0)], strict=True
            )
        ]
        name = "input_features" if self.features else "input_values"
        mask = pad_sequence([torch.ones(len(own), dtype=torch.int64) for own in made], True)
        values, mask = (t[: len(batch)].to(waves.device) for t in (pad_sequence(made, True), mask))
        if MASK in batch.extras:
            return replace(batch, inputs={name: values}, extras={**batch.extras, MASK: mask})
        return replace(batch, inputs={name: values, MASK: mask})

    def _plans(self, key: Key) -> list[tuple[float, ...]]:
        def sometimes(name: str, otherwise: float) -> Array:
            is_on = key.uniform(f"whether {name}") < self.probability
            return np.where(is_on, key.uniform(name, *getattr(self, name)), otherwise)

        others = sometimes("length", 1), sometimes("tempo", 1), sometimes("semitones", 0)
        return list(zip(key.uniform("gain", *self.gain), *others, strict=True))

    def _clip(
        self, wave: Array, rate: int, gain: float, length: float, tempo: float, semitones: float
    ) -> Array:
        def perturb(wave: Array) -> Array:
            wave = _stretched(_resized(wave * gain, len(wave) * length), tempo, rate)
            shifted = _resized(_stretched(wave, 2 ** (-semitones / 12), rate), len(wave))
            return shifted.astype(np.float32)

        return self.features.frames(wave, rate, perturb) if self.features else perturb(wave)


def _resized(wave: Array, size: float) -> Array:
    steps = max(round(size), 1)
    return (
        wave
        if steps == len(wave)
        else ndimage.zoom(wave, steps / len(wave), order=3, mode="nearest")
    )


def _stretched(wave: Array, tempo: float, rate: int) -> Array:
    """Return `wave` played `tempo` times as fast at the same pitch, by a phase vocoder."""
    size = 4 * round(VOCODER_SECONDS * rate / 4)
    if tempo == 1 or len(wave) < size:
        return wave
    options = {"nperseg": size, "noverlap": size - size // 4}
    spectra = signal.stft(np.pad(wave, (0, size)), **options)[2]
    times = np.arange(0, spectra.shape[1] - 1, tempo)
    before, after = (spectra[:, times.astype(np.int64) + later] for later in (0, 1))
    sizes = abs(before) + times % 1 * (abs(after) - abs(before))
    # Frames stay one step apart, so each turns by as much as its source does in one step.
    turns = np.angle(after) - np.angle(before)
    phases = np.angle(spectra[:, :1]) + turns.cumsum(1) - turns
    return signal.istft(sizes * np.exp(1j * phases), **options)[1][: round(len(wave) / tempo)]
