"""The binary editions of CIFAR-10 and CIFAR-100."""

from collections.abc import Iterator

import numpy as np

from episodic.errors import DataError
from episodic.readers.contract import File, Format, ReadOptions, Row
from episodic.readers.published.shared import image_rows

_CIFAR_10 = (*(f"data_batch_{number}.bin" for number in range(1, 6)), "test_batch.bin")
_CIFAR_100 = ("train.bin", "test.bin")


def read_cifar(file: File, options: ReadOptions) -> Iterator[Row]:
    label_bytes, classes = (1, 10) if file.name.lower().endswith(_CIFAR_10) else (2, 100)
    content, size = np.frombuffer(file.read_media(), np.uint8), label_bytes + 3 * 32 * 32
    if not len(content) or len(content) % size or content[label_bytes - 1 :: size].max() >= classes:
        raise DataError(
            f"it is not whole CIFAR-{classes} records of {size:,} bytes; copy the binary edition "
            "again"
        )
    records = content.reshape(-1, size)
    images = records[:, label_bytes:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    split = "train" if file.name.lower().startswith("data_batch") else None
    return image_rows(file, images, records[:, label_bytes - 1], split)


FORMATS = [
    Format(kind="images", endings=_CIFAR_10 + _CIFAR_100, read=read_cifar, many_samples=True)
]
