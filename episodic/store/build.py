"""Build a store from files, reading and encoding chunks in parallel."""

import os
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import compress, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from episodic._util.progress import progress_bar
from episodic.encoders.contract import RefitError
from episodic.errors import DataError, EpisodicError, counted, listed
from episodic.readers.chunks import chunks_of
from episodic.readers.contract import ReadOptions, SourceChangedError
from episodic.readers.discovery.file_list import FileList
from episodic.rng import Words, key
from episodic.schema.matching import Schema
from episodic.schema.reading import without_speaker
from episodic.schema.records import Cell, Records, Rejected
from episodic.store.copies import NO_ORIGINAL, orphans
from episodic.store.format import Store
from episodic.store.parts import ALWAYS_STORED, OPTIONAL, Part, hashes, kept_column, make_parts
from episodic.store.problems import Problems
from episodic.store.questions import Questions, ask_about_unlabelled_classes, placeholders
from episodic.store.reuse import stretches
from episodic.store.tasks import TeacherOptions, describe_tasks, misfits
from episodic.store.writer import Writer

# The tokenizer has threads of its own, so more of ours would only queue for the interpreter.
MOST_THREADS = 8
# An executor does not say how many workers it has.
USUAL_CLUSTER = 32


@dataclass(frozen=True, kw_only=True)
class StoreSettings:
    """Everything but the files that decides what a store holds."""

    reading: ReadOptions
    teacher: TeacherOptions
    encoder: Any  # An `Encoder`, or before the build an `Unfitted` one.
    on_error: str

    def settings(self) -> dict[str, object]:
        return {
            "reading": self.reading,
            "teacher": self.teacher,
            "encoder": self.encoder.fingerprint,
            "on_error": self.on_error,
        }


class BuildOptions(NamedTuple):
    """The arguments of `load` that say who does the work. They cannot change the result."""

    executor: Executor | None
    workers: int | None
    progress: bool | None


def build(
    folder: Path,
    files: FileList,
    settings: StoreSettings,
    former: Store | None,
    metadata: dict[str, object],
    options: BuildOptions,
) -> None:
    """Write the store of `files` into the empty `folder`, copying what it can from `former`."""
    files.wait_for_clock()
    try:
        if hasattr(settings.encoder, "fit"):
            settings = replace(
                settings, encoder=settings.encoder.fit(_good_records(files, settings))
            )
        while True:
            try:
                return _write(folder, files, settings, former, metadata, options)
            except RefitError as refit:
                settings = replace(settings, encoder=refit.args[0])
                for unfinished in folder.iterdir():
                    unfinished.unlink()
    except SourceChangedError as error:
        raise DataError(
            f"{str(error)!r} changed while it was being read. Load again once nothing writes to it."
        ) from None


def _good_records(files: FileList, settings: StoreSettings) -> Iterator[Records]:
    """Yield the chunks that have samples, for an encoder to fit."""
    problems, good = Problems(settings.on_error), 0
    for chunk in chunks_of(files, settings.reading):
        for records in chunk.read():
            problems.add(records.rejected)
            good += len(records)
            if records:
                yield records
    problems.refuse_if_due(good)


def _write(
    folder: Path,
    files: FileList,
    settings: StoreSettings,
    former: Store | None,
    metadata: dict[str, object],
    options: BuildOptions,
) -> None:
    if former and former.encoder != settings.encoder.fingerprint:
        former = None  # It was fitted to other data.
    keep, stamps = list(settings.reading.schema.keep), files.stamps()
    kept_columns = map(kept_column, range(len(keep)))
    writer = Writer(folder, [*ALWAYS_STORED, *OPTIONAL, *kept_columns, *settings.encoder.columns])
    problems, questions = Problems(settings.on_error), Questions(settings.reading.schema)
    with ExitStack() as stack:
        threads = min((os.cpu_count() or 1) + 1, MOST_THREADS)
        workers = options.workers or (USUAL_CLUSTER if options.executor else threads)
        executor = options.executor or stack.enter_context(ThreadPoolExecutor(workers))
        bar = stack.enter_context(progress_bar("Indexing", len(files), "files", options.progress))
        work = _work(files, stamps, settings, former, executor)
        for finished, parts in stack.enter_context(closing(_in_order(work, 2 * workers))):
            for part in parts:
                problems.add(part.rejected)
                questions.add(part.unused, part.beside_half)
                writer.append(part)
            bar.set_postfix_str(counted(writer.size, "sample"), refresh=False)
            bar.update(finished)

    problems.refuse_if_due(writer.size)
    _refuse_absent_columns(settings.reading.schema, writer)
    questions.finish()
    is_changed = _settle_across_files(writer, settings.reading.schema)
    if is_changed or questions.may_name_splits:
        stamps[:] = 0  # With other files the outcome may differ, so none of this is reused.
    sources = files.relative_paths()
    reasons = _misfits(writer, sources)
    file_of_row, line_of_row = writer.appended("file"), writer.appended("line")
    for row, reason in reasons.items():
        file, line = int(file_of_row[row]), int(line_of_row[row])
        problems.add([(file, Rejected(files[file].shown_as, line or None, reason))])
    kept = np.delete(np.arange(writer.size), list(reasons))
    problems.refuse_if_due(len(kept))

    cells, kinds, choices = (
        writer.appended(name)[kept] for name in ("cell", "teacher_kind", "teacher_choice")
    )
    class_orders = files.class_orders() if kinds.any() else []
    rejected = sorted(problems.skipped, key=lambda item: (item[0], item[1].line or 0))
    stamps[[file for file, _ in rejected]] = 0
    writer.finish(
        kept=kept,
        tasks=describe_tasks(writer.cells, cells, kinds, choices, settings.teacher, class_orders),
        metadata={
            **metadata,
            "settings": settings.settings(),
            "kept": keep,
            "notes": getattr(settings.encoder, "notes", {}),
        },
        sources=sources,
        stamps=stamps,
        rejected=(item for _, item in rejected),
    )


def _refuse_absent_columns(schema: Schema, writer: Writer) -> None:
    """Refuse the names in `keep=`, and of labels, that some files may lack but that all do."""
    keep, label, readings = schema.keep, schema.columns.get("label"), writer.readings.values()
    others = dict.fromkeys(column for own in readings for column in own["unused"])
    if label is not None and not any("label" in own["fields"] for own in readings):
        raise DataError(
            f"The data has no column {str(label)!r} of labels. Its unused columns are "
            f"{listed(others) or 'none'}."
        )
    if absent := [name for name in keep if not any(name in own["fields"] for own in readings)]:
        raise EpisodicError(
            f"keep= names {listed(absent)}, which the data does not have. The columns that can "
            f"be kept are {listed(others) or 'none'}."
        )


def _settle_across_files(writer: Writer, schema: Schema) -> bool:
    """Make the changes that depend on all the samples together. Return whether there were any."""
    ask_about_unlabelled_classes(_cells_in_use(writer), schema)
    label_columns = [own["label"] for own in writer.readings.values() if own.get("label")]
    unlabelled = (
        placeholders(_cells_in_use(writer), schema, label_columns[0]) if label_columns else []
    )
    writer.remove_labels(unlabelled)
    if not _speakers_are_classes(writer):
        return bool(unlabelled)
    writer.discard("group")
    writer.discard("group_name")
    writer.readings = {number: without_speaker(own) for number, own in writer.readings.items()}
    return True


def _cells_in_use(writer: Writer) -> Iterator[Cell]:
    return compress(writer.cells, np.bincount(writer.appended("cell")))


def _speakers_are_classes(writer: Writer) -> bool:
    """Return whether all groups are speakers, found unasked, that only repeat the labels.

    A class has to be on both sides of an episode, so such speakers cannot be groups.
    """
    with_speakers = [number for number, own in writer.readings.items() if own["speaker"]]
    if not with_speakers:
        return False
    labels = hashes([(cell.label or "").encode() for cell in writer.cells])[writer.appended("cell")]
    groups = writer.appended("group")
    repeats_label = np.isin(writer.appended("reading"), with_speakers) & (groups == labels)
    return bool(groups.any() and repeats_label[groups != 0].all())


def _misfits(writer: Writer, sources: list[str]) -> dict[int, str]:
    """Return, by row, what is wrong with the samples that do not fit the others."""
    cells = writer.appended("cell")
    of_cell = misfits(writer.cells, np.bincount(cells, minlength=len(writer.cells)))
    rows = np.flatnonzero(np.isin(cells, list(of_cell))).tolist()
    reasons = {row: of_cell[cells[row]] for row in rows}
    if writer.appended("augmented").any():
        names = "given_id", "group", "augmented", "file", "line"
        places = np.concatenate([key(cell.split, *cell.task_parts) for cell in writer.cells])[cells]
        is_orphan = orphans({name: writer.appended(name) for name in names}, sources, places)
        reasons |= dict.fromkeys(np.flatnonzero(is_orphan).tolist(), NO_ORIGINAL)
    return reasons


def _work(
    files: FileList,
    stamps: Words,
    settings: StoreSettings,
    former: Store | None,
    executor: Executor,
) -> Iterator[tuple[int, Future[list[Part]]]]:
    """Start on each part in turn, and say how many files it finishes."""
    for numbers, copies in stretches(stamps, former):
        if copies is None:
            for chunk in chunks_of(files.between(numbers.start, numbers.stop), settings.reading):
                yield (
                    chunk.files,
                    executor.submit(make_parts, chunk.read, settings.encoder, settings.on_error),
                )
            continue
        for count, part in enumerate(copies):
            copied: Future[list[Part]] = Future()
            copied.set_result([part])
            yield 0 if count else len(numbers), copied


def _in_order(
    work: Iterator[tuple[int, Future[list[Part]]]], ahead: int
) -> Generator[tuple[int, list[Part]], None, None]:
    """Yield the parts in order. Only a few are under way at once, which bounds memory."""
    pending: deque[tuple[int, Future[list[Part]]]] = deque()
    try:
        pending.extend(islice(work, ahead))
        while pending:
            finished, future = pending.popleft()
            yield finished, future.result()
            pending.extend(islice(work, 1))
    finally:
        for _, future in pending:
            future.cancel()
