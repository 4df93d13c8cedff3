"""Mel features: float32 `[frames, width]`, with frames centred and reflected at the ends."""

import os
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, sparse

from episodic.columns import Array
from episodic.encoders.sound import ClipEncoder, at_length
from episodic.errors import DataError, EpisodicError, whole_number

DELTA_WIDTH = 9
DECIBEL_RANGE = 80
# This many frames and their spectra fit in the processor's cache.
FRAMES_AT_ONCE = 256


def _slaney_mels(hertz: Array) -> Array:
    """Linear up to 1,000 Hz, which is 15, and logarithmic above."""
    logarithmic = 27 * np.log(np.maximum(hertz, 1000) / 1000) / np.log(6.4)
    return np.minimum(hertz, 1000) * 0.015 + logarithmic


def _slaney_hertz(mels: Array) -> Array:
    return np.minimum(mels, 15) / 0.015 * 6.4 ** (np.maximum(mels - 15, 0) / 27)


# transformers has mel filters too, but takes seconds to import and is off for an odd FFT size.
@lru_cache(maxsize=16)
def _mel_filters(rate: int, size: int, mels: int, scale: str) -> Any:
    shares = np.linspace(0, 1, mels + 2)[:, None]
    if scale == "slaney":
        corners = _slaney_hertz(shares * _slaney_mels(np.array(rate / 2)))
    else:
        corners = 700 * ((1 + rate / 2 / 700) ** shares - 1)
    low, peak, high, bins = corners[:-2], corners[1:-1], corners[2:], fft.rfftfreq(size, 1 / rate)
    filters = np.minimum((bins - low) / (peak - low), (high - bins) / (high - peak)).clip(min=0)
    if scale == "slaney":  # Each filter gets the same area.
        filters *= 2 / (high - low)
    # Sparse, which is quicker, starts no threads, and adds up in one order on every machine.
    return sparse.csr_array(filters.astype(np.float32))


def frames_of(wave: Array, size: int, step: int) -> Array:
    padded = np.pad(wave, size // 2, "reflect")
    return sliding_window_view(padded, size)[::step]


def mel_power(wave: Array, rate: int, size: int, step: int, mels: int, scale: str) -> Array:
    frames, filters = frames_of(wave, size, step), _mel_filters(rate, size, mels, scale)
    window = np.hanning(size + 1)[:-1].astype(np.float32)
    power = np.empty((len(frames), mels), np.float32)
    for start in range(0, len(frames), FRAMES_AT_ONCE):
        parts = fft.rfft(frames[start : start + FRAMES_AT_ONCE] * window).view(np.float32)
        parts *= parts
        power[start : start + FRAMES_AT_ONCE] = (filters @ (parts.T[::2] + parts.T[1::2])).T
    return power


def _clipped_below_peak(decibels: Array) -> Array:
    return np.maximum(decibels, decibels.max() - DECIBEL_RANGE)


@dataclass(frozen=True, kw_only=True)
class Spectral(ClipEncoder):
    """Divides a clip by its peak, extracts features, appends deltas, and standardises.

    Args:
        features: How many each frame has, before deltas.
        window: The seconds of a frame, which is also the size of the FFT.
        step: The seconds from frame to frame.
        deltas: How many orders of derivatives to append.
        peak: Whether to divide by the peak.
        mean: Numbers to subtract, or a text file of them. `normalize` finds them for you.
        deviation: Numbers to divide by, or a text file of them.
    """

    features: int = 40
    window: float = 0.025
    step: float = 0.010
    deltas: int = 0
    peak: bool = True
    mean: Any = None
    deviation: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if whole_number("deltas", self.deltas) >= DELTA_WIDTH:
            raise EpisodicError(f"deltas must be below {DELTA_WIDTH}, not {self.deltas}.")
        if not (0 < self.window <= 1 and 0 < self.step <= 1):
            raise EpisodicError("window and step are in seconds, up to 1, as in window=0.025.")
        width = whole_number("features", self.features, least=1) * (1 + self.deltas)
        for name in ("mean", "deviation"):
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, _statistic(name, given, width))

    @abstractmethod
    def extract(self, wave: Array, rate: int, size: int, step: int) -> Array: ...

    def frames(
        self, wave: Array, rate: int, perturb: Callable[[Array], Array] | None = None
    ) -> Array:
        if self.peak and (peak := max(wave.max(), -wave.min())) > 0:
            wave = wave / peak
        size, step = (max(int(seconds * rate + 1e-9), 1) for seconds in (self.window, self.step))
        frames = self.extract(perturb(wave) if perturb else wave, rate, max(size, 2), step)
        if self.deltas:
            from scipy.signal import savgol_filter

            edges = "interp" if len(frames) >= DELTA_WIDTH else "nearest"
            orders = range(1, self.deltas + 1)
            slopes = (savgol_filter(frames, DELTA_WIDTH, n, n, axis=0, mode=edges) for n in orders)
            frames = np.hstack([frames, *slopes])
        if self.mean is not None:
            frames = frames - np.float32(self.mean)
        return frames if self.deviation is None else frames / np.float32(self.deviation)


def _statistic(name: str, given: Any, width: int) -> tuple[float, ...]:
    try:
        is_file = isinstance(given, str | os.PathLike)
        values = np.loadtxt(given, encoding="utf-8-sig") if is_file else np.array(given, float)
        values = np.broadcast_to(values, width)
    except (OSError, ValueError, TypeError) as error:
        raise DataError(f"{name} must be {width} numbers, or a file of them: {error}") from None
    if not np.isfinite(values).all() or (name == "deviation" and values.min() <= 0):
        raise DataError(f"{name} must be finite, and a deviation above 0.")
    return tuple(values.tolist())


@dataclass(frozen=True, kw_only=True)
class LogMel(Spectral):
    """The logarithm of Slaney mel power, which is floored at 0.001."""

    def extract(self, wave: Array, rate: int, size: int, step: int) -> Array:
        power = mel_power(wave, rate, size, step, self.features, "slaney")
        return np.log(power.clip(min=1e-3, out=power), out=power)


@dataclass(frozen=True, kw_only=True)
class LogLogMel(LogMel):
    """The magnitude of the log-mel spectrum in decibels, clipped at 80 dB below its peak."""

    def extract(self, wave: Array, rate: int, size: int, step: int) -> Array:
        magnitudes = abs(super().extract(wave, rate, size, step))
        return _clipped_below_peak(20 * np.log10(np.maximum(magnitudes, 1e-5)))


@dataclass(frozen=True, kw_only=True)
class Mfcc(Spectral):
    """Cepstral coefficients of 128 Slaney mels in decibels. The first is the frame's RMS."""

    def extract(self, wave: Array, rate: int, size: int, step: int) -> Array:
        if self.features > 128:
            raise EpisodicError(
                f"features must be at most 128, the number of mels, not {self.features}."
            )
        power = np.maximum(mel_power(wave, rate, size, step, 128, "slaney"), 1e-10)
        coefficients = fft.dct(_clipped_below_peak(10 * np.log10(power)), norm="ortho")[
            :, : self.features
        ]
        coefficients[:, 0] = np.sqrt(frames_of(wave * wave, size, step).mean(1))
        return coefficients


@dataclass(frozen=True, kw_only=True)
class HtkMfcc(Spectral):
    """The coefficients that S4 uses for Speech Commands, of the logarithm of 64 HTK mels.

    `length` first cuts or zero-pads each clip to that many samples.
    """

    features: int = 20
    window: float = 0.0125
    step: float = 0.00625
    peak: bool = False
    length: int | None = None

    def extract(self, wave: Array, rate: int, size: int, step: int) -> Array:
        if self.features > 64:
            raise EpisodicError(
                f"features must be at most 64, the number of mels, not {self.features}."
            )
        power = mel_power(at_length(wave, self.length), rate, size, step, 64, "htk")
        return fft.dct(np.log(power + 1e-6), norm="ortho")[:, : self.features]
