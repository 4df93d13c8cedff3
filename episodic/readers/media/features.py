"""Read features that were computed before: a `.npy` file of `[frames, width]` for each clip."""

from collections.abc import Iterator
from io import BytesIO

import numpy as np

from episodic.readers.contract import File, Format, ReadOptions, Row
from episodic.schema.media import Media, real_array


def read_features(file: File, options: ReadOptions) -> Iterator[Row]:
    frames = real_array(BytesIO(file.read_media()), dimensions=2)
    return file.rows_of(Media(frames.astype(np.float32, copy=False), file.shown_as))


FORMATS = [Format(kind="features", endings=(".npy",), read=read_features)]
