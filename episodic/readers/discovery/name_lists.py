"""Parse side files that list names, whether as lines, as a table without a header or as JSON."""

import codecs
import re
from collections.abc import Iterable, Iterator
from typing import Any

import orjson

from episodic.readers.formats import kind_of
from episodic.schema.fields import MEDIA

LIST_ENDINGS = (".txt", ".json", ".csv", ".tsv", ".lst", ".list", ".jsonl", ".ndjson")
_CLASS_KEYS = ("class_names", "classes", "label_names", "labels", "categories")
_SEPARATORS = re.compile(r"[\t,;|]")


def text_in(content: bytes, encoding: str = "utf-8") -> str:
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if is_utf16 else encoding, "replace").removeprefix("\ufeff")


def names_in_json(text: str) -> list[str] | None:
    """Return the names in a JSON list, which may be under a key such as `class_names`.

    >>> names_in_json('{"class_names": ["a", ["fish", "ray"]]}'), names_in_json('[{"a": 1}]')
    (['a', 'fish/ray'], None)
    """
    document = _parsed(text)
    if isinstance(document, dict):
        document = next((document[key] for key in _CLASS_KEYS if key in document), None)
    if not isinstance(document, list):
        return None
    paths = [item if isinstance(item, list) else [item] for item in document]
    if not all(type(part) in (str, int) for path in paths for part in path):
        return None
    return ["/".join(map(str, path)) for path in paths]


def keys_in_json(text: str) -> list[str]:
    return list(document) if isinstance(document := _parsed(text), dict) else []


def lines_in(text: str) -> list[str]:
    return [line.strip() for line in re.split(r"[\r\n]+", text) if line.strip()]


def entries_in(name: str, text: str) -> list[str]:
    """Return the lines of a side file, or the names in it if it is JSON."""
    if not name.lower().endswith(".json"):
        return lines_in(text)
    strings = list(_strings_in(_parsed(text)))
    # A list of files often comes with the names of all classes, which then divide nothing.
    files = [string for string in strings if kind_of(string) in MEDIA]
    return files or names_in_json(text) or strings


def cells_in(line: str) -> list[str]:
    """Return the cells of a line, which are set apart by spaces if by nothing else."""
    cells = _SEPARATORS.split(line) if _SEPARATORS.search(line) else line.split()
    return [cell.strip(" \"'") for cell in cells]


def classes_named(names: Iterable[str], classes: Iterable[str]) -> list[list[str]]:
    """Return the classes that each name stands for, where classes are paths of folders.

    A name may leave out levels of the path, or have a further one at either end.

    >>> classes_named(["ray", "fish", "fish/ray/rot090", "cod"], ["fish/eel", "fish/ray"])
    [['fish/ray'], ['fish/eel', 'fish/ray'], ['fish/ray'], []]
    """
    whole = dict.fromkeys(classes)
    within: dict[str, list[str]] = {}
    for own in whole:
        levels = own.split("/")
        ends = range(len(levels) + 1)
        for piece in {"/".join(levels[start:end]) for end in ends for start in range(end)}:
            within.setdefault(piece, []).append(own)

    def named(name: str) -> list[str]:
        if name in whole:
            return [name]
        if name in within:
            return within[name]
        if (tail := name.partition("/")[2]) in whole:
            return [tail]
        head = name.rpartition("/")[0]
        return [own for own in within.get(head, []) if f"/{own}".endswith(f"/{head}")]

    return [named(name) for name in names]


def _parsed(text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return None


def _strings_in(document: Any) -> Iterator[str]:
    waiting = [document]
    while waiting:
        value = waiting.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict):
            # A mapping from names to numbers, or from files to classes, has them as its keys.
            yield from (key for key, own in value.items() if type(own) is int or "." in key)
            waiting += value.values()
        elif isinstance(value, list):
            waiting += value
