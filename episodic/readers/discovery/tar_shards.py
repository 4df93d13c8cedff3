"""Tell a WebDataset shard from a tar file of folders, by its first files."""

import os
import re
from contextlib import suppress
from functools import cache
from itertools import islice

import orjson

from episodic.errors import DataError
from episodic.readers.discovery.tar_files import TarStream
from episodic.readers.discovery.walk import HIDDEN
from episodic.schema.matching import Schema

PEEKED_FILES = 32
PEEKED_JSON_BYTES = 2**20

_NUMBERED = re.compile(r"(^|[-_])[0-9]{3,}\.t[a-z.]+$", re.IGNORECASE)


def is_hidden(name: str) -> bool:
    return any(part.startswith(HIDDEN) for part in name.split("/"))


def key_and_ending(name: str) -> tuple[str, str]:
    """Return the sample that a shard's file belongs to, and which part of it the file is.

    >>> key_and_ending("v1.0/17.seg.PNG")
    ('v1.0/17', 'seg.png')
    """
    folder, slash, base = name.rpartition("/")
    stem, _, ending = base.partition(".")
    return folder + slash + stem, ending.lower()


@cache
def media_kind(ending: str) -> str | None:
    """Return `"images"` or `"audio"` if files with this ending are such."""
    from episodic.readers.formats import kind_of  # It imports what opens archives.

    kind = kind_of(f".{ending}")
    return kind if kind in ("images", "audio") else None


def first_files(path: str) -> dict[str, bytes]:
    """Return the first names in a tar file, with the content of those that are JSON."""
    files = {}
    with suppress(DataError, OSError), open(path, "rb") as raw:  # Its reader explains damage.
        stream = TarStream(raw)
        for member in islice((m for m in stream.members() if not is_hidden(m.name)), PEEKED_FILES):
            is_json = member.name.endswith(".json") and 0 < member.size <= PEEKED_JSON_BYTES
            files[member.name] = stream.content(member) if is_json else b""
    return files


def kind_in_shard(path: str, files: dict[str, bytes]) -> str | None:
    """Return the kind of a shard's samples, given its first files, or None if it is no shard."""
    parts = [key_and_ending(name) for name in files]
    media = {key: kind for key, end in parts if (kind := media_kind(end.rpartition(".")[2]))}
    described = {key for key, ending in parts if ending in ("json", "txt")}
    is_flat = bool(files) and not any("/" in name for name in files)
    is_numbered = bool(_NUMBERED.search(os.path.basename(path)))
    # In folders, a caption or a note beside an image leaves the folder to give its class.
    has_labels = any(ending == "cls" for _, ending in parts) or any(
        _has_label(content) for name, content in files.items() if key_and_ending(name)[0] in media
    )
    are_paired = bool(described & media.keys())
    if has_labels or (is_flat and is_numbered) or (are_paired and (is_flat or is_numbered)):
        return next(iter(media.values()), "text")
    return None


def _has_label(content: bytes) -> bool:
    with suppress(orjson.JSONDecodeError):
        row = orjson.loads(content)
        return isinstance(row, dict) and any(Schema().recognises(key, "label") for key in row)
    return False
