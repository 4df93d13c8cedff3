"""Samples that are arrays rather than texts: images, sound and stored features."""

import math
from collections.abc import Mapping
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
import xxhash

from episodic.columns import Array
from episodic.errors import DataError

# How far a segment may run past the end of its file.
SLACK_SECONDS = 0.1
WHOLE_FILES = "columns={'start': None, 'end': None}"


class Media(NamedTuple):
    """One decoded sample.

    Attributes:
        values: uint8 `[height, width, channels]`, float32 `[samples]`, or `[frames, width]`.
            A reader gives sound as `[samples, channels]`, and the record takes its part of that.
        file: Where it came from, for messages.
        rate: Samples a second, for sound.
        asked_rate: The rate that its data set wants it converted to, if any.
        path: Its file, if a sample in memory named one.
    """

    values: Array
    file: str
    rate: int = 0
    asked_rate: int = 0
    path: str = ""

    def identity(self) -> int:
        content = xxhash.xxh3_64(b"\xfe%r %d" % (self.values.shape, self.rate))
        content.update(np.ascontiguousarray(self.values).data)
        return content.intdigest()


def segment(sound: Media, record: Mapping[str, Any]) -> Media:
    """Return the seconds and the channel that a record names: by default all, averaged."""
    channels, start, end = sound.values, record.get("start"), record.get("end")
    if (start, end) != (None, None):
        start, end = start or 0, math.inf if end is None else end
        if not 0 <= start < end:
            raise DataError("its start and end must be rising seconds")
        first, stop = (round(min(edge * sound.rate, 2.0**62)) for edge in (start, end))
        is_inside = stop <= len(channels) + sound.rate * SLACK_SECONDS or end == math.inf
        if not is_inside or not len(channels := channels[first:stop]):
            raise DataError(
                f"it has no sound from {start} to {end} seconds; if those are times in a "
                f"recording that it was cut from, add {WHOLE_FILES}"
            )
    track, count = record.get("track"), channels.shape[1]
    if track is None:
        return sound._replace(values=channels[:, 0] if count == 1 else channels.mean(1))
    if track not in range(count):
        raise DataError(
            f"it has no track {track:g}: they count from 0, and it has {count}; correct track="
        )
    return sound._replace(values=np.ascontiguousarray(channels[:, int(track)]))


def real_array(stream: BytesIO, dimensions: int) -> Array:
    """Return the finite numbers of a `.npy` file. Nothing in it is unpickled."""
    try:
        version = np.lib.format.read_magic(stream)
        header = getattr(np.lib.format, f"read_array_header_{min(version[0], 2)}_0")
        shape, is_fortran, dtype = header(stream)
        values = np.frombuffer(stream.getbuffer(), dtype, offset=stream.tell())
        array = values.reshape(shape, order="F" if is_fortran else "C")
    except Exception as error:  # A damaged header raises errors of many types.
        raise DataError(f"it is not a whole array of numbers ({error}); save it again") from None
    if array.dtype.kind not in "fiu" or array.ndim != dimensions or not array.size:
        raise DataError(
            f"it holds {array.dtype} {list(shape)}, not numbers in {dimensions} dimensions"
        )
    if not np.isfinite(array).all():
        raise DataError("it holds NaN or infinity; compute it again")
    return array
