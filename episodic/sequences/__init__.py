"""Long sequences: vocabularies, arrays, windows and transforms. See docs/sequences.md."""

from episodic.encoders.vocabulary import Vocabulary, tokenizer_of
from episodic.sequences.arrays import Arrays
from episodic.sequences.data_set import SequenceData
from episodic.sequences.orders import pixel_order
from episodic.sequences.steps import FrameWindow, Resolution, Truncate
from episodic.sequences.windows import Windows

__all__ = [
    "Arrays",
    "FrameWindow",
    "Resolution",
    "SequenceData",
    "Truncate",
    "Vocabulary",
    "Windows",
    "pixel_order",
    "tokenizer_of",
]
