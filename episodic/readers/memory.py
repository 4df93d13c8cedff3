"""Read samples that are Python objects rather than files.

They are written out as JSON Lines first. That gives a digest, by which their store is found
again, without holding them all or going through a generator twice.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import orjson
import xxhash

from episodic.errors import DataError

_OPTIONS = orjson.OPT_APPEND_NEWLINE | orjson.OPT_NON_STR_KEYS


def spool(rows: Iterable[Any], path: Path) -> str:
    """Write `rows` to `path`, and return their digest."""
    digest = xxhash.xxh3_128()
    with path.open("wb") as stream:
        for number, row in enumerate(rows, 1):
            try:
                line = orjson.dumps(row, default=_plain, option=_OPTIONS)
            except orjson.JSONEncodeError as error:
                raise DataError(
                    f"Sample {number} of those passed in cannot be read: {error}. "
                    "Pass dicts that hold only texts, numbers, lists and arrays."
                ) from error
            digest.update(line)
            stream.write(line)
    return digest.hexdigest()


def _plain(value: Any) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError
