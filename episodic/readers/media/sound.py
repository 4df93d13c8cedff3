"""Decode sound files."""

import re
from collections.abc import Callable, Iterator
from io import BytesIO
from typing import Any

import numpy as np

from episodic._util.extras import optional
from episodic.columns import Array
from episodic.errors import DataError
from episodic.readers.contract import File, Format, ReadOptions, Row
from episodic.readers.media import mp3
from episodic.readers.media.mp3 import CHANGES_MIDWAY, CUT_SHORT
from episodic.readers.media.ogg import chained_files
from episodic.schema.media import Media

ENDINGS = (".wav", ".flac", ".ogg", ".oga", ".opus", ".sph", ".nist", ".aif", ".aiff", ".mp3")
MAX_VALUES = 2**29
RATES = range(1000, 768_001)

_NO_SOUND = "it holds no sound; record it again, or leave it out"
_SHORTER_THAN_SAID = re.compile(r"(?:data|SSND) : (\d+) \(should be (\d+)\)")
_NIST_COUNT = re.compile(rb"sample_count -i (\d{1,18})")
# A program that writes to a pipe cannot know the size, and gives one about this large.
_UNKNOWN_SIZE = 0x7FFF0000
_UNKNOWN_LENGTH = 2**63 - 1


def read_sound(file: File, options: ReadOptions) -> Iterator[Row]:
    with file.opened_media() as (source, head):
        channels, rate = decoded_sound(source, head, file.read_media)
    return file.rows_of(Media(channels, file.shown_as, rate))


def decoded_sound(
    source: int | BytesIO, head: bytes, whole: Callable[[], bytes]
) -> tuple[Array, int]:
    """Return `[samples, channels]` and the rate, given a file, its first bytes and all of them."""
    soundfile = optional("soundfile", "audio")
    try:
        with soundfile.SoundFile(source) as sound:
            return _decoded_to_the_end(sound, head, whole), sound.samplerate
    except soundfile.LibsndfileError as error:
        cause = error.error_string.rstrip(".")
        raise DataError(f"it is damaged, cut short or not sound ({cause}); copy it again") from None


def check_sound(channels: Array, rate: int) -> None:
    if not len(channels):
        raise DataError(_NO_SOUND)
    if rate not in RATES:
        raise DataError(f"its sample rate, {rate}, is not one of sound; save it again")
    if not np.isfinite(channels).all():
        raise DataError("it holds NaN or infinity; save it again")


def _decoded_to_the_end(sound: Any, head: bytes, whole: Callable[[], bytes]) -> Array:
    """Return `[samples, channels]`, also of the files in which libsndfile would stop early."""
    if sound.subtype.startswith("MPEG"):
        return _decoded_mp3(sound, whole())
    if sound.format == "OGG" and len(parts := chained_files(whole())) > 1:
        return _decoded_chain(sound, parts)
    counted = _NIST_COUNT.search(head) if sound.format == "NIST" else None
    return _decoded(sound, sound.frames, least=int(counted[1]) if counted else sound.frames)


def _decoded_mp3(sound: Any, content: bytes) -> Array:
    if stream := mp3.whole_stream(content):
        with _opened(stream.content) as whole:
            return _decoded(whole, stream.samples, least=stream.samples)
    return _decoded(sound, sound.frames, least=sound.frames - mp3.MOST_FRAME_SAMPLES)


def _decoded_chain(first: Any, parts: list[bytes]) -> Array:
    decoded, samples = [], 0
    for part in parts:
        with _opened(part) as sound:
            if (sound.samplerate, sound.channels) != (first.samplerate, first.channels):
                raise DataError(CHANGES_MIDWAY)
            decoded.append(_decoded(sound, sound.frames, least=sound.frames))
        samples += decoded[-1].size
        if samples > MAX_VALUES:
            raise DataError(f"it is over the limit of {MAX_VALUES:,} samples; split it up")
    return np.concatenate(decoded)


def _opened(content: bytes) -> Any:
    return optional("soundfile", "audio").SoundFile(BytesIO(content))


def _decoded(sound: Any, samples: int, least: int) -> Array:
    """Return the first `samples`. A file that has fewer than `least` is cut short."""
    if not samples:
        raise DataError(_NO_SOUND)
    # libsndfile reads what is left of a file without a word, except in its log.
    log = sound.extra_info
    sizes = [(int(said), int(real)) for said, real in _SHORTER_THAN_SAID.findall(log)]
    if any(real + 8 < said < _UNKNOWN_SIZE for said, real in sizes) or "end-of-stream bit" in log:
        raise DataError(CUT_SHORT)
    if sound.format == "FLAC" and samples == _UNKNOWN_LENGTH:
        raise DataError("its header gives no length; encode it again, to a file and not a pipe")
    if samples * sound.channels > MAX_VALUES:
        raise DataError(f"it is cut short, or is over the limit of {MAX_VALUES:,} samples")
    channels = sound.read(samples, "float32", always_2d=True)
    if len(channels) < max(least, 1):
        raise DataError(CUT_SHORT)
    check_sound(channels, sound.samplerate)
    return channels


FORMATS = [Format(kind="audio", endings=ENDINGS, read=read_sound)]
