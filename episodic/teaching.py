"""Run a sequence classifier over a corpus, and write a new corpus with its logits."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from episodic.atomic import explaining_disk_errors
from episodic.columns import Array
from episodic.errors import EpisodicError, listed
from episodic.exporting import Record, new_path, records_of, write_records
from episodic.inference import (
    ByLength,
    Device,
    check_vocabulary,
    chosen_device,
    evaluating,
    open_model,
    weights_digest,
)
from episodic.names import name_of
from episodic.rng import digest
from episodic.store.corpus import Corpus, checked_corpus
from episodic.store.selecting import field_of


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

    A sample without a label gets the teacher's best guess.

    Args:
        corpus: The samples, tokenised by the model's tokenizer.
        model: The name or folder of a Hugging Face sequence classifier.
        out: A new `.jsonl` file, or a new folder for the native tree.
        teacher: The teacher's name in the new corpus. The default is the model's.
        classes: The corpus's name for each of the model's classes, if they cannot be matched.
        device: Where the model runs. The default is CUDA if there is any.
        batch_tokens: The most tokens in a batch.
        progress: Whether to show a progress bar. The default is to show one on a terminal.
    """
    from transformers import AutoModelForSequenceClassification

    if not isinstance(model, str | os.PathLike):
        raise EpisodicError("Pass the model's name or folder. An object has save_pretrained.")
    target, store = new_path(out), checked_corpus(corpus, "teach", "text").view.store
    classifier, missing = open_model(AutoModelForSequenceClassification, model)
    if missing or classifier.config.num_labels < 2:
        raise EpisodicError(
            f"{os.fspath(model)!r} has no trained head for two classes or more, so it has nothing "
            "to teach. Choose a model fine-tuned for sequence classification."
        )
    check_vocabulary(store, classifier)
    if classifier.config.pad_token_id is None:  # Decoders find each row's last token by it.
        classifier.config.pad_token_id = next(
            c.fill for c in store.columns if c.name == "input_ids"
        )
    names = _class_names(corpus, classifier.config.id2label, classes)
    batches = ByLength(store, corpus.sample_ids(), chosen_device(device), batch_tokens)

    job = digest(
        store.index["files"]["input_ids.npy"], corpus.fingerprint, weights_digest(classifier)
    )
    partial, lock = (target.with_name(f".{target.name}.{end}") for end in (f"{job}.logits", "lock"))
    with explaining_disk_errors(target.parent), FileLock(lock):
        new_path(out)  # Another process may have finished it while this one waited.
        logits = _logits(classifier.to(chosen_device(device)), batches, partial, progress)
        teacher = teacher or Path(model).resolve().name
        places = batches.rows.argsort()
        write_records(_taught(corpus, logits, places, names, teacher), target, len(corpus))
        partial.unlink()
    lock.unlink(missing_ok=True)


def _class_names(
    corpus: Corpus, id2label: dict[int, str], given: Sequence[str] | None
) -> list[str]:
    """Return the model's classes in column order, spelt as the corpus spells them."""
    own = [id2label[column] for column in range(len(id2label))]
    labels = field_of(corpus.view, "label", corpus.sample_ids()).names
    spellings = {label.casefold(): label for label in labels}
    mine, theirs = ([str(name).casefold() for name in names] for names in (given or (), own))
    if sorted(mine) == sorted(theirs) != [] and mine != theirs:
        raise EpisodicError(
            f"The model names the same classes in the order {listed(own)}, so classes= would swap "
            "their logits. Leave it out."
        )
    for option in [given] if given else [own, range(len(own))]:
        names = [name_of(name) or "" for name in option]
        names = [spellings.get(name.casefold(), name) for name in names]
        if len({*names} - {""}) == len(names) == len(own) and set(labels) <= set(names):
            return names
    raise EpisodicError(
        f"The corpus has the labels {listed(labels) or '(none)'}, and the model's classes are "
        f"{listed(own)}. Give the corpus's name for each of those, in order, with classes= "
        "(--classes A,B), or drop the labels with columns={'label': None}."
    )


def _logits(model: Any, batches: ByLength, partial: Path, progress: bool | None) -> Array:
    """Return the logits of `batches.rows`, going on from those that `partial` already holds."""
    width, total = model.config.num_labels, len(batches.rows)
    with partial.open("ab") as file, evaluating(model):
        done = max(bound for bound in batches.bounds if 4 * width * bound <= file.tell())
        file.truncate(4 * width * done)
        for _, logits in batches.outputs(
            lambda inputs: model(**inputs).logits, "Teaching", progress, done
        ):
            file.write(logits.tobytes())
            file.flush()
    return np.asarray(np.memmap(partial, np.float32, "r", shape=(total, width)))


def _taught(
    corpus: Corpus, logits: Array, places: Array, names: list[str], teacher: str
) -> Iterator[Record]:
    for record, place in zip(records_of(corpus), places, strict=True):
        own = logits[place]
        yield {
            **record,
            "label": record["label"] or names[own.argmax()],
            "teacher": teacher,
            "teacher_encoding": dict(zip(names, own, strict=True)),
        }
