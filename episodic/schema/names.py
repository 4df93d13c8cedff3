"""How splits, tasks and classes are spelt and ordered, wherever their names come from."""

import re
import unicodedata

from episodic.errors import DataError

UNSPLIT = "all"
SPLITS = {
    "train": "train",
    "training": "train",
    "val": "val",
    "dev": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}
# Splits that keep their own names, each with whether it is for training.
_OTHER_SPLITS = {
    **dict.fromkeys(("base", "trainval", "background"), True),
    **dict.fromkeys(("novel", "evaluation", "eval"), False),
}

SPLIT_WORD = re.compile(f"(?<![a-z])(?:{'|'.join(SPLITS)})(?![a-z])")
MAY_NAME_SPLIT = re.compile("|".join((*SPLITS, *_OTHER_SPLITS)))
_DIGITS = re.compile(r"([0-9]+)")
_INTEGER = re.compile(r"-?[0-9]{1,18}")


def name_of(value: object) -> str | None:
    """Return a label, language or the like as trimmed NFC text, or None if it is blank.

    >>> name_of(" 01 "), name_of(1.0), name_of("")
    ('01', '1', None)
    """
    if value is None:
        return None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, str | int | float):
        raise DataError(f"a name must be one text or number, not a {type(value).__name__}")
    return unicodedata.normalize("NFC", str(value).strip()) or None


def split_name(value: object) -> str:
    """Return the usual spelling of a split."""
    name = name_of(value) or UNSPLIT
    return SPLITS.get(name.lower(), name)


def split_in(name: str) -> str | None:
    """Return the one split that a name mentions, if there is one.

    >>> split_in("seg_Train"), split_in("dev-clean"), split_in("contest"), split_in("train_val")
    ('train', 'val', None, None)
    """
    named = {SPLITS[word] for word in SPLIT_WORD.findall(name.lower())}
    return named.pop() if len(named) == 1 else None


def named_for_training(name: str) -> bool | None:
    """Return whether a name says training (True), evaluation (False) or neither (None).

    >>> [named_for_training(name) for name in ("meta_train", "trainval", "base", "novel", "extra")]
    [True, True, True, False, None]
    """
    usual = {SPLITS[word] for word in SPLIT_WORD.findall(name.lower())}
    if usual:
        return None if {"train", "test"} <= usual else "train" in usual
    words = re.findall("[a-z]+", name.lower())
    purposes = {_OTHER_SPLITS[word] for word in words if word in _OTHER_SPLITS}
    return purposes.pop() if len(purposes) == 1 else None


def is_training_split(split: str) -> bool | None:
    """Return whether a split is for training, or None if its name does not say.

    Only such a split has augmented copies and random transforms.
    """
    return split == UNSPLIT or named_for_training(split)


def is_held_out_path(name: str) -> bool:
    """Return whether a file or folder is named for evaluation data, and for little else.

    >>> [is_held_out_path(n) for n in ("val2017", "intents_test.csv", "test-clean", "test_run_3")]
    [True, True, True, False]
    """
    stem = name.partition(".")[0]
    words = re.findall("[a-z]+", stem.lower())
    if named_for_training(stem) is not False:
        return False
    is_last_word = named_for_training(words[-1]) is False
    return is_last_word or (len(words) == 2 and not stem[-1].isdigit())


def split_order(name: str) -> tuple[int, str]:
    return {"train": 0, "val": 1, "test": 2}.get(name, 3), name


def task_name(task: str | None, teacher: str | None, language: str | None) -> str:
    return "/".join(part for part in (task, teacher, language) if part)


def as_integer(name: str) -> int | None:
    return int(name) if _INTEGER.fullmatch(name) else None


def natural_order(name: str) -> tuple[object, ...]:
    """Return a sort key under which numbers within names count by value.

    >>> sorted(["c10", "c2", "10", "2", "-1"], key=natural_order)
    ['-1', '2', '10', 'c2', 'c10']
    """
    if (number := as_integer(name)) is not None:
        return 0, number, name
    pieces: list[object] = []
    for position, piece in enumerate(_DIGITS.split(name)):
        pieces.append((len(piece.lstrip("0")), piece.lstrip("0")) if position % 2 else piece)
    return 1, pieces, name
