"""Resolve the data given to `load` into roots: paths or collections, each with its files."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, is_dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import xxhash

from episodic._util.atomic import explaining_disk_errors
from episodic.errors import DataError, EpisodicError, listed
from episodic.readers.contract import ReadOptions
from episodic.readers.discovery.archives import is_archive, list_archive, refuse_unread_archives
from episodic.readers.discovery.layout import Layout, compiled
from episodic.readers.discovery.listed_files import Manifest, listed_folders
from episodic.readers.discovery.side_files import listed_entries, refuse_unread_lists
from episodic.readers.discovery.speakers import labels_are_speakers, without_speakers
from episodic.readers.discovery.walk import Folder, list_folders
from episodic.readers.formats import READERS, data_files, kind_of, refuse
from episodic.readers.media.in_memory import peeked, spool_media
from episodic.readers.published.idx import with_idx_labels
from episodic.readers.published.librispeech import described
from episodic.readers.tables.in_memory import as_rows, class_names_of, spool
from episodic.schema.fields import MEDIA_COLUMNS, USUAL_NAMES, folded
from episodic.schema.names import is_held_out_path, split_name

Samples = str | os.PathLike[str] | Iterable[Any] | Manifest
Data = Samples | Mapping[str, Samples]


@dataclass(frozen=True)
class Root:
    """One path, or one collection of samples, with the files that it comes to.

    Attributes:
        origin: What identifies it from one load to the next: its path, or its content's digest.
        in_memory: Whether its file is only a temporary copy of Python objects.
        class_orders: The names of each `ClassLabel` column of samples in memory.
    """

    origin: str
    in_memory: bool
    folders: list[Folder]
    layout: Layout
    variant: str = ""
    class_orders: tuple[Sequence[str], ...] = ()

    @property
    def is_held_out(self) -> bool:
        """Whether its path says that its samples are for evaluation."""
        return not self.in_memory and is_held_out_path(Path(self.origin).name)

    def digest(self) -> str:
        if self.in_memory:
            return f"{self.origin} {self.class_orders!a}"
        digest = xxhash.xxh3_128()
        for folder in self.folders:
            digest.update(os.fsencode("\0".join((*folder.parts, "", *folder.files))))
            digest.update(b"".join(folder.files.values()))
            for name in folder.notes:
                digest.update(folder.notes_stamp(name))
        return digest.hexdigest()


def list_roots(data: Data, options: ReadOptions, kind: str | None, scratch: Path) -> list[Root]:
    """Return the roots of `data`. Samples in memory are written to `scratch`.

    Where a folder holds several kinds of sample, `kind` says which is wanted.
    """
    sample_columns = {*USUAL_NAMES["text"], *MEDIA_COLUMNS}
    if isinstance(data, Mapping) and {folded(str(key)) for key in data} & sample_columns:
        raise EpisodicError(
            f"A mapping goes from splits to their data, and {listed(data)} look like columns. "
            "Pass one dict per sample."
        )
    if options.layout:
        compiled(options.layout)  # A mistake in it is not to be blamed on the files.
    roots: list[Root] = []
    for name, samples in data.items() if isinstance(data, Mapping) else [(None, data)]:
        split = None if name is None else split_name(name)
        are_paths = isinstance(samples, list | tuple) and samples and _is_path(samples[0])
        parts: Any = samples if are_paths else [samples]
        for part in parts:
            if isinstance(part, Manifest):
                roots.append(_listed(part, split, options))
            elif _is_path(part):
                roots += _on_disk(
                    Path(part).expanduser().absolute(), split, options, kind, len(parts) > 1
                )
            else:
                roots.append(_in_memory(part, split, options, kind, scratch / str(len(roots))))
    if not roots:
        raise DataError("The data holds no samples: the mapping has no splits.")
    if len(kinds := sorted({root.layout.kind for root in roots})) > 1:
        raise DataError(f"The data holds {' and '.join(kinds)}. Load each kind on its own.")
    alike = (same for root in roots for same in labels_are_speakers(root.layout, root.folders))
    if next(alike, False) and all(alike):
        return [replace(root, folders=[*map(without_speakers, root.folders)]) for root in roots]
    return roots


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _is_sample(row: object) -> bool:
    is_pair = isinstance(row, list | tuple) and len(row) == 2 and isinstance(row[0], str)
    return is_pair or isinstance(row, Mapping) or is_dataclass(row)


def _in_memory(
    samples: Any, split: str | None, options: ReadOptions, preferred: str | None, copy: Path
) -> Root:
    class_orders = tuple(class_names_of(samples).values())
    if not isinstance(samples := as_rows(samples), Iterable) or isinstance(
        samples, Mapping | bytes
    ):
        raise EpisodicError(
            f"Cannot load a {type(samples).__name__}. Pass a path, an iterable of dicts, "
            "a data frame, or a mapping from splits to either."
        )
    rows = iter(samples)
    first, column = ([*islice(rows, 1)], None) if preferred == "text" else peeked(rows)
    if first and not _is_sample(first[0]):
        raise EpisodicError(
            f"Each sample must be a dict, unlike {first[0]!r:.60}. Pass them as in "
            "[{'text': ..., 'label': ...}], or with 'image' or 'audio' in place of 'text'."
        )
    with explaining_disk_errors(copy.parent, "another temporary folder with $TMPDIR"):
        if column:
            kind = column.kind
            digest, folder = spool_media(chain(first, rows), column, options.columns, copy)
            folders = [folder]
        else:
            kind, digest = "text", spool(chain(first, rows), copy := copy.with_suffix(".jsonl"))
            folders = list_folders(copy)
    layout = Layout.of(folders, kind, None, split, alone=True)
    return Root(digest, True, folders, layout, class_orders=class_orders)


def _listed(manifest: Manifest, split: str | None, options: ReadOptions) -> Root:
    top = manifest.root.parent if manifest.root.is_file() else manifest.root
    if not (folders := listed_folders(top, manifest.entries)):
        raise DataError(f"Found no samples at {str(manifest.root)!r}.")
    kind = kind_of(manifest.entries[0][0].name) or "text"
    layout = Layout.of(folders, kind, options.layout, split, alone=False)
    return Root(str(manifest.root), False, folders, layout, manifest.variant)


def _on_disk(
    path: Path, split: str | None, options: ReadOptions, preferred: str | None, is_one_of_many: bool
) -> Iterator[Root]:
    zipped = is_archive(path)
    everything = list_archive(path) if zipped else list_folders(path)
    if (
        preferred != "text"
        and not zipped
        and (entries := listed_entries(path, everything, options))
    ):
        yield _listed(Manifest(path, entries), split, options)
        return
    kind, folders = data_files(everything, options.layout, preferred)
    if zipped and kind == "text":
        raise DataError(f"{str(path)!r} holds no images or sound. If it holds texts, unzip it.")
    if not folders and path.is_dir() and (zips := sorted(filter(is_archive, path.iterdir()))):
        for archive in zips:
            yield from _on_disk(archive, split, options, preferred, len(zips) > 1)
        return
    alone = not (zipped or path.is_dir())
    if kind != "text" and not (zipped or options.layout):
        refuse_unread_archives(everything, folders, tuple(READERS[kind]))
        refuse_unread_lists(everything, options.encoding)
    if kind != "text" and is_one_of_many and not alone and not any(f.parts for f in folders):
        # A folder or a zip file for each class.
        folders = [f._replace(parts=(path.stem if zipped else path.name,)) for f in folders]
    if kind == "images":
        folders = list(map(with_idx_labels, folders))
    elif kind == "audio":
        folders = described(everything, folders)
    layout = Layout.of(folders, kind, options.layout, split, alone)
    if not options.augmented:
        folders = [folder for folder in folders if not layout.is_augmented(folder.parts)]
    if not folders:
        matching = f" that match layout={options.layout!r}" if options.layout else ""
        endings = [e for e, reader in READERS[preferred or "text"].items() if reader is not refuse]
        raise DataError(
            f"Found no data files{matching} at {str(path)!r}. Their names must end in one of "
            f"{listed(endings)}{'' if preferred else ', or be those of images or sound'}."
        )
    yield Root(str(path.parent.resolve() / path.name), False, folders, layout)
