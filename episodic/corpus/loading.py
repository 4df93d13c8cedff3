"""`load`: from the user's data to a corpus, through the cache."""

import codecs
import os
import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any, Literal

from episodic.corpus.corpus import Corpus
from episodic.corpus.rereading import Rereader
from episodic.encoders.choosing import USUAL_LENGTH, Choice
from episodic.encoders.contract import Encoder, Unfitted
from episodic.errors import EpisodicError, counted, listed, one_of, printable, whole_number
from episodic.readers.contract import ReadOptions
from episodic.readers.discovery.archives import close_archives
from episodic.readers.discovery.file_list import FileList
from episodic.readers.discovery.path_names import split_of
from episodic.readers.discovery.roots import Data, Root, list_roots
from episodic.readers.formats import TABLE_ENDINGS, kind_of, may_hold_many
from episodic.rng import digest
from episodic.schema.fields import EXPORTED_FOLDER
from episodic.schema.matching import Chosen, Schema
from episodic.schema.names import UNSPLIT, name_of
from episodic.schema.reading import MOST_NAMED_FILES
from episodic.schema.records import Rejected
from episodic.store.build import BuildOptions, StoreSettings, build
from episodic.store.cache import cache_folder, open_or_build
from episodic.store.format import Store, is_store
from episodic.store.mapped import FORMAT_VERSION
from episodic.store.tasks import TeacherOptions

# Raise it whenever the same files would be read differently, so that no cached store is reused.
READING_VERSION = 6


def load(
    data: Data,
    tokenizer: Any = None,
    *,
    max_length: int | None = USUAL_LENGTH,
    columns: Chosen | None = None,
    keep: str | Sequence[str] = (),
    unlabelled: str | int | Sequence[str | int] | None = None,
    layout: str | None = None,
    files: str | os.PathLike[str] | None = None,
    encoder: Encoder | Unfitted | None = None,
    cache_dir: str | os.PathLike[str] | None = None,
    on_error: Literal["raise", "skip"] = "raise",
    teacher_classes: Mapping[str, Sequence[str]] | None = None,
    teacher_values: Literal["logits", "probabilities"] | None = None,
    augmented: bool = False,
    encoding: str = "utf-8",
    sheet: str | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    rebuild: bool = False,
    progress: bool | None = None,
) -> Corpus:
    """Return the corpus of `data`, reusing its store if files and settings are unchanged.

    Args:
        data: A path or several, an iterable of dicts, a data frame, a `datasets` object, or a
            mapping from splits to any of these.
        tokenizer: A Hugging Face tokenizer, or its name or folder. It is never changed.
        max_length: The most tokens a sample keeps, special ones included. None keeps all.
        columns: Our field names to the file's, as in `{"text": "sentence"}`.
        keep: Further columns, or parts of `layout`, to store for `select` and `corpus.values`.
        unlabelled: Labels that stand for no label, such as `["-"]`. `[]` says that none do.
        layout: Fields to read from paths, as in `"{language}/{label}/*.json"`.
        files: The folder of the files that a manifest lists, where that is unclear.
        encoder: Turns records into columns, in place of `tokenizer`.
        cache_dir: Where stores are kept. The default is `$EPISODIC_CACHE`, else the user's cache.
        on_error: `"skip"` leaves bad samples out and lists them in `corpus.rejected`.
        teacher_classes: For each teacher, the class of each column of its vectors.
        teacher_values: What vectors in [0, 1] that do not sum to 1 are.
        augmented: Whether to include the copies in `aug/` folders.
        encoding: The encoding of text files.
        sheet: The sheet to read from a workbook.
        workers: How many threads read files, or how many workers `executor` has.
        executor: Where chunks are read and encoded, such as a Dask cluster. It is not shut down.
        rebuild: Whether to build the store again even if nothing changed.
        progress: Whether to show a progress bar. The default is to show one on a terminal.
    """
    one_of("on_error", on_error, ("raise", "skip"))
    one_of("teacher_values", teacher_values, (None, "logits", "probabilities"))
    kept = list(dict.fromkeys([keep] if isinstance(keep, str) else keep))
    schema = Schema(
        columns=columns or {}, keep=kept, unlabelled=_marks(unlabelled), augmented=augmented
    )
    choice = Choice(tokenizer, encoder, max_length)
    if workers is not None:
        workers = whole_number("workers", workers, least=1)
    if isinstance(data, str | os.PathLike) and is_store(Path(data)):
        raise EpisodicError(f"{os.fspath(data)!r} is a built store. Open it with open_store.")
    reading = ReadOptions(
        schema=schema,
        layout=layout,
        files=None if files is None else str(Path(files).expanduser()),
        encoding=_codec(encoding),
        sheet=sheet,
    )
    teacher = TeacherOptions(classes=_class_lists(teacher_classes or {}), values=teacher_values)
    cache = cache_folder(cache_dir)

    try:
        roots = list_roots(data, reading, choice.reads)
        _refuse_cache_within(roots, cache)
        _refuse_layout_of_export(roots, layout)
        kind = roots[0].layout.kind
        settings = StoreSettings(
            reading=reading.for_kind(kind),
            teacher=teacher,
            encoder=choice.encoder_for(kind),
            on_error=on_error,
        )
        settings.reading.schema.check_kind()
        options = BuildOptions(executor, workers, progress)
        corpus = Corpus(_cached_store(roots, settings, cache, options, rebuild))
        if corpus.reading.unused_columns:  # For `check`.
            corpus.view.store.reread = Rereader.of(data, settings.reading, roots)
    finally:
        close_archives()

    if warning := corpus.notes.get("warning"):
        warnings.warn(warning, stacklevel=2)
    if on_error == "skip" and corpus.rejected:
        warnings.warn(_left_out(corpus.rejected), stacklevel=2)
    return corpus


def _left_out(rejected: Sequence[Rejected]) -> str:
    """Return the warning about what was skipped, in which a table is not counted as one sample."""
    files = [item for item in rejected if item.line is None and _holds_many(item.file)]
    amounts = []
    if files:
        names = listed([printable(item.file) for item in files])
        amounts.append(f"all or the rest of {counted(len(files), 'file')} of samples ({names})")
    if len(rejected) > len(files):
        amounts.append(counted(len(rejected) - len(files), "bad sample"))
    return (
        f"Left out {' and '.join(amounts)}; see corpus.rejected. "
        f"The first is {printable(str((files or rejected)[0]))}."
    )


def _holds_many(name: str) -> bool:
    is_of_a_split = kind_of(name) == "text" and split_of(Path(name).name) is not None
    return is_of_a_split or may_hold_many(name) or name.lower().endswith(TABLE_ENDINGS)


def _cached_store(
    roots: list[Root], settings: StoreSettings, cache: Path, options: BuildOptions, rebuild: bool
) -> Store:
    def build_into(folder: Path, former: Store | None) -> None:
        unused = [name for root in roots for name in root.unused]
        metadata: dict[str, object] = {
            "kind": roots[0].layout.kind,
            "origins": [None if root.memory else printable(root.origin) for root in roots],
            "training": {UNSPLIT: False} if all(root.is_held_out for root in roots) else {},
            "unused_files": {
                "names": [printable(name) for name in unused[:MOST_NAMED_FILES]],
                "count": len(unused),
            },
        }
        files = FileList(roots, settings.reading.encoding)
        build(folder, files, settings, former, metadata, options)

    origins = [(printable(root.origin), root.layout.split, root.variant) for root in roots]
    entry = cache / digest(FORMAT_VERSION, READING_VERSION, origins, settings.settings())
    path = entry / digest([root.digest() for root in roots])
    return open_or_build(Store, path, build_into, rebuild=rebuild)


def _marks(unlabelled: str | int | Sequence[str | int] | None) -> list[str] | None:
    if unlabelled is None:
        return None
    several = [unlabelled] if isinstance(unlabelled, str | int) else unlabelled
    return sorted({name for name in map(name_of, several) if name})


def _codec(encoding: str) -> str:
    try:
        return codecs.lookup(encoding).name
    except LookupError:
        raise EpisodicError(
            f'There is no encoding {encoding!r}. Try "cp1252" or "utf-16".'
        ) from None


def _class_lists(teacher_classes: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    example = 'as in {"my-teacher": ["negative", "positive"]}'
    if not isinstance(teacher_classes, Mapping):
        raise EpisodicError(f"teacher_classes must map each teacher to its classes, {example}.")
    lists = {}
    for teacher, classes in teacher_classes.items():
        names = [name_of(name) or "" for name in classes]
        if isinstance(classes, str | set | Mapping) or len(set(names) - {""}) < len(names):
            raise EpisodicError(
                f"teacher_classes[{teacher!r}] must list distinct names in order, {example}."
            )
        lists[name_of(teacher) or ""] = names
    return lists


def _refuse_cache_within(roots: list[Root], cache: Path) -> None:
    for root in roots:
        if not root.memory and cache.is_relative_to(Path(root.origin).resolve()):
            raise EpisodicError(
                f"The cache {str(cache)!r} lies inside the data folder {root.origin!r}, which is "
                "never written to. Pass a cache_dir outside it."
            )


def _refuse_layout_of_export(roots: list[Root], layout: str | None) -> None:
    folders = (folder for root in roots for folder in root.folders if folder.parts)
    if layout and any(folder.parts[-1].startswith(EXPORTED_FOLDER) for folder in folders):
        raise EpisodicError(
            "These files were written by export, so their fields are in its manifest and not in "
            "their paths. Load them without layout=."
        )
