"""Samples that are arrays rather than texts: images, sound and stored features."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import xxhash

from episodic.columns import Array

# What side files, such as transcripts and lists, say of a sample. Besides the fields of a record
# it may hold anything that an encoder wants. A `Path` in it is watched for changes.
Notes = Mapping[str, Any]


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

    def identity(self) -> int:
        content = xxhash.xxh3_64(b"\xfe%r %d" % (self.values.shape, self.rate))
        content.update(self.values.tobytes())
        return content.intdigest()
