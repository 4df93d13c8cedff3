"""Speech: encoders, targets, filters and transforms. See docs/speech.md."""

from episodic.audio.choosing import EpochFilter, tags, within
from episodic.audio.masking import DropSteps, MaskedFrames
from episodic.audio.normalizing import normalize
from episodic.audio.perturbing import Perturb
from episodic.audio.phones import Phones, phone_map
from episodic.audio.pieces import NextLevel, Pieces
from episodic.audio.quantizing import Quantized
from episodic.audio.spectra import HtkMfcc, LogLogMel, LogMel, Mfcc
from episodic.audio.units import Bpe, Characters, Words
from episodic.encoders.feature_extractors import Pretrained
from episodic.encoders.sound import Waveform

__all__ = [
    "Bpe",
    "Characters",
    "DropSteps",
    "EpochFilter",
    "HtkMfcc",
    "LogLogMel",
    "LogMel",
    "MaskedFrames",
    "Mfcc",
    "NextLevel",
    "Perturb",
    "Phones",
    "Pieces",
    "Pretrained",
    "Quantized",
    "Waveform",
    "Words",
    "normalize",
    "phone_map",
    "tags",
    "within",
]
