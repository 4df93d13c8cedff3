"""SVHN's cropped digits."""

from collections.abc import Iterator
from io import BytesIO
from math import prod

import numpy as np

from episodic.errors import DataError
from episodic.readers.contract import File, Format, ReadOptions, Row
from episodic.readers.expansion import check_expansion
from episodic.readers.published.shared import image_rows


def read_svhn(file: File, options: ReadOptions) -> Iterator[Row]:
    from scipy.io import loadmat, whosmat

    content = BytesIO(file.read_media())
    try:
        shapes = {name: (shape, kind) for name, shape, kind in whosmat(content)}
        if shapes["X"][0][:3] != (32, 32, 3) or shapes["X"][1] != "uint8":
            raise ValueError(f"X is {shapes['X']}")
        check_expansion(prod(shapes["X"][0]) + prod(shapes["y"][0]), file.size)
        arrays = loadmat(content, variable_names=("X", "y"))
        images = np.moveaxis(arrays["X"].reshape(32, 32, 3, -1), 3, 0)
        labels = arrays["y"].ravel().astype(np.int64) % 10  # 10 stands for the digit 0.
    except Exception as error:  # SciPy's parser raises errors of many types.
        raise DataError(f"it is not SVHN's cropped digits ({error!r}); copy it again") from None
    split = "extra" if file.name.lower().startswith("extra") else None
    return image_rows(file, images, labels, split)


FORMATS = [Format(kind="images", endings=("_32x32.mat",), read=read_svhn, many_samples=True)]
