"""`load`: from the user's data to a corpus, through the cache."""

import codecs
import os
import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from episodic.corpus.corpus import Corpus
from episodic.encoders.choosing import USUAL_LENGTH, Choice
from episodic.encoders.contract import Encoder, Unfitted
from episodic.errors import EpisodicError, counted, one_of, printable, whole_number
from episodic.readers.contract import ReadOptions
from episodic.readers.discovery.archives import close_archives
from episodic.readers.discovery.file_list import FileList
from episodic.readers.discovery.roots import Data, Root, list_roots
from episodic.rng import digest
from episodic.schema.fields import Chosen, check_mapping
from episodic.schema.names import UNSPLIT, name_of
from episodic.store.build import BuildOptions, StoreSettings, build
from episodic.store.cache import cache_folder, open_or_build
from episodic.store.format import Store, is_store
from episodic.store.mapped import FORMAT_VERSION
from episodic.store.tasks import TeacherOptions

# Raise it whenever the same files would be read differently, so that no cached store is reused.
READING_VERSION = 2


def load(
    data: Data,
    tokenizer: Any = None,
    *,
    max_length: int | None = USUAL_LENGTH,
    columns: Chosen | None = None,
    layout: str | None = None,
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
        layout: Fields to read from paths, as in `"{language}/{label}/*.json"`.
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
    check_mapping(columns or {})
    choice = Choice(tokenizer, encoder, max_length)
    if workers is not None:
        workers = whole_number("workers", workers, least=1)
    if isinstance(data, str | os.PathLike) and is_store(Path(data)):
        raise EpisodicError(f"{os.fspath(data)!r} is a built store. Open it with open_store.")
    reading = ReadOptions(
        columns=dict(columns or {}),
        layout=layout,
        encoding=_codec(encoding),
        augmented=augmented,
        sheet=sheet,
    )
    teacher = TeacherOptions(classes=_class_lists(teacher_classes or {}), values=teacher_values)
    cache = cache_folder(cache_dir)

    with TemporaryDirectory(prefix="episodic-") as scratch, ExitStack() as leaving:
        leaving.callback(close_archives)
        roots = list_roots(data, reading, choice.reads, Path(scratch))
        _refuse_cache_within(roots, cache)
        kind = roots[0].layout.kind
        settings = StoreSettings(
            reading=reading, teacher=teacher, encoder=choice.encoder_for(kind), on_error=on_error
        )
        origins = [(printable(root.origin), root.layout.split, root.variant) for root in roots]
        shelf = cache / digest(FORMAT_VERSION, READING_VERSION, origins, settings.settings())

        def build_into(folder: Path, former: Store | None) -> None:
            files = FileList(roots, reading.encoding)
            metadata: dict[str, object] = {
                "kind": kind,
                "origins": [None if r.in_memory else printable(r.origin) for r in roots],
                "training": {UNSPLIT: False} if all(r.is_held_out for r in roots) else {},
            }
            build(
                folder, files, settings, former, metadata, BuildOptions(executor, workers, progress)
            )

        path = shelf / digest([root.digest() for root in roots])
        corpus = Corpus(open_or_build(Store, path, build_into, rebuild=rebuild))

    if warning := corpus.notes.get("warning"):
        warnings.warn(warning, stacklevel=2)
    if on_error == "skip" and corpus.rejected:
        warnings.warn(
            f"Left out {counted(len(corpus.rejected), 'bad sample')}; see corpus.rejected. "
            f"The first is {printable(str(corpus.rejected[0]))}.",
            stacklevel=2,
        )
    return corpus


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
        if not root.in_memory and cache.is_relative_to(Path(root.origin).resolve()):
            raise EpisodicError(
                f"The cache {str(cache)!r} lies inside the data folder {root.origin!r}, which is "
                "never written to. Pass a cache_dir outside it."
            )
