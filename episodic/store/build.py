"""Build a store from files, reading and encoding chunks in parallel."""

import os
from collections import Counter, deque
from collections.abc import Generator, Iterable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from episodic.encoders.contract import Encoder
from episodic.errors import DataError, bulleted, counted
from episodic.progress import ProgressBar
from episodic.readers.chunks import Chunk, chunks_of
from episodic.readers.files import ReadOptions, SourceChangedError
from episodic.readers.inventory import Inventory
from episodic.readers.records import Rejected
from episodic.store.parts import BOOKKEEPING, Part, make_part
from episodic.store.tasks import TeacherOptions, describe_tasks, misfits
from episodic.store.writer import Writer

# The tokenizer has threads of its own, so more of ours would only queue for the interpreter.
MOST_THREADS = 8


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Everything but the files that decides what a store holds."""

    reading: ReadOptions
    teacher: TeacherOptions
    encoder: Encoder
    on_error: str

    def settings(self) -> dict[str, object]:
        return {
            "reading": self.reading,
            "teacher": self.teacher,
            "encoder": self.encoder.fingerprint,
            "on_error": self.on_error,
        }


def build(
    folder: Path,
    files: Inventory,
    recipe: Recipe,
    *,
    about: dict[str, object],
    workers: int | None,
    progress: bool | None,
) -> None:
    """Write the store of `files` into the empty `folder`."""
    files.wait_for_clock()
    writer = Writer(folder, [*BOOKKEEPING, *recipe.encoder.columns])
    rejected: list[tuple[int, Rejected]] = []
    workers = workers or min((os.cpu_count() or 1) + 1, MOST_THREADS)
    with ExitStack() as stack:
        executor = stack.enter_context(ThreadPoolExecutor(workers))
        hidden = None if progress is None else not progress
        bar = stack.enter_context(
            ProgressBar(total=len(files), desc="Indexing", unit=" files", disable=hidden)
        )
        chunks = chunks_of(map(files.__getitem__, range(len(files))), recipe.reading)
        for chunk, part in stack.enter_context(closing(_parts(chunks, recipe, executor, workers))):
            rejected += part.rejected
            writer.append(part)
            bar.set_postfix_str(counted(writer.size, "sample"), refresh=False)
            bar.update(chunk.files)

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
    stamps = files.stamps()
    stamps[[file for file, _ in rejected]] = 0
    writer.finish(
        kept=kept,
        tasks=describe_tasks(writer.cells, cells[kept], kinds, choices, recipe.teacher),
        about={**about, "settings": recipe.settings()},
        sources=files.relative_paths(),
        stamps=stamps,
        rejected=(item for _, item in rejected),
    )


def _parts(
    chunks: Iterable[Chunk], recipe: Recipe, executor: Executor, workers: int
) -> Generator[tuple[Chunk, Part], None, None]:
    """Yield each chunk's part in order. Only a few are under way, which bounds memory."""
    pending: deque[tuple[Chunk, Future[Part]]] = deque()
    try:
        for chunk in chunks:
            work = executor.submit(make_part, chunk.read, recipe.encoder, recipe.on_error)
            pending.append((chunk, work))
            if len(pending) > 2 * workers:
                yield pending[0][0], pending.popleft()[1].result()
        while pending:
            yield pending[0][0], pending.popleft()[1].result()
    except SourceChangedError as error:
        raise DataError(
            f"{str(error)!r} changed while it was being read. Load again once nothing writes to it."
        ) from None
    finally:
        for _, work in pending:
            work.cancel()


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
            f"{item} (and {counted(repeats[fault] - 1, 'more line')})"
            if repeats[fault] > 1
            else item
            for fault, item in first.items()
        ]
        files = counted(len({file for file, _ in rejected}), "file")
        raise DataError(
            f"Found {counted(len(rejected), 'problem')} in {files}:{bulleted(lines)}"
            'Mend them, or pass on_error="skip" to leave bad samples out.'
        )
