"""What the name of a file or folder can say by itself: a split, a language, or nothing."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from episodic.readers.discovery.table_names import own_splits, tables_among
from episodic.schema.names import SPLIT_WORD, SPLITS, named_for_training, split_in

LANGUAGE_CODE = re.compile(r"[a-z]{2}|[a-z]{2,3}[_-]([A-Z]{2}|[A-Z][a-z]{3})")
# A folder that is named for the kind of its files, and so for no class.
MEDIA_FOLDER = re.compile(
    r"(?i)(jpe?g|png)?(images?|imgs?|photos|pictures|clips|audios?|sounds|wavs?|recordings)"
    r"([_-]?(files|\d+))?"
)

_ISO_639_1 = """
aa ab ae af ak am an ar as av ay az ba be bg bi bm bn bo br bs ca ce ch co cr cs cu cv cy da de dv
dz ee el en eo es et eu fa ff fi fj fo fr fy ga gd gl gn gu gv ha he hi ho hr ht hu hy hz ia id ie
ig ii ik io is it iu ja jv ka kg ki kj kk kl km kn ko kr ks ku kv kw ky la lb lg li ln lo lt lu lv
mg mh mi mk ml mn mr ms mt my na nb nd ne ng nl nn no nr nv ny oc oj om or os pa pi pl ps pt qu rm
rn ro ru rw sa sc sd se sg si sk sl sm sn so sq sr ss st su sv sw ta te tg th ti tk tl tn to tr ts
tt tw ty ug uk ur uz ve vi vo wa wo xh yi yo za zh zu
"""
_FIRST_SHARD = re.compile(r"(?<![a-z0-9])aa(?![a-z0-9])")


def is_known_language(name: str) -> bool:
    """Return whether a name is a language even with no other beside it.

    >>> [is_known_language(name) for name in ("de", "deu_Latn", "qa")]
    [True, True, False]
    """
    return bool(LANGUAGE_CODE.fullmatch(name)) and (len(name) > 2 or name in _ISO_639_1.split())


def has_shards(paths: str) -> bool:
    """Return whether paths count aa, ab and so on, as the `split` command names its pieces."""
    return "aa" in paths and bool(_FIRST_SHARD.search(paths))


def split_of(name: str) -> str | None:
    """Return the split that a file or folder is named for, in the usual words or in others.

    >>> [split_of(name) for name in ("a_dev.csv", "novel.json", "train_val.txt", "graphic_novel")]
    ['val', 'novel', None, None]
    """
    stem = name.partition(".")[0].lower()
    first, _, rest = stem.partition("_")
    word = rest if MEDIA_FOLDER.fullmatch(first) else stem  # As in images_background.
    is_other = word.isalpha() and named_for_training(word) is not None
    return split_in(name) or (SPLITS.get(stem, stem) if is_other else None)


def are_splits(names: set[str]) -> bool:
    """Return whether the folders at one level above the classes are all splits.

    >>> are_splits({"seg_train"}), are_splits({"base", "novel"}), are_splits({"background"})
    (True, True, False)
    """
    purposes = set(map(named_for_training, names))
    return all(map(split_in, names)) or (purposes == {True, False} and all(map(split_of, names)))


def splits_of_paths(paths: Sequence[str | Path]) -> list[str | None]:
    """Return the split that each path names, below the folder that all have in common."""
    parts = [Path(path).parts for path in paths]
    common = len(os.path.commonprefix([own[:-1] for own in parts]))  # noqa: RUF071
    named = [next(filter(split_of, reversed(own[common:])), "") for own in parts]
    splits = [split_of(name) for name in named]
    kept_apart = own_splits(tables_among(own[-1] for own in parts if len(own) == common + 1))
    for at, own in enumerate(parts):
        if len(own) == common + 1 and own[-1] in kept_apart:
            splits[at] = kept_apart[own[-1]].split
    if len(set(splits) - {None}) > 1 or all(splits):
        return splits
    # One such word may be chance, as in book_train beside book_taxi, unless it is all that differs.
    plain = {"", *(Path(path).name.partition(".")[0].lower() for path in paths)}
    rests = (
        SPLIT_WORD.sub("", name.partition(".")[0].lower()).strip("-_ ") for name in named if name
    )
    return splits if plain.intersection(rests) else [None] * len(paths)
