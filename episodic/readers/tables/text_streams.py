"""Open text files, gzipped or not, within limits that make a runaway file a quick refusal."""

import gzip
import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

from episodic.errors import DataError
from episodic.readers.contract import File
from episodic.readers.expansion import check_expansion, most_bytes
from episodic.schema.records import MAX_SAMPLE_BYTES, TOO_LARGE

BYTE_ORDER_MARK = "\ufeff"


class _Gunzipped(gzip.GzipFile):
    def __init__(self, stream: IO[bytes], file: File) -> None:
        # Gzip ends with its full size, though only modulo 4 GiB and for its last member.
        stream.seek(max(file.size - 4, 0))
        claimed = int.from_bytes(stream.read(4), "little")
        stream.seek(0)
        super().__init__(fileobj=stream)
        self._file = file
        # A file that was cut short claims any size at all, so the claim is only a reason to look.
        while claimed > most_bytes(file.size) and self.read1(2**20):
            pass
        self.seek(0)

    def read1(self, size: int = -1) -> bytes:
        check_expansion(self.tell(), self._file.size)
        return super().read1(size)


@contextmanager
def _opened(file: File) -> Iterator[IO[str]]:
    with open(file.path, "rb") as raw:
        stream: Any = _Gunzipped(raw, file) if file.name.lower().endswith(".gz") else raw
        # A wrong byte then spoils only its own sample, which can be named by its line.
        text = io.TextIOWrapper(stream, file.encoding, "surrogateescape", newline="")
        try:
            yield text
        finally:  # Also after an error, which a change under our feet may have caused.
            file.check_unchanged(raw.fileno())


def lines_of(file: File) -> Iterator[str]:
    """Yield the lines of a file with their line ends."""
    with _opened(file) as stream:
        for number, line in enumerate(iter(partial(stream.readline, MAX_SAMPLE_BYTES), ""), 1):
            if len(line) == MAX_SAMPLE_BYTES:
                raise DataError(f"at line {number}, {TOO_LARGE}")
            yield line.removeprefix(BYTE_ORDER_MARK)


def first_line_of(file: File) -> str:
    """Return the first line that is not blank, trimmed."""
    return next(filter(None, map(str.strip, lines_of(file))), "")


def text_of(file: File, limit: int, too_large: str) -> str:
    """Return a whole file, unless it is longer than `limit`."""
    if file.size > limit:
        raise DataError(too_large)
    if not file.name.lower().endswith(".gz"):
        return file.read_bytes().decode(file.encoding).removeprefix(BYTE_ORDER_MARK)
    with _opened(file) as stream:
        if len(text := stream.read(limit + 1)) > limit:
            raise DataError(too_large)
    return text.removeprefix(BYTE_ORDER_MARK)
