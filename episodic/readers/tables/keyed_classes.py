"""Recognise JSON that is keyed by class: `{"greet": ["Hi!", "Hello"], "leave": ["Bye"]}`."""

import re
from typing import Any

from episodic.schema.fields import FIELDS
from episodic.schema.matching import Schema
from episodic.schema.names import SPLIT_WORD, named_for_training

_LANGUAGE = re.compile(r"[a-z]{2}|[a-z]{2,3}[_-]([A-Z]{2}|[A-Z][a-z]{3})")
_NAME = re.compile(r"[\w./-]+", re.ASCII)


def samples_by_class(
    document: dict[str, Any], schema: Schema, is_alone: bool
) -> dict[str, list[Any]] | None:
    """Return the labelled samples of each split, or of "", or None if the keys are no classes."""
    if any(type(value) is str and key != "version" for key, value in document.items()):
        return None  # It is one sample. This is the usual case, and has to be quick.
    splits = {key: value for key, value in document.items() if _is_split(key)}
    if splits and all(type(value) is dict and value for value in splits.values()):
        if any(type(document[key]) in (dict, list) for key in document.keys() - splits.keys()):
            return None
    elif len(document) > 1 and len(splits) < len(document) / 4:
        splits = {"": document}
    else:
        return None
    if not all(_are_classes(classes, schema, is_alone) for classes in splits.values()):
        return None
    return {
        split: [_labelled(item, label) for label, items in classes.items() for item in items]
        for split, classes in splits.items()
    }


def _is_split(key: str) -> bool:
    return bool(SPLIT_WORD.search(key.lower())) or named_for_training(key) is not None


def _are_classes(classes: dict[str, Any], schema: Schema, is_alone: bool) -> bool:
    if not all(type(items) is list for items in classes.values()):
        return False
    # Among many classes, one may well be named "text" or "language".
    fields = sum(any(schema.recognises(key, field) for field in FIELDS) for key in classes)
    if fields >= len(classes) / 4 or all(map(_LANGUAGE.fullmatch, classes)):
        return False
    items = [item for own in classes.values() for item in own]
    if all(type(item) is str for item in items):
        # In a folder, lists of bare names more likely divide the classes of the other files.
        is_side_file = not is_alone and all(map(_NAME.fullmatch, items))
        return not is_side_file and not _are_columns(list(classes.values()))
    if all(type(item) is list for item in items):  # Words, unless they could be [text, label].
        return any(len(item) != 2 for item in items)
    keys = {key for item in items if type(item) is dict for key in item}
    return bool(keys) and not any(schema.recognises(key, "label") for key in keys)


def _are_columns(lists: list[list[str]]) -> bool:
    """Return whether the lists are alike in length, and one is like labels beside texts."""
    if len(set(map(len, lists))) > 1:
        return False
    repeating = (own for own in lists if len(set(own)) < len(own))
    return any(len(set(own)) <= len(own) / 2 or all(map(_NAME.fullmatch, own)) for own in repeating)


def _labelled(item: Any, label: str) -> dict[str, Any]:
    return {**item, "label": label} if type(item) is dict else {"text": item, "label": label}
