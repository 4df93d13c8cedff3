"""Write a corpus out again, as JSON Lines or as the native tree."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from episodic._util.atomic import is_vacant, replacing, write_whole
from episodic._util.atomic.disk_errors import naming_in_errors
from episodic.columns import Array
from episodic.corpus.corpus import Corpus, checked_corpus
from episodic.errors import EpisodicError
from episodic.readers.discovery.layout import AUGMENTED, folder_name
from episodic.rng import Ints
from episodic.schema.fields import NATIVE_TEXT
from episodic.schema.names import UNSPLIT
from episodic.store.teacher import FLOOR

Record = dict[str, Any]

# The longest name that common file systems allow.
NAME_BYTES = 255
_LEVELS = ("split", "teacher", "language", "label")
_JSON = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE


def export(corpus: Corpus, path: str | os.PathLike[str]) -> None:
    """Write `corpus` to a new `path`: as JSON Lines if that ends in `.jsonl`, else as a tree.

    A tree may also go into an empty folder. Loading the result gives the same episodes.
    """
    checked_corpus(corpus, "export", "text")
    write_records(records_of(corpus), new_path(path), len(corpus))


def new_path(path: str | os.PathLike[str]) -> Path:
    """Return where to write samples, unless that would replace something."""
    target = Path(path).expanduser().resolve()
    if not is_vacant(target) or (is_json_lines(target) and target.exists()):
        raise EpisodicError(f"{os.fspath(path)!r} exists already. Choose a new path, or delete it.")
    if target.suffix.lower() in (".csv", ".tsv", ".json", ".gz", ".parquet", ".xlsx"):
        raise EpisodicError(f"Cannot write {target.suffix}. Name a .jsonl file, or a folder.")
    return target


def is_json_lines(path: Path) -> bool:
    return path.suffix.lower() == ".jsonl"


def checked_folder_name(field: str, value: str | None) -> str:
    """Return the folder for a field's value in the tree, or refuse one that cannot be made."""
    name = folder_name(value)
    if (size := len(os.fsencode(name))) > NAME_BYTES:
        raise EpisodicError(
            f"The {field} {value!r:.60}... is too long for a folder's name: it takes {size:,} "
            f"bytes, and the limit is {NAME_BYTES}. Write to a .jsonl file instead."
        )
    return name


def records_of(corpus: Corpus) -> Iterator[Record]:
    """Yield each sample under our field names, in file order. Absent fields are None."""
    view, store = corpus.view, corpus.view.store
    for rows in store.in_pieces(view.rows()):
        fields = (
            store.strings("text", rows),
            store.strings("text_pair", rows),
            store.classes_of(rows).tolist(),
            view.split_of_row[rows].tolist(),
            store.tasks_of(rows).tolist(),
            store.strings("group_name", rows),
            store.linking_ids[rows].tolist(),
            store.is_copy(rows).tolist(),
            _vectors(corpus, rows),
        )
        for text, pair, label, split, number, group, given, is_copy, vector in zip(
            *fields, strict=True
        ):
            task, encoding = store.tasks[number], vector if len(vector) else None
            # With names, the file needs no teacher_classes to be understood.
            if encoding is not None and task.columns and None not in task.columns:
                encoding = dict(zip(task.columns, vector, strict=True))
            yield {
                "text": text,
                "text_pair": pair or None,
                "label": store.class_names[label] if label >= 0 else None,
                "split": None if view.splits == [UNSPLIT] else view.splits[split],
                "teacher": task.teacher,
                "language": task.language,
                "group": group or None,
                "id": f"{given:016x}" if given else None,
                "augmented": is_copy or None,
                "teacher_encoding": encoding,
            }


def _vectors(corpus: Corpus, rows: Ints) -> list[Array]:
    """Return the teacher's vectors. One-hot ones among logits become the logits they stand for."""
    vectors, view = corpus.teacher_encodings(rows), corpus.view
    if view.gold_among_logits is not None:
        tasks = view.store.tasks_of(rows)
        is_gold = np.array([view.gold_tasks(split) for split in view.splits])
        is_merged = view.gold_among_logits[rows] & ~is_gold[view.split_of_row[rows], tasks]
        for place in np.flatnonzero(is_merged).tolist():
            vectors[place] = (1 - vectors[place]) * FLOOR
    return vectors


def write_records(records: Iterable[Record], path: Path, count: int) -> None:
    if is_json_lines(path):
        write_whole(path, map(_line, records))
        return
    digits = len(str(count))
    with replacing(path) as root, naming_in_errors(root):
        folders: dict[tuple[str | None, ...], str] = {}
        for number, record in enumerate(records):
            # Always with a split folder, so that a teacher named "test" cannot pass for one.
            record["split"] = record["split"] or UNSPLIT
            values = tuple(map(record.pop, _LEVELS))
            key = (*values, is_copy := record.pop("augmented"))
            if key not in folders:
                levels = map(checked_folder_name, _LEVELS, values)
                folders[key] = os.path.join(root, *levels, *[AUGMENTED] * bool(is_copy))
                os.makedirs(folders[key], exist_ok=True)
            with open(os.path.join(folders[key], f"{number:0{digits}}.json"), "xb") as file:
                file.write(_line(_in_native_words(record)))


def _in_native_words(record: Record) -> Record:
    text, pair = record["text"], record["text_pair"]
    halves = [text, pair] if pair else [text]
    # [SEP] is used only where reading it back gives the very same texts.
    if any("[SEP]" in half or (pair and half != half.strip()) for half in halves):
        return record
    return {NATIVE_TEXT: " [SEP] ".join(halves), **record, "text": None, "text_pair": None}


def _line(record: Record) -> bytes:
    return orjson.dumps({k: v for k, v in record.items() if v is not None}, option=_JSON)
