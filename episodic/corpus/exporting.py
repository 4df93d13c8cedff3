"""Write a corpus out again: texts as JSON Lines or the native tree, other samples as files."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from xxhash import xxh3_64_intdigest

from episodic._util.atomic import is_vacant, replacing, write_whole
from episodic._util.atomic.disk_errors import naming_in_errors
from episodic.columns import Array
from episodic.corpus.corpus import Corpus, checked_corpus
from episodic.corpus.media_files import manifest_columns, write_media
from episodic.corpus.selecting import values_of
from episodic.errors import EpisodicError, counted
from episodic.readers.discovery.folder_levels import AUGMENTED
from episodic.readers.discovery.layout import folder_name
from episodic.readers.discovery.roots import Data
from episodic.rng import Ints, words
from episodic.schema.fields import NATIVE_TEXT
from episodic.schema.names import UNSPLIT
from episodic.store.format import Store
from episodic.store.tasks import Task
from episodic.store.teacher import FLOOR

Record = dict[str, Any]

# The longest name that common file systems allow.
NAME_BYTES = 255
MANIFEST = "metadata.jsonl"
_LEVELS = ("split", "teacher", "language", "label")
_JSON = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE


def export(corpus: Corpus, path: str | os.PathLike[str], *, source: Data | None = None) -> None:
    """Write `corpus` to a new `path`. Loading that with the same encoder gives the same episodes.

    Args:
        corpus: The samples, of any kind.
        path: A `.jsonl` file, or a new or empty folder. In a folder, texts become the native tree,
            and other samples become files that `metadata.jsonl` lists. The files that a `.jsonl`
            file lists go into a folder beside it.
        source: The data that `corpus` was loaded from. It is needed only for images and sound
            that the encoder changed, and that were in memory or have moved.
    """
    store, target = checked_corpus(corpus, "export").view.store, new_path(path)
    _refuse_orphans(corpus)
    if store.kind == "text":
        write_records(records_of(corpus), target, len(corpus))
        return
    is_beside = is_json_lines(target)
    top = new_path(target.with_name(f"{target.stem}_files")) if is_beside else target
    columns = manifest_columns(corpus.view, f"{top.name}/" if is_beside else "")
    lines = (
        _line({**own, **record}) for own, record in zip(columns, records_of(corpus), strict=True)
    )
    with replacing(top) as folder, naming_in_errors(folder):
        write_media(corpus.view, folder, source)
        if not is_beside:
            write_whole(folder / MANIFEST, lines)
    if is_beside:
        write_whole(target, lines)


def _refuse_orphans(corpus: Corpus) -> None:
    """Refuse copies whose originals are not in `corpus`, since `load` would."""
    store, rows = corpus.view.store, corpus.sample_ids()
    if not store.has_copies:
        return
    places = store.tasks_of(rows) * len(corpus.splits) + corpus.view.split_of_row[rows]
    keys, is_copy = words(store.linking_ids[rows], places), store.is_copy(rows)
    if count := int((is_copy & (store.groups(rows) == 0) & ~np.isin(keys, keys[~is_copy])).sum()):
        raise EpisodicError(
            f"The corpus lacks the originals of {counted(count, 'augmented sample')}, so an export "
            "could not be loaded. Select the originals too, or keep it with corpus.save."
        )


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
    shared_ids = _ids_shared_with_copies(store)
    for rows in store.in_pieces(view.rows()):
        tasks = [store.tasks[number] for number in store.tasks_of(rows).tolist()]
        splits = values_of(view, "split", rows)
        fields: dict[str, list[Any]] = {
            "text": [text or None for text in store.strings("text", rows)],
            "text_pair": [pair or None for pair in store.strings("text_pair", rows)],
            "label": values_of(view, "label", rows),
            "split": [None] * len(rows) if view.splits == [UNSPLIT] else splits,
            "task": [task.task_field for task in tasks],
            "teacher": [task.teacher for task in tasks],
            "language": [task.language for task in tasks],
            "group": values_of(view, "group", rows),
            "id": [
                shared_ids.get(row, own)
                for row, own in zip(rows.tolist(), store.ids(rows), strict=True)
            ],
            "augmented": [is_copy or None for is_copy in store.is_copy(rows).tolist()],
            "teacher_encoding": list(map(_encoding, tasks, _vectors(corpus, rows))),
        }
        fields |= {name: store.kept_values(name, rows) for name in store.kept}
        for values in zip(*fields.values(), strict=True):
            yield dict(zip(fields, values, strict=True))


def _ids_shared_with_copies(store: Store) -> dict[int, str]:
    """Return, by row, an id for the samples that only their files' names link with each other."""
    if not store.has_copies:
        return {}
    linking = store.linking_ids
    changed = np.flatnonzero(linking != store.given_ids())
    relatives = np.flatnonzero(np.isin(linking, linking[changed]))
    # The copies take the id of their original, if it has one.
    names = {xxh3_64_intdigest(name.encode()): name for name in store.strings("id_name", relatives)}
    both = zip(relatives.tolist(), linking[relatives].tolist(), strict=True)
    return {row: names.get(link, f"{link:016x}") for row, link in both}


def _encoding(task: Task, vector: Array) -> object:
    if not len(vector):
        return None
    # With names, the file needs no teacher_classes to be understood.
    if task.columns and None not in task.columns:
        return dict(zip(task.columns, vector, strict=True))
    return vector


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
                folders[key] = os.path.join(root, *levels, AUGMENTED if is_copy else "")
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
