"""Read fields such as split, language and label from where a file lies."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import unquote

from episodic.errors import DataError, counted
from episodic.readers.discovery.folder_levels import (
    AUGMENTED,
    levels_of_splits,
    levels_of_wrappers,
    nested_folders,
)
from episodic.readers.discovery.layout_advice import ask_what_it_names
from episodic.readers.discovery.path_names import (
    LANGUAGE_CODE,
    MEDIA_FOLDER,
    has_shards,
    is_known_language,
    split_of,
)
from episodic.readers.discovery.patterns import compiled, passed_over
from episodic.readers.discovery.table_names import (
    OwnSplit,
    named_sets,
    own_splits_below,
    tables_among,
)
from episodic.readers.discovery.walk import Folder
from episodic.schema.context import Context
from episodic.schema.fields import PATH_FIELDS, folded
from episodic.schema.names import SPLIT_WORD, SPLITS, UNSPLIT, split_in

NATIVE = "[split/]teacher/language/class/"
ABSENT = "%"  # The folder of a task that has no teacher, or no language.
UNNAMED_SPLIT = (
    "other files are named after a split, and this one is not named after exactly one; rename it, "
    "or load a mapping from splits to files"
)

_UNSAFE = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|%]|^[.~]|^_(?=_MACOSX)|^a(?=ug$)|\.$')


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
        kind: What its samples are: text, images, audio or features.
        pattern: The user's `layout=`, if any.
        split: The split that the user gave the whole root, if any.
        depth: How many folders deep most files lie.
        common: How many leading folders all files share. They tell no files apart.
        alone: Whether the root is a single file, whose name then says nothing.
        split_levels: The depths at which every folder is named like a split.
        split_words: Whether some file or folder has the name of a split in it.
        split_folders: Whether every folder of samples has it in its name.
        media_folders: Whether every folder of samples has one name, such as `images`.
        shards: Whether files or folders are numbered aa, ab and so on.
        nested: The folders of samples that lie in another, or hold another.
        lacks_split: Whether the paths passed with this one are named for splits, and it is not.
        keep: The user's `keep=`, which may name further parts of the pattern.
        own_splits: The paths of tables such as `test_hard.csv`, each with its split.
        named_sets: The paths of arrays such as `pathmnist.npz`, each with the name of its set.
        wrapper_levels: The depth of a folder such as `images` that holds all the classes, if any.
    """

    kind: str
    pattern: str | None
    split: str | None
    depth: int
    common: int
    alone: bool
    split_levels: tuple[int, ...]
    split_words: bool
    split_folders: bool = False
    media_folders: bool = False
    shards: bool = False
    nested: tuple[tuple[str, ...], ...] = ()
    lacks_split: bool = False
    keep: tuple[str, ...] = ()
    own_splits: tuple[tuple[tuple[str, ...], OwnSplit], ...] = ()
    named_sets: tuple[tuple[tuple[str, ...], str], ...] = ()
    wrapper_levels: tuple[int, ...] = ()

    @classmethod
    def of(
        cls,
        folders: Sequence[Folder],
        kind: str,
        pattern: str | None,
        split: str | None,
        alone: bool,
    ) -> "Layout":
        depths: Counter[int] = Counter()
        for folder in folders:
            if folder.parts[-1:] != (AUGMENTED,):
                depths[len(folder.parts)] += len(folder.files)
        levels = zip(*(folder.parts for folder in folders), strict=False)
        shared = [len(set(level)) == 1 for level in levels]
        paths = ["/".join((*folder.parts, *folder.files)).lower() for folder in folders]
        last = {folder.parts[-1] for folder in folders if folder.parts} - {AUGMENTED}
        depth = max(depths, key=lambda depth: (depths[depth], depth), default=1)
        split_levels = levels_of_splits(folders, kind, depth)
        # The first file tells whether a folder holds tables, which spares looking at every image.
        tables = [f for f in folders if not alone and tables_among(islice(f.files, 1))]
        return cls(
            kind=kind,
            pattern=pattern,
            split=split,
            depth=depth,
            common=[*shared, False].index(False),
            alone=alone,
            split_levels=split_levels,
            split_words=not alone and any(map(SPLIT_WORD.search, paths)),
            split_folders=all(f.parts and split_of(f.parts[-1]) for f in folders),
            media_folders=len(last) == 1 and bool(MEDIA_FOLDER.fullmatch(min(last))),
            shards=kind == "text" and any(map(has_shards, paths)),
            nested=nested_folders(folders) if kind != "text" and len(depths) > 1 else (),
            own_splits=()
            if split or alone
            else tuple(own_splits_below(folders if kind == "text" else tables, pattern)),
            named_sets=tuple(
                ((*folder.parts, name), own)
                for folder in (tables if kind != "text" else ())
                for name, own in named_sets(
                    [n for n in folder.files if n.lower().endswith(".npz")]
                ).items()
            ),
            wrapper_levels=levels_of_wrappers(folders, split_levels) if kind != "text" else (),
        )

    def is_augmented(self, parts: tuple[str, ...]) -> bool:
        if parts[-1:] != (AUGMENTED,) or not self.depth:
            return False
        return len(parts) == self.depth + 1 or parts in self.nested

    def of_sample(self, parts: tuple[str, ...], name: str) -> Context:
        """Return the fields of a file that holds one sample."""
        return self._matched(parts, name) if self.pattern else _native_fields(self, parts)

    def of_table(self, parts: tuple[str, ...], name: str) -> Context:
        """Return the fields of a file that holds many samples."""
        if self.pattern:
            return self._matched(parts, name, is_table=True)
        if self.alone:
            return Context(given_split=self.split)
        implied, ambiguities = {}, {}
        folders = [part for part in parts if part.lower() in SPLITS]
        named = {SPLITS[word.lower()] for word in folders or SPLIT_WORD.findall(name.lower())}
        if own := dict(self.own_splits).get((*parts, name)):
            implied["split"] = own.split
        elif len(named) == 1:
            implied["split"] = named.pop()
        elif self.split_words and not self.split:
            ambiguities["split"] = UNNAMED_SPLIT
        for part in parts:  # Partitioned Parquet: label=positive/
            key, _, value = part.partition("=")
            if value and folded(key) in PATH_FIELDS:
                implied[PATH_FIELDS[folded(key)]] = unquote(value)
        levels = [p for p in parts[self.common :] if p.lower() not in SPLITS and "=" not in p]
        stem = re.sub(SPLIT_WORD.pattern, "", name.partition(".")[0], flags=re.IGNORECASE).strip(
            "-_ "
        )
        stem = own.rest if own else stem
        if not own and (named_set := dict(self.named_sets).get((*parts, name))):
            levels.append(named_set)
        elif LANGUAGE_CODE.fullmatch(stem) or (re.fullmatch("[a-z]{3}", stem) and stem != UNSPLIT):
            levels.append(stem)
        levels = levels or list(filter(is_known_language, parts[: self.common]))[-1:]
        is_shard = self.shards and levels and len(levels[-1]) == 2
        if len(levels) in (1, 2) and LANGUAGE_CODE.fullmatch(levels[-1]) and not is_shard:
            implied.update(zip(("language", "teacher"), reversed(levels), strict=False))
        elif levels:
            ambiguities["language"] = ask_what_it_names(levels, parts, name)
        ambiguities = {field: why for field, why in ambiguities.items() if field not in implied}
        return Context((), tuple(implied.items()), tuple(ambiguities.items()), self.split)

    def _matched(self, parts: tuple[str, ...], name: str, is_table: bool = False) -> Context:
        augmented = self.is_augmented(parts)
        path = "/".join((*parts[: -1 if augmented else None], name))
        expression, names = compiled(self.pattern)
        if not (found := expression.search(path)):
            raise DataError(f"its path does not match layout={self.pattern!r}")
        fields = dict(zip(names, map(_name_in, found.groups()), strict=True))
        # Splits that the pattern passes over must not be merged.
        rest = passed_over(found, names)
        split = None if self.alone else self._split_passed_over(rest.split("/"), is_table)
        if is_table and (own := dict(self.own_splits).get((*parts, name))):
            split = own.split
        fixed: list[tuple[str, object]] = [
            (name, value) for name, value in fields.items() if name in (*PATH_FIELDS, *self.keep)
        ]
        fixed += [("augmented", True)] if augmented else []
        implied = (("split", split),) if split else ()
        return Context(tuple(fixed), implied, given_split=self.split, layout=self.pattern or "")

    def _split_passed_over(self, parts: list[str], is_table: bool) -> str | None:
        """Return the split that is named in what a pattern leaves of a path."""
        *folders, name = parts
        if exact := [stem for p in parts if (stem := p.partition(".")[0].lower()) in SPLITS]:
            return exact[0]
        if self.split:  # Only a plain name can contradict the user.
            return None
        if is_table:
            names = [name, *folders[self.common :]]
        else:  # The name of a sample, or of its class, may hold such a word by chance.
            names = folders[self.common : -1] or folders[self.common :] * self.split_folders
        return next(filter(None, map(split_of, names)), None)


@lru_cache(maxsize=256)
def _native_fields(layout: Layout, parts: tuple[str, ...]) -> Context:
    augmented = layout.is_augmented(parts)
    levels = parts[:-1] if augmented else parts
    # Classes of images and sound may lie at any depth, so long as none is inside another.
    is_class = layout.kind != "text" and levels not in layout.nested
    is_class = is_class and len(levels) > max(layout.split_levels, default=-1) + 1
    if len(levels) != layout.depth and not is_class:
        raise DataError(
            f"it lies {counted(len(levels), 'folder')} deep and most samples lie {layout.depth} "
            "deep; move it into a class folder or out of the corpus"
        )
    fields: dict[str, Any] = {"augmented": True} if augmented else {}
    if layout.kind != "text":
        fields |= _nested_class(levels, layout)
        return _of_folders(fields, layout)
    # With two levels the first can only be a split, but one level could be a class named "train".
    is_split = 0 in layout.split_levels or (len(levels) == 2 and levels[0].lower() in SPLITS)
    if len(levels) == 4 or (levels and is_split):
        named = split_in(levels[0]) if 0 in layout.split_levels else None
        fields["split"], levels = named or _name_in(levels[0]), levels[1:]
    meanings = {0: (), 1: ("label",), 3: ("teacher", "language", "label")}.get(len(levels))
    if meanings is None:
        raise DataError(
            f"its folders are neither {NATIVE} nor [split/]class/; "
            'name them, as in layout="{language}/{label}/*"'
        )
    fields.update(zip(meanings, map(_name_in, levels), strict=True))
    return _of_folders(fields, layout)


def _of_folders(fields: dict[str, Any], layout: Layout) -> Context:
    pattern = "".join(f"{{{name}}}/" for name in fields if name != "augmented" and fields[name])
    return Context(tuple(fields.items()), given_split=layout.split, layout=f"{pattern}*")


def _nested_class(levels: tuple[str, ...], layout: Layout) -> dict[str, str | None]:
    """Return the split, and the class, which may take several levels as in Greek/character01."""
    split, in_media_folder = None, len(levels) > 1 and layout.media_folders
    if layout.split_levels:
        at = layout.split_levels[-1]
        split, levels = (
            split_of(levels[layout.split_levels[0]]),
            levels[at + 1 :] or levels[layout.common : at],
        )
    elif unclear := [level for level in levels[:-1] if split_in(level)]:
        raise DataError(
            f"its folder {unclear[0]!r} is named like a split, and others beside it are not; say "
            'what they are, as in layout="{split}/{label}/*"'
        )
    levels = levels[len(layout.wrapper_levels) : -1 if in_media_folder else None]
    return {"split": split, "label": "/".join(_name_in(level) or "" for level in levels)}
