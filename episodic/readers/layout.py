"""Read fields such as split, language and label from where a file lies."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote

from episodic.errors import DataError, EpisodicError
from episodic.names import SPLITS
from episodic.readers.listing import Folder

AUGMENTED = "aug"
PATH_FIELDS = ("split", "teacher", "language", "label", "group")
NATIVE = "[split/]teacher/language/class/"
ABSENT = "%"  # The folder of a task that has no teacher, or no language.

_SYNONYMS = {"class": "label", "lang": "language"}
_UNSAFE = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|%]|^[.~]|^_(?=_MACOSX)|\.$')
_LANGUAGE_CODE = re.compile(r"[a-z]{2}|[a-z]{2,3}[_-]([A-Z]{2}|[A-Z][a-z]{3})")


class PathFields(NamedTuple):
    """What a path says of the samples in a file, as `(field, value)` pairs.

    Attributes:
        fixed: These outrank the file's columns.
        implied: These apply where the file has no such column.
    """

    fixed: tuple[tuple[str, Any], ...] = ()
    implied: tuple[tuple[str, Any], ...] = ()


def folder_name(name: str | None) -> str:
    """Return a name as a folder can bear it on any system.

    >>> folder_name("alarm/query"), folder_name("../x")
    ('alarm%2Fquery', '%2E.%2Fx')
    """
    return _UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", name) if name else ABSENT


def _name_in(folder: str) -> str | None:
    if folder == ABSENT:
        return None
    name = unquote(folder)
    return name if folder_name(name) == folder else folder


class Layout(NamedTuple):
    """The meaning of the paths below one root.

    Attributes:
        pattern: The user's `layout=`, if any.
        split: The split that the user gave the whole root, if any.
        depth: How many folders deep most files lie.
        common: How many leading folders all files share. They tell no files apart.
        alone: Whether the root is a single file.
    """

    pattern: str | None
    split: str | None
    depth: int
    common: int
    alone: bool

    @classmethod
    def of(
        cls, folders: Sequence[Folder], pattern: str | None, split: str | None, alone: bool
    ) -> "Layout":
        depths: Counter[int] = Counter()
        for folder in folders:
            if folder.parts[-1:] != (AUGMENTED,):
                depths[len(folder.parts)] += len(folder.files)
        levels = zip(*(folder.parts for folder in folders), strict=False)
        shared = [len(set(level)) == 1 for level in levels]
        depth = max(depths, key=lambda depth: (depths[depth], depth), default=1)
        return cls(pattern, split, depth, [*shared, False].index(False), alone)

    def is_augmented(self, parts: tuple[str, ...]) -> bool:
        return len(parts) == self.depth + 1 and self.depth > 0 and parts[-1] == AUGMENTED

    def of_sample(self, parts: tuple[str, ...], name: str) -> PathFields:
        """Return the fields of a file that holds one sample."""
        return self._matched(parts, name) if self.pattern else _native_fields(self, parts)

    def of_table(self, parts: tuple[str, ...], name: str) -> PathFields:
        """Return the fields of a file that holds many samples."""
        if self.pattern:
            return self._matched(parts, name)
        implied: dict[str, Any] = {}
        stem = name.partition(".")[0]
        for word in (*parts, *re.split(r"[-_. ]", name)):
            if word.lower() in SPLITS and not self.alone:
                implied["split"] = word
        levels = [part for part in parts[self.common :] if part.lower() not in SPLITS]
        if _LANGUAGE_CODE.fullmatch(stem) and not self.alone:
            levels.append(stem)
        if len(levels) > 2:
            raise DataError('its folders could mean several things; name them with layout="..."')
        implied.update(zip(("language", "teacher"), reversed(levels), strict=False))
        return PathFields(self.with_split({}), tuple(implied.items()))

    def _matched(self, parts: tuple[str, ...], name: str) -> PathFields:
        augmented = self.is_augmented(parts)
        found = compiled(self.pattern).search("/".join((*parts[: -1 if augmented else None], name)))
        if not found:
            raise DataError(f"its path does not match layout={self.pattern!r}")
        fields = {field: _name_in(value) for field, value in found.groupdict().items()}
        return PathFields(self.with_split({**fields, "augmented": augmented}))

    def with_split(self, fields: dict[str, Any]) -> tuple[tuple[str, Any], ...]:
        return tuple(({**fields, "split": self.split} if self.split else fields).items())


@lru_cache(maxsize=256)
def _native_fields(layout: Layout, parts: tuple[str, ...]) -> PathFields:
    augmented = layout.is_augmented(parts)
    levels = parts[:-1] if augmented else parts
    if len(levels) != layout.depth:
        raise DataError(
            f"it lies {len(levels)} folders deep and most samples lie {layout.depth} deep; "
            "move it into a class folder or out of the corpus"
        )
    fields: dict[str, Any] = {"augmented": augmented}
    if len(levels) == 4 or (len(levels) > 1 and levels[0].lower() in SPLITS):
        fields["split"], levels = _name_in(levels[0]), levels[1:]
    if len(levels) == 1 and levels[0].lower() in SPLITS and "split" not in fields:
        fields["split"], levels = levels[0], ()
    meanings = {0: (), 1: ("label",), 3: ("teacher", "language", "label")}.get(len(levels))
    if meanings is None:
        raise DataError(
            f"its folders are neither {NATIVE} nor [split/]class/; "
            'name them, as in layout="{language}/{label}/*"'
        )
    fields.update(zip(meanings, map(_name_in, levels), strict=True))
    return PathFields(layout.with_split(fields))


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Return the expression that matches the end of a path against a user's `layout=`."""
    pattern = pattern.replace("\\", "/").strip("/")
    if not re.search(r"[.*]", pattern.rpartition("/")[2]):
        pattern += "/*"
    pieces = []
    for piece in re.split(r"(\{[^{}]*\}|\*|\.\w+$)", pattern):
        if piece.startswith("{"):
            field = piece[1:-1].strip().lower()
            field = _SYNONYMS.get(field, field)
            pieces.append(f"(?P<{field}>[^/]+?)" if field in PATH_FIELDS else "[^/]+?")
        else:
            pieces.append("[^/]*" if piece == "*" else f"(?i:{re.escape(piece)})")
    try:
        return re.compile(f"(?:^|/){''.join(pieces)}$")
    except re.error:
        raise EpisodicError(f"layout={pattern!r} names a field twice. Name each once.") from None
