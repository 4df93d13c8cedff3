"""Find the format of a file, among those that the modules of readers declare."""

import pkgutil
from collections.abc import Iterator
from functools import cache
from importlib import import_module

from episodic.errors import DataError
from episodic.readers.contract import File, Format, Reader, ReadOptions, Row
from episodic.readers.tables.any_ending import read_any_ending
from episodic.readers.tables.plain_text import read_without_ending
from episodic.schema.fields import KINDS

PACKAGES = ("tables", "media", "published", "containers")
TABLE_ENDINGS = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", ".xlsx")

# Data in these would otherwise be lost without a word. Each has what to save it as instead.
_NOT_READ = {
    "text": (
        (".xls", ".ods", ".feather", ".bz2", ".xz", ".zst"),
        "CSV, xlsx, Parquet or JSON Lines",
    ),
    "images": ((".heic", ".heif", ".avif", ".jxl", ".jp2", ".tga"), "PNG or JPEG"),
    "audio": ((".m4a", ".aac", ".wma", ".amr", ".webm"), "WAV or FLAC"),
    "features": ((), ".npy"),
}


@cache
def formats() -> list[Format]:
    """Return the `FORMATS` of every module in `PACKAGES`."""
    return _declared("FORMATS")


@cache
def _containers() -> dict[str, Reader]:
    """Return the reader of each ending that does not say which kind of sample a file holds."""
    own = _declared("CONTAINERS")
    return {ending: one.read for one in own if one.read for ending in one.endings}


def _declared(attribute: str) -> list[Format]:
    found: list[Format] = []
    for name in PACKAGES:
        package = import_module(f"episodic.readers.{name}")
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            found += getattr(import_module(module.name), attribute, [])
    return found


@cache
def readers(kind: str) -> dict[str, Reader]:
    """Return the reader of each ending that a kind of sample can have."""
    own = [one for one in formats() if one.kind == kind]
    return {ending: one.read for one in own if one.read for ending in one.endings}


@cache
def endings_of(kind: str) -> tuple[str, ...]:
    """Return the endings of a kind's files, also of those that are refused."""
    return *readers(kind), *_NOT_READ[kind][0]


@cache
def _endings_of_many() -> tuple[str, ...]:
    many = (ending for one in formats() if one.many_samples for ending in one.endings)
    return ".gz", *many, *_containers()


def may_hold_many(name: str) -> bool:
    return name.lower().endswith(_endings_of_many())


def kind_of(name: str) -> str | None:
    name = name.lower()
    return next((kind for kind in KINDS if name.endswith(endings_of(kind))), None)


def reader_for(file: File) -> Reader:
    name, by_ending = file.name.lower(), readers(file.layout.kind)
    if reader := by_ending.get(name[name.rfind(".") :]):  # The usual case, found at once.
        return reader
    by_ending = by_ending | _containers()
    if file.layout.alone and kind_of(name) is None and not name.endswith(tuple(by_ending)):
        return read_any_ending
    if file.layout.kind == "text" and "." not in name:
        return read_without_ending
    return next((own for ending, own in by_ending.items() if name.endswith(ending)), _refuse)


def _refuse(file: File, options: ReadOptions) -> Iterator[Row]:
    remedy = _NOT_READ[file.layout.kind][1]
    raise DataError(f"its format is not one that is read; save it as {remedy}")
