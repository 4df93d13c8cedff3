"""Large columns are read ahead of the gather, exactly where it will look."""

import mmap
import os
import resource

import numpy as np
import pytest

import episodic
from episodic.columns import Axis, Column, Ragged
from episodic.store import prefetching

pytestmark = pytest.mark.skipif(not hasattr(os, "posix_fadvise"), reason="needs Linux")

ROW_BYTES = 2**14


class Wide:
    def __init__(self, axis):
        self.fingerprint, self.axis = repr(axis), axis
        shape = () if axis else (ROW_BYTES,)
        self.columns = [
            Column(name="input_ids", dtype="uint8", shape=shape, axis=axis, served_as="int64")
        ]

    def encode(self, records):
        numbers = np.array([*map(int, records.values("text"))])
        if not self.axis:
            return {"input_ids": (1 + numbers % 255)[:, None].repeat(ROW_BYTES, 1)}
        lengths = ROW_BYTES * np.where(numbers, 1, 4)
        return {"input_ids": Ragged((1 + numbers % 255).repeat(lengths), lengths)}


def blocks_read():
    return resource.getrusage(resource.RUSAGE_SELF).ru_inblock


@pytest.mark.parametrize("axis", [None, Axis(name="steps"), Axis(name="steps", pad_left=True)])
def test_only_the_rows_are_read_from_the_disk(axis, monkeypatch):
    monkeypatch.setattr(prefetching, "LARGE_COLUMN_BYTES", 2**20)
    corpus = episodic.load(({"text": str(n), "label": 0} for n in range(1000)), encoder=Wide(axis))
    batches, ids = episodic.Batches(corpus, batch_size=1), np.arange(100, 1000, 100)
    batches.gather([1])
    with (corpus.path / "input_ids.npy").open("rb") as stream:
        os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        before = blocks_read()
        os.pread(stream.fileno(), 1, 950 * ROW_BYTES)
    if (start := blocks_read()) == before:
        pytest.skip("this file system reads from no disk")
    rows = batches.gather(ids).input_ids
    assert 512 * (blocks_read() - start) <= len(ids) * (ROW_BYTES + 2 * mmap.PAGESIZE)
    assert np.array_equal(rows, (1 + ids % 255)[:, None].repeat(ROW_BYTES, 1))
