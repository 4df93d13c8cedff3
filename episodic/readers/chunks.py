"""Cut the reading of many files into chunks of work that any executor can run."""

import threading
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from operator import length_hint
from typing import NamedTuple

from episodic.errors import DataError
from episodic.readers.contract import File, ReadOptions, Row, SourceChangedError
from episodic.readers.discovery.tar_trees import is_tar
from episodic.readers.discovery.walk import UNREADABLE
from episodic.readers.formats import may_hold_many, reader_for
from episodic.readers.memory.media_values import Undecoded
from episodic.schema.context import Context
from episodic.schema.media import Media
from episodic.schema.records import Records, Rejected, place

# Large enough to keep the tokenizer's threads busy, and small enough to bound memory.
CHUNK_FILES = 1000
CHUNK_ROWS = 4000
CHUNK_BYTES = 2**20
# Decoding takes far longer than parsing, and a small file can decode to a lot.
CHUNK_MEDIA_FILES = 128
DECODED_BYTES = 2**23
SLOW_CHUNK_SECONDS = 0.1
# Below this, opening an image in Python takes longer than decoding it.
TINY_IMAGE_BYTES = 2**12

_TURN = threading.Lock()


class Chunk(NamedTuple):
    """A picklable call that reads some records, and how many files it finishes."""

    read: Callable[[], Iterable[Records]]
    files: int


def chunks_of(files: Iterable[File], options: ReadOptions) -> Iterator[Chunk]:
    """Yield chunks in file order: several small files, or a stretch of a large one."""
    small: list[File] = []
    size = 0
    is_text = options.schema.kind == "text"
    most = CHUNK_FILES if is_text else CHUNK_MEDIA_FILES
    for file in files:
        is_large = (is_text and file.size > CHUNK_BYTES) or file.memory or may_hold_many(file.name)
        if small and (is_large or size > CHUNK_BYTES or len(small) == most):
            yield Chunk(partial(_read_files, small, options), len(small))
            small, size = [], 0
        if is_large:
            yield from _stretches(file, options)
        else:
            small.append(_read_in_turn(file) if is_tar(file.archive) else file)
            size += file.size
    if small:
        yield Chunk(partial(_read_files, small, options), len(small))


def _read_in_turn(file: File) -> File:
    """Read a file of a tar file here, since workers would go back and forth in the archive."""
    with suppress(DataError, OSError):  # The worker meets the same error, and reports it.
        return file._replace(content=file.read_media())
    return file


def _stretches(file: File, options: ReadOptions) -> Iterator[Chunk]:
    rows: list[Row] = []
    size, is_text = 0, file.layout.kind == "text"
    sent = file._replace(memory=None)
    for row in file.memory or _rows(file, options):
        rows.append(row)
        if isinstance(values := row[1], dict):
            size += sum(map(length_hint, values.values()))
            size += 0 if is_text else _size_of(values[row[2].media_column])
        if len(rows) == CHUNK_ROWS or size > CHUNK_BYTES:
            yield Chunk(partial(_records, [(sent, rows)], options), 0)
            rows, size = [], 0
    yield Chunk(partial(_records, [(sent, rows)], options), 1)


def _size_of(media: Media | Undecoded) -> int:
    return media.size if isinstance(media, Undecoded) else media.values.nbytes


def _read_files(files: list[File], options: ReadOptions) -> Iterator[Records]:
    records = _records(((file, _rows(file, options)) for file in files), options)
    kind, mean_size = files[0].layout.kind, sum(file.size for file in files) / len(files)
    if kind == "text":
        with _taking_turns():
            records = iter(list(records))  # The tokenizer then runs outside the turn.
        yield from records
    elif kind == "images" and mean_size < TINY_IMAGE_BYTES:
        with _taking_turns():
            yield from records
    else:  # Decoders let go of the interpreter.
        yield from records


@contextmanager
def _taking_turns() -> Iterator[None]:
    """Wait for the other threads, since those that read small cached files only hinder each other.

    A turn that drags on means slow storage, and there waiting side by side pays.
    """
    has_turn = _TURN.acquire(timeout=SLOW_CHUNK_SECONDS)
    try:
        yield
    finally:
        if has_turn:
            _TURN.release()


def _rows(file: File, options: ReadOptions) -> Iterator[Row]:
    """Yield a file's rows. Whatever stops the reader becomes a last, bad row."""
    line = 0
    try:
        for row in reader_for(file)(file, options):
            line = row[0]
            yield row
        return
    except DataError as error:
        reason = str(error)
    except UnicodeError:
        reason = _wrong_encoding(file)
    except FileNotFoundError:
        if file.status != UNREADABLE:
            raise SourceChangedError(file.path) from None
        reason = "it, or the file that it links to, does not exist"
    except (EOFError, zlib.error):
        reason = "its compressed data is damaged or cut short; copy it again"
    except OSError as error:
        reason = f"it cannot be read ({error.strerror or error})"
    lost = f"everything after row {line} is unread, since " if line else ""
    yield 0, DataError(lost + reason), Context()


def _wrong_encoding(file: File) -> str:
    usual = "latin-1" if file.encoding == "cp1252" else "cp1252"  # Latin-1 takes any byte.
    return (
        f"it is not {file.encoding} text; save it as UTF-8, "
        f'or name its encoding, as in encoding="{usual}" or encoding="utf-16"'
    )


def _records(
    files: Iterable[tuple[File, Iterable[Row]]], options: ReadOptions
) -> Iterator[Records]:
    records, kind = Records(options.schema), options.schema.kind
    for file, rows in files:
        for line, row, context in rows:
            try:
                if isinstance(row, Exception):
                    raise row
                if kind != "text" and isinstance(row, dict):
                    row = _decoded(row, context.media_column, file, line)
                records.add(row, context, file.number, line)
            except (DataError, UnicodeError) as error:
                reason = str(error) if isinstance(error, DataError) else _wrong_encoding(file)
                records.rejected.append(
                    (file.number, Rejected(file.shown_as, line or None, reason))
                )
            if records.media_bytes > DECODED_BYTES:
                yield records
                records = Records(options.schema)
    yield records


def _decoded(row: dict[str, object], column: str, file: File, line: int) -> dict[str, object]:
    if isinstance(media := row[column], Undecoded):
        return {**row, column: media.decoded(file.layout.kind, place(file.shown_as, line))}
    return row
