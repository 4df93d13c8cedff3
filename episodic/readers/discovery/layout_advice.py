"""Work out the `layout=` that a message should advise, from the paths that it is about."""

import re
from collections.abc import Sequence

from episodic.readers.discovery.path_names import MEDIA_FOLDER
from episodic.readers.discovery.walk import Folder
from episodic.schema.names import SPLITS

_PIECE = re.compile(r"(?i)(fold|part|shard|batch|chunk)[-_ ]?\d+")


def pattern_naming(field: str, value: str, parts: tuple[str, ...], name: str) -> str:
    """Return the `layout=` in which `field` stands where `value` does in a path.

    >>> pattern_naming("label", "pos", ("pos", "dev"), "a.csv")
    '{label}/*/*'
    >>> pattern_naming("label", "pos", (), "dev_pos.csv")
    '*_{label}.*'
    """
    found = re.search(rf"(^|[-_ ]){re.escape(value)}([-_ .])", name)
    if found and value not in parts:
        return f"{found[1] and '*'}{found[1]}{{{field}}}{found[2]}*"
    below = parts[::-1].index(value) if value in parts else 0
    return f"{{{field}}}/" + "*/" * below + "*"


def ask_what_it_names(levels: Sequence[str], parts: tuple[str, ...], name: str) -> str:
    """Return the message for parts of a table's path that could mean several things."""
    language, label, task = (
        pattern_naming(field, levels[-1], parts, name) for field in ("language", "label", "task")
    )
    return (
        f"{'/'.join(levels)!r} in its path could be a language, a class, a task or nothing, as a "
        f'shard\'s name is; say which, as in layout="{language}", layout="{label}", '
        f'layout="{task}" or layout="*"'
    )


def class_levels(parts: tuple[str, ...], split_levels: Sequence[int] | None = None) -> list[str]:
    """Return the folders of a path that can name a class, given the splits' depths if known."""
    if split_levels is None:
        split_levels = [at for at, part in enumerate(parts) if part.lower() in SPLITS]
    levels = [part for at, part in enumerate(parts) if at not in split_levels]
    return levels[:-1] if levels and MEDIA_FOLDER.fullmatch(levels[-1]) else levels


def class_layout(folders: Sequence[Folder]) -> str | None:
    """Return a `layout=` that takes the classes from folders, if one keeps them all apart."""
    classes = {tuple(class_levels(folder.parts)) for folder in folders}
    if len(classes) < 2 or () in classes or len({own[-1] for own in classes}) < len(classes):
        return None
    if all(_PIECE.fullmatch(own[-1]) for own in classes):
        return None
    below = {f.parts[::-1].index(class_levels(f.parts)[-1]) for f in folders}
    return "{label}/" + "*/" * min(below) + "*" if len(below) == 1 else None
