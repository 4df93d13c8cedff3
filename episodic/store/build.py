"""Build a store from files, reading and encoding chunks in parallel."""

import os
from collections import Counter, deque
from collections.abc import Generator, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from episodic.encoders.contract import RefitError
from episodic.errors import DataError, bulleted, counted
from episodic.progress import progress_bar
from episodic.readers.chunks import chunks_of
from episodic.readers.files import ReadOptions, SourceChangedError
from episodic.readers.inventory import Inventory
from episodic.readers.records import Records, Rejected
from episodic.rng import Words
from episodic.store.format import Store
from episodic.store.parts import BOOKKEEPING, Part, make_parts
from episodic.store.reuse import stretches
from episodic.store.tasks import TeacherOptions, describe_tasks, misfits
from episodic.store.writer import Writer

# The tokenizer has threads of its own, so more of ours would only queue for the interpreter.
MOST_THREADS = 8
# An executor does not say how many workers it has.
USUAL_CLUSTER = 32
SKIP_REMEDY = 'Mend them, or pass on_error="skip" to leave bad samples out.'


@dataclass(frozen=True, kw_only=True)
class Recipe:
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


class Crew(NamedTuple):
    """The arguments of `load` that say who does the work. They cannot change the result."""

    executor: Executor | None
    workers: int | None
    progress: bool | None


def build(
    folder: Path,
    files: Inventory,
    recipe: Recipe,
    former: Store | None,
    about: dict[str, object],
    crew: Crew,
) -> None:
    """Write the store of `files` into the empty `folder`, copying what it can from `former`."""
    files.wait_for_clock()
    try:
        if hasattr(recipe.encoder, "fit"):
            recipe = replace(recipe, encoder=recipe.encoder.fit(_good_records(files, recipe)))
        while True:
            try:
                return _write(folder, files, recipe, former, about, crew)
            except RefitError as refit:
                recipe = replace(recipe, encoder=refit.args[0])
                for draft in folder.iterdir():
                    draft.unlink()
    except SourceChangedError as error:
        raise DataError(
            f"{str(error)!r} changed while it was being read. Load again once nothing writes to it."
        ) from None


def _good_records(files: Inventory, recipe: Recipe) -> Iterator[Records]:
    """Yield the chunks that have samples, for an encoder to fit."""
    rejected: list[tuple[int, Rejected]] = []
    good = 0
    for chunk in chunks_of(map(files.__getitem__, range(len(files))), recipe.reading):
        for records in chunk.read():
            rejected += records.rejected
            good += len(records)
            if records:
                yield records
    _refuse(rejected, recipe.on_error, good)


def _write(
    folder: Path,
    files: Inventory,
    recipe: Recipe,
    former: Store | None,
    about: dict[str, object],
    crew: Crew,
) -> None:
    if former and former.index["settings"]["encoder"] != recipe.encoder.fingerprint:
        former = None  # It was fitted to other data.
    writer, stamps = Writer(folder, [*BOOKKEEPING, *recipe.encoder.columns]), files.stamps()
    rejected: list[tuple[int, Rejected]] = []
    with ExitStack() as stack:
        threads = min((os.cpu_count() or 1) + 1, MOST_THREADS)
        workers = crew.workers or (USUAL_CLUSTER if crew.executor else threads)
        executor = crew.executor or stack.enter_context(ThreadPoolExecutor(workers))
        bar = stack.enter_context(progress_bar("Indexing", len(files), "files", crew.progress))
        work = _work(files, stamps, recipe, former, executor)
        for finished, parts in stack.enter_context(closing(_in_order(work, 2 * workers))):
            for part in parts:
                rejected += part.rejected
                writer.append(part)
            bar.set_postfix_str(counted(writer.size, "sample"), refresh=False)
            bar.update(finished)

    _refuse(rejected, recipe.on_error, writer.size)
    cells = writer.draft("cell")
    reasons = misfits(writer.cells, np.bincount(cells))
    is_misfit = np.isin(cells, list(reasons))
    places = (
        column[is_misfit].tolist() for column in (cells, *map(writer.draft, ("file", "line")))
    )
    for cell, file, line in zip(*places, strict=True):
        rejected.append((file, Rejected(files[file].shown_as, line or None, reasons[cell])))
    _refuse(rejected, recipe.on_error, writer.size)

    kept = np.flatnonzero(~is_misfit)
    kinds, choices = (writer.draft(name)[kept] for name in ("teacher_kind", "teacher_choice"))
    rejected.sort(key=lambda item: (item[0], item[1].line or 0))
    stamps[[file for file, _ in rejected]] = 0
    writer.finish(
        kept=kept,
        tasks=describe_tasks(writer.cells, cells[kept], kinds, choices, recipe.teacher),
        about={
            **about,
            "settings": recipe.settings(),
            "notes": getattr(recipe.encoder, "notes", {}),
        },
        sources=files.relative_paths(),
        stamps=stamps,
        rejected=(item for _, item in rejected),
    )


def _work(
    files: Inventory, stamps: Words, recipe: Recipe, former: Store | None, executor: Executor
) -> Iterator[tuple[int, Future[list[Part]]]]:
    """Start on each part in turn, and say how many files it finishes."""
    for numbers, copies in stretches(stamps, former):
        if copies is None:
            for chunk in chunks_of(map(files.__getitem__, numbers), recipe.reading):
                yield (
                    chunk.files,
                    executor.submit(make_parts, chunk.read, recipe.encoder, recipe.on_error),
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


def _refuse(rejected: list[tuple[int, Rejected]], on_error: str, good: int) -> None:
    """Raise if bad samples are not to be skipped, or if nothing else is left."""
    if not rejected and not good:
        raise DataError("The data holds no samples. Check that the files are not empty.")
    if rejected and (on_error == "raise" or not good):
        # One line for each fault of each file, so that one bad table cannot hide the others.
        first: dict[tuple[int, str], Rejected] = {}
        for file, item in rejected:
            first.setdefault((file, item.reason), item)
        repeats = Counter((file, item.reason) for file, item in rejected)
        lines = [
            f"{item} (and {counted(repeats[fault] - 1, 'more sample')})"
            if repeats[fault] > 1
            else item
            for fault, item in first.items()
        ]
        files = counted(len({file for file, _ in rejected}), "file")
        raise DataError(
            f"Found {counted(len(rejected), 'problem')} in {files}:{bulleted(lines)}{SKIP_REMEDY}"
        )
