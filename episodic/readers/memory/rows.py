"""`MemoryRows`: samples in memory as rows, with a digest by which their store is found again."""

import copy
import pickle
import weakref
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from tempfile import SpooledTemporaryFile, gettempdir
from typing import Any

import numpy as np
import orjson
import xxhash

from episodic._util.atomic import explaining_disk_errors
from episodic.errors import DataError, EpisodicError
from episodic.readers.contract import Row
from episodic.readers.memory.collections import Collection, plain
from episodic.readers.memory.media_values import Undecoded, media_column, undecoded
from episodic.schema.context import Context
from episodic.schema.matching import Schema

IN_MEMORY = "the samples passed in"
# The column of images may be blank in the first rows.
PEEKED_ROWS = 32
# A generator's samples wait in memory up to this size, and beyond it in a temporary file.
SPOOL_BYTES = 2**26

_BUILT_IN = {str, int, bool, list, type(None)}


class MemoryRows:
    """The rows of one collection. It is gone through again for each pass, if that is possible.

    Attributes:
        kind: What the samples are.
        digest: Changes whenever any of their values does.
        class_names: The names of each `ClassLabel` column.
    """

    def __init__(
        self, samples: Any, schema: Schema, preferred: str | None, split: str | None
    ) -> None:
        self._collection = collection = Collection(samples)
        self.class_names = collection.class_names
        self._column: str | None = None
        self.kind, rows = "text", iter(collection)
        first = self._find_kind(rows, schema, preferred)
        self._context = Context(given_split=split)
        if self._column is not None:
            self._context = self._context._replace(media_column=self._column)

        digest = xxhash.xxh3_128(ascii(self.class_names).encode())
        self._spool: SpooledTemporaryFile[bytes] | None = None
        if not collection.repeats:
            plain_rows = self._spooled(map(self._plain_row, chain(first, rows)))
        elif self.kind != "text":
            plain_rows = map(self._plain_row, collection)
        elif (batches := collection.arrow_batches()) is None:
            plain_rows = iter(collection)  # The digest makes them plain as it goes.
        else:
            plain_rows = iter(())
            for batch in batches:
                digest.update(batch.schema.serialize())
                digest.update(batch.serialize())
        for number, row in enumerate(plain_rows, 1):
            digest.update(_serialised(row, number))
        self.digest = digest.hexdigest()

    def __iter__(self) -> Iterator[Row]:
        rows = map(self._plain_row, self._collection) if self._spool is None else self._unspooled()
        return ((number, row, self._context) for number, row in enumerate(rows, 1))

    def _find_kind(self, rows: Iterator[Any], schema: Schema, preferred: str | None) -> list[Any]:
        """Take rows until one shows whether they hold images or clips, and return those."""
        taken: list[Any] = []
        for row in islice(rows, PEEKED_ROWS):
            if not isinstance(row, dict):
                if taken:
                    return [*taken, row]
                raise EpisodicError(
                    f"Each sample must be a dict, unlike {row!r:.60}. Pass them as in "
                    "[{'text': ..., 'label': ...}], or with 'image' or 'audio' in place of 'text'."
                )
            if preferred != "text" and (found := media_column(row, schema)):
                self._column, self.kind = found
                return [*taken, row]
            # A copy, since a generator may fill the same dict or array again.
            taken.append(copy.deepcopy(self._plain_row(row)))
            if preferred == "text" or None not in taken[-1].values():
                break
        return taken

    def _plain_row(self, row: Any) -> Any:
        if not isinstance(row, dict):
            return plain(row)
        if (
            self._column is None
            and _BUILT_IN.issuperset(map(type, row.values()))
            and {str}.issuperset(map(type, row))
        ):
            return row
        own = {str(name): plain(value) for name, value in row.items() if str(name) != self._column}
        if self._column is not None:
            own[self._column] = undecoded(row.get(self._column), self.kind)
        return own

    def _spooled(self, rows: Iterable[Any]) -> Iterator[Any]:
        """Yield `rows`, keeping each, since a generator cannot be gone through twice."""
        self._spool = spool = SpooledTemporaryFile(SPOOL_BYTES)  # noqa: SIM115
        weakref.finalize(self, spool.close)
        for row in rows:
            yield row  # The digest refuses what could not be kept.
            with explaining_disk_errors(
                Path(gettempdir()), "another temporary folder with $TMPDIR"
            ):
                spool.write(pickle.dumps(row))

    def _unspooled(self) -> Iterator[Any]:
        assert self._spool
        place, end = 0, self._spool.seek(0, 2)
        while place < end:
            self._spool.seek(place)
            row, place = pickle.load(self._spool), self._spool.tell()
            yield row


def _serialised(row: Any, number: int) -> bytes:
    try:
        return orjson.dumps(row, default=_for_digest, option=orjson.OPT_NON_STR_KEYS)
    except orjson.JSONEncodeError as error:
        raise DataError(
            f"Sample {number} of those passed in cannot be read: {error}. "
            "Pass dicts that hold only texts, numbers, lists and arrays."
        ) from error


def _for_digest(value: Any) -> object:
    if not isinstance(value, Undecoded):
        return plain(value)
    content, settings = value[0], value[1:]
    if isinstance(content, bytes):
        return xxhash.xxh3_128_hexdigest(content), settings
    return xxhash.xxh3_128_hexdigest(np.ascontiguousarray(content).data), content.shape, settings
