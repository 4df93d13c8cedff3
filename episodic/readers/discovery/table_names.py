"""What the names of tables say when they are compared with the others in their folder."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from episodic.readers.discovery.patterns import compiled, passed_over
from episodic.readers.discovery.walk import Folder
from episodic.schema.names import MAY_NAME_SPLIT, SPLIT_WORD, SPLITS, named_for_training

_ENDING = re.compile(r"(?i)\.(csv|tsv|xlsx|parquet|arrow|jsonl?|ndjson|npz)(\.gz)?$")
_WORD = re.compile(
    r"(?<![a-zA-Z])[a-z]{2,3}[_-](?:[A-Z]{2}|[A-Z][a-z]{3})(?![a-zA-Z])"  # zh_CN is one word.
    rf"|(?i:(?<![a-z])(?:{'|'.join(SPLITS)})(?![a-z]))|[^-_. ]+"
)
_SHARD = re.compile(r"(?i)(part|shard|chunk|batch|file|data)?\d*|of|(?=.*\d)[0-9a-f]{8,}")
_LANGUAGE = re.compile(r"[a-z]{2}|[a-z]{2,3}[_-]\w+")
# A folder of more JSON files than this holds one sample in each.
_MOST_JSON_TABLES = 1000


class OwnSplit(NamedTuple):
    """The split of a table that the usual three would not keep apart, and the rest of its name."""

    split: str
    rest: str


def tables_among(names: Iterable[str]) -> list[str]:
    own = list(names)
    if len(own) > _MOST_JSON_TABLES and own[0].lower().endswith(".json"):
        return []
    return list(filter(_ENDING.search, own))


def own_splits_below(
    folders: Sequence[Folder], pattern: str | None
) -> Iterator[tuple[tuple[str, ...], OwnSplit]]:
    """Yield the path of each table whose split keeps its own name, with that split."""
    if pattern and "split" in compiled(pattern)[1]:
        return
    for folder in folders:
        if any(part.lower() in SPLITS for part in folder.parts):
            continue
        if not MAY_NAME_SPLIT.search(" ".join(folder.files).lower()):
            continue
        rests = {name: name for name in tables_among(folder.files)}
        for name in rests if pattern else ():
            expression, names = compiled(pattern)
            if found := expression.search("/".join((*folder.parts, name))):
                rests[name] = passed_over(found, names).rpartition("/")[2]
        own = own_splits(list(rests.values()))
        yield from (
            ((*folder.parts, name), own[rest]) for name, rest in rests.items() if rest in own
        )


def own_splits(names: Sequence[str]) -> dict[str, OwnSplit]:
    """Return the tables of one folder whose splits keep their own names.

    A part of a name that `layout=` has taken is given as question marks.

    >>> found = own_splits(["a_test.csv", "a_test_hard-01.csv", "a_eval.csv", "a_train_1.csv"])
    >>> [own.split for own in found.values()]
    ['test_hard', 'eval']
    """
    words = _telling_words(names)
    by_split: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for name, own in words.items():
        if len(named := {SPLITS[w.lower()] for w in own if w.lower() in SPLITS}) == 1:
            by_split[named.pop()][name] = own
    kept: dict[str, list[str]] = {}
    apart: set[tuple[str, ...]] = set()
    for group in by_split.values():
        kept |= (own_kept := _split_and_qualifier(group))
        if len(qualifiers := set(map(_qualifier, own_kept.values()))) > 1:
            apart |= qualifiers - {()}
    found = {name: own for name, own in kept.items() if _qualifier(own) in apart}
    others = {}
    for name in (name for name in words if name not in kept):
        own = [w.lower() for w in words[name] if not (_SHARD.fullmatch(w) or _is_language(w))]
        if len(own) == 1 and own[0].isalpha() and named_for_training(own[0]) is not None:
            others[name] = own
    # Among files of other names, background.csv is as likely a class.
    found |= others if kept or len(others) == len(words) else {}
    return {
        name: OwnSplit("_".join(own), "_".join(filter(_is_language, _without(words[name], own))))
        for name, own in found.items()
    }


def named_sets(names: Sequence[str]) -> dict[str, str]:
    """Return the word that tells each table from the others, if that is no split and no shard.

    >>> named_sets(["path.npz", "blood.npz"]), named_sets(["part-0.npz", "part-1.npz"])
    ({'path.npz': 'path', 'blood.npz': 'blood'}, {})
    """
    found = {
        name: "_".join(word for word in own if not _SHARD.fullmatch(word))
        for name, own in _telling_words(names).items()
        if not SPLIT_WORD.search(name.lower())
    }
    is_numbered = len({re.sub(r"\d", "", own) for own in found.values()}) < 2
    return {} if is_numbered else {name: own for name, own in found.items() if own}


def _telling_words(names: Sequence[str]) -> dict[str, list[str]]:
    """Return the words of each name, without those that all have, such as the data set's name."""
    words = {name: _WORD.findall(_ENDING.sub("", name)) for name in names}
    in_splits = [own for name, own in words.items() if SPLIT_WORD.search(name.lower())]
    compared = in_splits if len(in_splits) > 1 else list(words.values())
    shared = set(compared[0]).intersection(*compared) if compared else set()
    shared = {word for word in shared if named_for_training(word) is None and not word.isdigit()}
    return {
        name: [word for word in own if word not in shared and "?" not in word]
        for name, own in words.items()
    }


def _split_and_qualifier(group: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """Return the words of the files of one split, without shard numbers and languages."""
    numbers = [[word for word in own if word.isdecimal()] for own in group.values()]
    # A seed and a size, as in train_0_4 and train_1_8, name separate draws. Shards count up.
    are_draws = (
        all(len(own) > 1 and all(n == "0" or n[0] != "0" for n in own) for own in numbers)
        and not any("of" in name.lower().replace("_", "-").split("-") for name in group)
        and len({tuple(own[-2:]) for own in numbers}) > 1
        and all(own[-1] not in ("0", "1") for own in numbers)
    )
    kept = {}
    for name, words in group.items():
        own = [word for word in words if not _SHARD.fullmatch(word)]
        own += [word for word in words if word.isdecimal()][-2:] if are_draws else []
        kept[name] = [w for w in own if not (_is_language(w) and w in (own[0], own[-1]))]
    # Three letters may be a language or a class, which `load` asks about. Beside a plain test.csv,
    # test_ood.csv is neither.
    if all(map(_qualifier, group.values())) and all(
        re.fullmatch("([a-z]{3})?", "_".join(_qualifier(own))) for own in kept.values()
    ):
        return {name: [] for name in kept}
    return kept


def _qualifier(words: Sequence[str]) -> tuple[str, ...]:
    return tuple(word.lower() for word in words if word.lower() not in SPLITS)


def _is_language(word: str) -> bool:
    return word != "of" and bool(_LANGUAGE.fullmatch(word))


def _without(words: Sequence[str], others: Sequence[str]) -> list[str]:
    return [word for word in words if word not in others]
