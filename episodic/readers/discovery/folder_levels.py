"""Tell what each level of a tree of folders holds: splits, classes, or only further folders."""

from collections import defaultdict
from collections.abc import Sequence

from episodic.readers.discovery.path_names import MEDIA_FOLDER, are_splits
from episodic.readers.discovery.walk import Folder
from episodic.schema.names import SPLITS

AUGMENTED = "aug"


def levels_of_splits(folders: Sequence[Folder], kind: str, depth: int) -> tuple[int, ...]:
    def holds_splits(level: int) -> bool:
        names = {f.parts[level] for f in folders if len(f.parts) > level}
        # Only above the classes can a name such as seg_train be nothing but a split.
        if (kind != "text" or depth == 2) and level < depth - 1:
            return are_splits(names)
        return all(name.lower() in SPLITS for name in names)

    return tuple(filter(holds_splits, range(depth)))


def levels_of_wrappers(folders: Sequence[Folder], split_levels: tuple[int, ...]) -> tuple[int, ...]:
    """Return the depth of a first folder that all classes share, if it is named for its files.

    Any other name stays: Greek/character01 must not meet the Latin/character01 of another root.
    """
    level = max(split_levels, default=-1) + 1
    below = [f.parts[level:] for f in folders if f.parts[-1:] != (AUGMENTED,)]
    if len({own[:1] for own in below}) != 1 or min(map(len, below)) < 2:
        return ()
    return (level,) if MEDIA_FOLDER.fullmatch(below[0][0]) else ()


def nested_folders(folders: Sequence[Folder]) -> tuple[tuple[str, ...], ...]:
    holders = {folder.parts for folder in folders}
    inner = defaultdict(list)
    for parts in holders:
        for outer in holders.intersection(parts[:end] for end in range(len(parts))):
            inner[outer].append(parts)
    nested = set()
    for outer, within in inner.items():
        # Copies lie in their class's folder, and a stray file above several classes spoils none.
        others = [parts for parts in within if parts != (*outer, AUGMENTED)]
        nested |= set(within) - set(others)
        if others:
            nested |= {outer, *others} if len(others) == 1 else {outer}
    return tuple(sorted(nested))
