"""Decode sound files to one channel, and read stored features."""

import re
from collections.abc import Iterator
from io import BytesIO
from typing import Any

import numpy as np

from episodic._util.extras import optional
from episodic.columns import Array
from episodic.errors import DataError
from episodic.readers.contract import File, ReadOptions, Row
from episodic.readers.media import mp3
from episodic.readers.media.mp3 import CHANGES_MIDWAY, CUT_SHORT
from episodic.readers.media.ogg import chained_files
from episodic.schema.media import Media, Notes, real_array

ENDINGS = (".wav", ".flac", ".ogg", ".oga", ".opus", ".sph", ".nist", ".aif", ".aiff", ".mp3")
MAX_VALUES = 2**29
RATES = range(1000, 768_001)

_SHORTER_THAN_SAID = re.compile(r"(?:data|SSND) : (\d+) \(should be (\d+)\)")
_NIST_COUNT = re.compile(rb"sample_count -i (\d{1,18})")
# A program that writes to a pipe cannot know the size, and gives one about this large.
_UNKNOWN_SIZE = 0x7FFF0000
_UNKNOWN_LENGTH = 2**63 - 1


def read_sound(file: File, options: ReadOptions) -> Iterator[Row]:
    fields, soundfile = file.media_fields(), optional("soundfile", "audio")
    try:
        with file.opened_media() as (source, head), soundfile.SoundFile(source) as sound:
            channels, rate = _decoded_to_the_end(sound, head, file), sound.samplerate
    except soundfile.LibsndfileError as error:
        cause = error.error_string.rstrip(".")
        raise DataError(f"it is damaged, cut short or not sound ({cause}); copy it again") from None
    for number, notes in enumerate(file.notes or [{}], 1):
        yield number * (len(file.notes) > 1), _segment(channels, rate, notes, file), fields


def _decoded_to_the_end(sound: Any, head: bytes, file: File) -> Array:
    """Return `[samples, channels]`, also of the files in which libsndfile would stop early."""
    if sound.subtype.startswith("MPEG"):
        return _decoded_mp3(sound, file.read_media())
    if sound.format == "OGG" and len(parts := chained_files(file.read_media())) > 1:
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
        raise DataError("it holds no sound; record it again, or leave it out")
    # libsndfile reads what is left of a file without a word, except in its log.
    log = sound.extra_info
    sizes = [(int(said), int(real)) for said, real in _SHORTER_THAN_SAID.findall(log)]
    if any(real + 8 < said < _UNKNOWN_SIZE for said, real in sizes) or "end-of-stream bit" in log:
        raise DataError(CUT_SHORT)
    if sound.format == "FLAC" and samples == _UNKNOWN_LENGTH:
        raise DataError("its header gives no length; encode it again, to a file and not a pipe")
    if samples * sound.channels > MAX_VALUES:
        raise DataError(f"it is cut short, or is over the limit of {MAX_VALUES:,} samples")
    if sound.samplerate not in RATES:
        raise DataError(f"its sample rate, {sound.samplerate}, is not one of sound; save it again")
    channels = sound.read(samples, "float32", always_2d=True)
    if len(channels) < max(least, 1):
        raise DataError(CUT_SHORT)
    if not np.isfinite(channels).all():
        raise DataError("it holds NaN or infinity; save it again")
    return channels


def _segment(channels: Array, rate: int, notes: Notes, file: File) -> Media | DataError:
    """Return the seconds and the channel that `notes` name: by default all, averaged."""
    if "start" in notes:
        start, end = (min(notes[edge] * rate, 2.0**62) for edge in ("start", "end"))
        is_inside = end <= len(channels) + rate / 10 or notes["end"] == np.inf
        if not is_inside or not len(channels := channels[round(start) : round(end)]):
            return DataError(f"it has no sound from {notes['start']} to {notes['end']} seconds")
    track, count = notes.get("track"), channels.shape[1]
    if track is None:
        wave = channels[:, 0] if count == 1 else channels.mean(1)
    elif track < count:
        wave = np.ascontiguousarray(channels[:, track])
    else:
        return DataError(
            f"it has no track {track}: they count from 0, and it has {count}; correct track="
        )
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
