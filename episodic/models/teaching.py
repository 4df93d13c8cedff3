"""Run a sequence classifier over a corpus, and write a new corpus with its logits."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from episodic._util.atomic.disk_errors import explaining_disk_errors, naming_in_errors
from episodic._util.atomic.locks import locking
from episodic._util.atomic.staging import hidden_stem
from episodic._util.atomic.writing import working_folder
from episodic.columns import Array
from episodic.corpus.corpus import Corpus, checked_corpus
from episodic.corpus.exporting import (
    Record,
    checked_folder_name,
    is_json_lines,
    new_path,
    records_of,
    write_records,
)
from episodic.corpus.selecting import field_of
from episodic.errors import EpisodicError, listed
from episodic.models.digests import weights_digest
from episodic.models.inference import (
    LengthBatches,
    evaluating,
    is_model_name,
    open_model,
    open_model_tokenizer,
    token_batches,
)
from episodic.models.vocabulary import check_vocabulary
from episodic.rng import digest
from episodic.schema.names import as_integer, name_of, task_name
from episodic.tensors.transfer import Device

_NUMBER = re.compile(r"(?:^-)?[0-9]+")


def teach(
    corpus: Corpus,
    model: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    teacher: str | None = None,
    classes: Sequence[str] | None = None,
    device: Device = None,
    batch_tokens: int | None = None,
    progress: bool | None = None,
) -> None:
    """Write `corpus` to `out` with a classifier's logits. Called again after a kill, it resumes.

    A sample without a label gets the teacher's best guess. If two tasks differ only by their
    teacher, the former teachers become part of the `task` field, so that they stay apart.

    Args:
        corpus: The samples, tokenised by the model's tokenizer.
        model: The name or folder of a Hugging Face sequence classifier.
        out: A new `.jsonl` file, or a new or empty folder for the native tree.
        teacher: The teacher's name in the new corpus. The default is the model's.
        classes: The corpus's name for each of the model's classes, if they cannot be matched.
        device: Where the model runs. The default is CUDA if there is any.
        batch_tokens: The most tokens in a batch.
        progress: Whether to show a progress bar. The default is to show one on a terminal.
    """
    if not is_model_name(model):
        raise EpisodicError(
            "Pass the model's name or folder. To use an object, call its save_pretrained first."
        )
    target, store = new_path(out), checked_corpus(corpus, "teach", "text").view.store
    classifier, missing = open_model("AutoModelForSequenceClassification", model, device)
    _check_head(classifier.config, os.fspath(model), is_trained=not missing)
    check_vocabulary(store, classifier, open_model_tokenizer(classifier))
    text_config = classifier.config.get_text_config()
    if getattr(text_config, "pad_token_id", None) is None:
        # A decoder refuses batches unless it has a pad id. No token has -1, so it classifies
        # from the last token.
        text_config.pad_token_id = -1
    labels = field_of(corpus.view, "label", corpus.sample_ids()).names
    names = _class_names(labels, store.class_names, classifier.config.id2label, classes)
    teacher = teacher or Path(model).resolve().name
    if not is_json_lines(target):  # Refuse now what would be refused after all the work.
        checked_folder_name("teacher", teacher)
        for label in labels or names:
            checked_folder_name("label", label)
    # A decoder finds a row's end by its own pad id and not by the mask, so no padding is safe.
    batches = token_batches(
        store, corpus.sample_ids(), classifier.device, batch_tokens, unpadded=True
    )

    job = digest(store.checksum, batches.rows, weights_digest(classifier), text_config.pad_token_id)
    folder, stem = working_folder(target), hidden_stem(target)
    saved, lock = folder / f"{stem}{job}.logits", folder / f"{stem}lock"
    with explaining_disk_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with locking(lock):
            new_path(out)  # Another process may have finished it while this one waited.
            _save_logits(classifier, batches, saved, progress)
            with saved.open("rb", buffering=0) as logits:
                records = _records_with_logits(
                    corpus, logits, batches.rows.argsort(), names, teacher
                )
                write_records(records, target, len(corpus))
        _remove_working_files(folder, stem)


def _check_head(config: Any, name: str, *, is_trained: bool) -> None:
    """Refuse a model whose outputs are not the logits of a softmax over classes."""
    if not is_trained or config.num_labels < 2:
        raise EpisodicError(
            f"{name!r} has no trained head for two classes or more, so it has nothing "
            "to teach. Choose a model fine-tuned for sequence classification."
        )
    problem = getattr(config, "problem_type", None)
    if problem not in (None, "single_label_classification"):
        raise EpisodicError(
            f"The head of {name!r} was trained for {problem.replace('_', ' ')}, so a softmax of "
            "its outputs means nothing. Choose a model that gives each text one class. If this "
            'one does, set "problem_type" in its config.json to "single_label_classification".'
        )


def _class_names(
    labels: list[str],
    stored_labels: list[str],
    id2label: dict[int, str],
    given: Sequence[str] | None,
) -> list[str]:
    """Return the model's classes in column order, spelt as in `labels`.

    `stored_labels` also has those of the samples that a selection left out.
    """
    model_classes = [id2label[column] for column in range(len(id2label))]
    if given and _is_reordering(given, model_classes):
        raise EpisodicError(
            f"The model names the same classes in the order {listed(model_classes)}, so classes= "
            "would swap their logits. Leave it out."
        )
    candidates: list[Sequence[object]] = [given or model_classes]
    if not given and _labels_are_columns(stored_labels, model_classes):
        candidates.append(range(len(model_classes)))
    spellings = {label.casefold(): label for label in labels}
    for candidate in candidates:
        names = [name_of(name) or "" for name in candidate]
        names = [spellings.get(name.casefold(), name) for name in names]
        is_one_per_column = all(names) and len(set(names)) == len(names) == len(model_classes)
        if is_one_per_column and set(labels) <= set(names):
            return names
    raise EpisodicError(
        f"The corpus has the labels {listed(labels) or '(none)'}, and the model's classes are "
        f"{listed(model_classes)}. Give the corpus's name for each of those, in order, with "
        "classes= (--classes A,B), or drop the labels with columns={'label': None}."
    )


def _is_reordering(first: Sequence[str], second: Sequence[str]) -> bool:
    first = [str(name).casefold() for name in first]
    second = [str(name).casefold() for name in second]
    return first != second and sorted(first) == sorted(second)


def _labels_are_columns(labels: Sequence[str], classes: Sequence[str]) -> bool:
    """Return whether a label that is a number can only mean the model's column of that number.

    >>> stars = ["1 star", "2 stars", "3 stars"]
    >>> _labels_are_columns(["0", "1", "2"], stars), _labels_are_columns(["1", "2"], stars)
    (True, False)
    """
    found = [_NUMBER.findall(str(name)) for name in classes]
    if all(len(numbers) == 1 for numbers in found):
        numbers = [int(number) for [number] in found]
        if numbers == list(range(len(classes))):  # As in LABEL_0, LABEL_1.
            return True
        if numbers != sorted(numbers):
            return False
    # Labels that stop short at either end may count from 1, or belong to a smaller set of classes.
    return {0, len(classes) - 1} <= set(map(as_integer, labels))


def _save_logits(model: Any, batches: LengthBatches, path: Path, progress: bool | None) -> None:
    """Write the logits of `batches.rows`, resuming after those that `path` already holds."""
    row_bytes = 4 * model.config.num_labels
    path.touch()
    size = path.stat().st_size
    done = max(bound for bound in batches.bounds if row_bytes * bound <= size)
    with evaluating(model):
        outputs = batches.run(lambda inputs: model(**inputs).logits, "Teaching", progress, done)
        for rows, logits in outputs:
            # Each row has its place, so two runs without a lock between them write the same file.
            with naming_in_errors(path), path.open("r+b") as file:
                file.seek(row_bytes * done)
                file.write(logits.tobytes())
            done += len(rows)


def _records_with_logits(
    corpus: Corpus, logits: BinaryIO, places: Array, names: list[str], teacher: str
) -> Iterator[Record]:
    row_bytes, would_merge = 4 * len(names), _only_teachers_differ(corpus)
    for record, place in zip(records_of(corpus), places.tolist(), strict=True):
        logits.seek(row_bytes * place)
        vector = np.frombuffer(logits.read(row_bytes), np.float32)
        if would_merge:  # In every task, so that a task's languages stay translations.
            record["task"] = task_name(record["task"], record["teacher"], None) or None
        yield {
            **record,
            "label": record["label"] or names[vector.argmax()],
            "teacher": teacher,
            "teacher_encoding": dict(zip(names, vector, strict=True)),
        }


def _only_teachers_differ(corpus: Corpus) -> bool:
    """Return whether two of the corpus's tasks would become one under a single teacher."""
    tasks = [corpus.view.store.tasks[number] for number in corpus.view.task_numbers()]
    return len({(task.task_field, task.language) for task in tasks}) < len(tasks)


def _remove_working_files(folder: Path, stem: str) -> None:
    """Delete the lock and the logits of a finished output, including those of abandoned runs."""
    working = re.compile(re.escape(stem) + r"([0-9a-f]{32}\.logits|lock)")
    for name in filter(working.fullmatch, os.listdir(folder)):
        with suppress(OSError):  # A process that waited for this one may have it open.
            (folder / name).unlink()
