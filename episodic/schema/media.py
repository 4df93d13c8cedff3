"""Samples that are arrays rather than texts: images, sound and stored features."""

from collections.abc import Mapping
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
import xxhash

from episodic.columns import Array
from episodic.errors import DataError

# What side files, such as transcripts and lists, say of a sample. Besides the fields of a record
# it may hold anything that an encoder wants. A `Path` in it is watched for changes.
Notes = Mapping[str, Any]
# Notes that ask for a conversion: of a clip, unless the encoder says, and of an image, by Pillow.
ASKED_RATE, ASKED_MODE = "sampling_rate", "mode"
# A note that gives the group, except in a corpus whose classes are its speakers.
SPEAKER = "speaker"


class Media(NamedTuple):
    """One decoded sample.

    Attributes:
        values: uint8 `[height, width, channels]`, float32 `[samples]`, or `[frames, width]`.
        notes: What its file or side files say of it.
        file: Its file, for messages.
        rate: Samples a second, for sound.
    """

    values: Array
    notes: Notes
    file: str
    rate: int = 0

    @property
    def asked_rate(self) -> int:
        return self.notes.get(ASKED_RATE, self.rate)

    def identity(self) -> int:
        content = xxhash.xxh3_64(b"\xfe%r %d" % (self.values.shape, self.rate))
        content.update(np.ascontiguousarray(self.values).data)
        return content.intdigest()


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
