"""Decode sound files to one channel, and read stored features."""

import re
from collections.abc import Iterator
from io import BytesIO
from typing import Any

import numpy as np

from episodic.columns import Array
from episodic.errors import DataError
from episodic.extras import optional
from episodic.readers.files import File, ReadOptions, Row
from episodic.readers.media import Media, Notes, real_array

ENDINGS = (".wav", ".flac", ".ogg", ".oga", ".opus", ".sph", ".nist", ".aif", ".aiff", ".mp3")
MAX_VALUES = 2**29
RATES = range(1000, 768_001)

_CUT_SHORT = "it is cut short; copy it again"
_SHORTER_THAN_SAID = re.compile(r"(?:data|SSND) : (\d+) \(should be (\d+)\)")
_NIST_COUNT = re.compile(rb"sample_count -i (\d{1,18})")
# A program that writes to a pipe cannot know the size, and gives one about this large.
_UNKNOWN_SIZE = 0x7FFF0000


def read_sound(file: File, options: ReadOptions) -> Iterator[Row]:
    fields, soundfile = file.media_fields(), optional("soundfile", "audio")
    try:
        with file.opened_media() as (source, head), soundfile.SoundFile(source) as sound:
            wave, rate = _decoded(sound, head), sound.samplerate
    except soundfile.LibsndfileError as error:
        cause = error.error_string.rstrip(".")
        raise DataError(f"it is damaged, cut short or not sound ({cause}); copy it again") from None
    for number, notes in enumerate(file.notes or [{}], 1):
        yield number * (len(file.notes) > 1), _segment(wave, rate, notes, file), fields


def _decoded(sound: Any, head: bytes) -> Array:
    if not sound.frames:
        raise DataError("it holds no sound; record it again, or leave it out")
    # libsndfile reads what is left of a file without a word, except in its log.
    log, counted = sound.extra_info, _NIST_COUNT.search(head) if sound.format == "NIST" else None
    sizes = [(int(said), int(real)) for said, real in _SHORTER_THAN_SAID.findall(log)]
    if any(real + 8 < said < _UNKNOWN_SIZE for said, real in sizes) or "end-of-stream bit" in log:
        raise DataError(_CUT_SHORT)
    if sound.frames * sound.channels > MAX_VALUES:
        raise DataError(f"it is cut short, or is over the limit of {MAX_VALUES:,} samples")
    if sound.samplerate not in RATES:
        raise DataError(f"its sample rate, {sound.samplerate}, is not one of sound; save it again")
    channels = sound.read(sound.frames, "float32", always_2d=True)
    # An MP3's header only estimates its length.
    if len(channels) < (
        int(counted[1]) if counted else sound.frames * (1 - (sound.format == "MP3") / 10)
    ):
        raise DataError(_CUT_SHORT)
    if not np.isfinite(channels).all():
        raise DataError("it holds NaN or infinity; save it again")
    return channels[:, 0] if sound.channels == 1 else channels.mean(1)


def _segment(wave: Array, rate: int, notes: Notes, file: File) -> Media | DataError:
    if "start" in notes:
        start, end = (min(notes[edge] * rate, 2.0**62) for edge in ("start", "end"))
        is_inside = end <= len(wave) + rate / 10 or notes["end"] == np.inf
        if not is_inside or not len(wave := wave[round(start) : round(end)]):
            return DataError(f"it has no sound from {notes['start']} to {notes['end']} seconds")
    return Media(wave, notes, file.shown_as, rate)


def read_features(file: File, options: ReadOptions) -> Iterator[Row]:
    frames = real_array(BytesIO(file.read_media()), dimensions=2).astype(np.float32, copy=False)
    for notes in file.notes or [{}]:
        if notes.get("length", len(frames)) != len(frames):
            raise DataError(
                f"it is {list(frames.shape)}, and its manifest gives {notes['length']:g} frames; "
                "save it as [frames, width]"
            )
        yield 0, Media(frames, notes, file.shown_as), file.media_fields()
