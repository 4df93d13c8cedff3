"""Read WebDataset shards: tar files in which `17.jpg`, `17.cls` and so on are one sample."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import orjson

from episodic.errors import DataError, listed
from episodic.readers.contract import MAX_MEDIA_BYTES, File, Format, ReadOptions, Row
from episodic.readers.discovery.tar_files import ENDINGS, Member, TarStream
from episodic.readers.discovery.tar_shards import is_hidden, key_and_ending, media_kind
from episodic.readers.memory.media_values import Undecoded
from episodic.schema.context import Context
from episodic.schema.fields import INPUT_OF_KIND, declared
from episodic.schema.matching import Schema
from episodic.schema.records import MAX_SAMPLE_BYTES

_FIELD_OF_ENDING = {"cls": "label", "txt": "text"}
_NOTES = ("readme", "license", "licence")


def read_shard(file: File, options: ReadOptions) -> Iterator[Row]:
    context = file.table_context()._replace(published="WebDataset")
    with open(file.path, "rb") as raw:
        try:
            stream = TarStream(raw)
            members = (member for member in stream.members() if not is_hidden(member.name))
            samples = groupby(members, key=lambda member: key_and_ending(member.name)[0])
            notes: tuple[str, ...] = ()
            for number, (key, own) in enumerate(samples, 1):
                if key.rpartition("/")[2].lower() in _NOTES:
                    notes += (key,)
                    continue
                parts = _parts_of(own, stream, options.schema)
                try:
                    row, media = _row_of(parts, file, options.schema)
                except DataError as error:
                    yield number, DataError(f"in the sample {key!r}, {error}"), context
                    continue
                unread = (*notes, *_unread(parts, options.schema))
                yield number, row, context._replace(media_column=media, unread=unread)
        finally:
            file.check_unchanged(raw.fileno())


def _parts_of(
    members: Iterable[Member], stream: TarStream, schema: Schema
) -> dict[str, bytes | DataError | None]:
    """Return each file of a sample by its ending: its content, its problem, or None if unused."""
    parts: dict[str, bytes | DataError | None] = {}
    chosen = schema.columns.get(INPUT_OF_KIND[schema.kind])
    for member in members:
        ending = key_and_ending(member.name)[1]
        kind = media_kind(ending.rpartition(".")[2])
        is_media = kind == schema.kind and chosen in (None, ending)
        is_named = kind is None and ending in (*schema.columns.values(), *schema.keep)
        limit = MAX_MEDIA_BYTES if is_media else MAX_SAMPLE_BYTES
        if ending in parts:
            parts[ending] = DataError(f"there are two .{ending} files; pack the shard again")
        elif not (is_media or is_named or ending in (*_FIELD_OF_ENDING, "json")):
            parts[ending] = None
        elif member.problem or member.size > limit:
            problem = member.problem or f"it is over the limit of {limit >> 20:,} MiB; split it up"
            parts[ending] = DataError(f"the .{ending} file is not read: {problem}")
        else:
            parts[ending] = stream.content(member)
    return parts


def _unread(parts: dict[str, bytes | DataError | None], schema: Schema) -> Iterator[str]:
    """Yield the unused endings. Beside texts, an image or a clip goes by its field's name."""
    for ending in (ending for ending, part in parts.items() if part is None):
        kind = media_kind(ending) if schema.kind == "text" else None
        yield INPUT_OF_KIND[kind] if kind else ending


def _row_of(
    parts: dict[str, bytes | DataError | None], file: File, schema: Schema
) -> tuple[dict[str, object], str]:
    """Return a sample's row, and the column of its image or clip."""
    row: dict[str, object] = {}
    media = []
    for ending, content in parts.items():
        if isinstance(content, DataError):
            raise content
        if content is None:
            continue
        if ending == "json":
            row = _object_in(content) | row
        elif media_kind(ending.rpartition(".")[2]):
            row[ending] = Undecoded(content)
            media.append(ending)
        else:
            field = _FIELD_OF_ENDING.get(ending)
            is_left_to_us = field not in schema.columns and ending not in schema.columns.values()
            text = content.decode(file.encoding, "surrogateescape").removeprefix("\ufeff")
            column = declared(field) if field and is_left_to_us else ending
            row[column] = text.removesuffix("\n").removesuffix("\r")
    if schema.kind == "text":
        return row, Context().media_column
    field = INPUT_OF_KIND[schema.kind]
    if not media:
        raise DataError(
            f"there is no {field}, only {listed(parts)}; a sample's files must follow each other, "
            "as tar --sort=name packs them"
        )
    if len(media) > 1:
        raise DataError(
            f"the {field} could be any of {listed(media)}; choose one, as in "
            f"columns={{{field!r}: {media[0]!r}}}"
        )
    return row, media[0]


def _object_in(content: bytes) -> dict[str, object]:
    try:
        row = orjson.loads(content)
    except orjson.JSONDecodeError as error:
        raise DataError(f"the .json file is not JSON ({error}); write it again") from None
    return row if isinstance(row, dict) else {"json": row}


CONTAINERS = [Format(kind="images", endings=ENDINGS, read=read_shard, many_samples=True)]
