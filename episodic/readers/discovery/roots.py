"""Resolve the data given to `load` into roots: paths or collections, each with its files."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import xxhash

from episodic.errors import DataError, EpisodicError, listed
from episodic.readers.containers.finding import with_containers
from episodic.readers.contract import ReadOptions
from episodic.readers.discovery.archives import (
    archive_stem,
    is_archive,
    list_archive,
    refuse_unread_archives,
)
from episodic.readers.discovery.documents import (
    is_document,
    with_bare_documents,
    without_notes_above,
)
from episodic.readers.discovery.kinds import data_files
from episodic.readers.discovery.layout import Layout
from episodic.readers.discovery.listed_files import Entry, ListedFiles, listed_folders
from episodic.readers.discovery.manifest_checks import ask_about_class_folders
from episodic.readers.discovery.manifests import manifests_in
from episodic.readers.discovery.name_lists import LIST_ENDINGS
from episodic.readers.discovery.path_names import splits_of_paths
from episodic.readers.discovery.patterns import compiled
from episodic.readers.discovery.sample_lists import SampleLists
from episodic.readers.discovery.side_files import side_files
from episodic.readers.discovery.text_lists import refuse_column_files, without_lists
from episodic.readers.discovery.unread_manifests import refuse_unread_manifests
from episodic.readers.discovery.walk import UNREADABLE, Folder, list_folders
from episodic.readers.formats import endings_of, formats, kind_of, may_hold_many, readers
from episodic.readers.memory.rows import IN_MEMORY, MemoryRows
from episodic.schema.fields import FIELDS, INPUT_OF_KIND, folded
from episodic.schema.names import is_held_out_path, split_name

DataOfSplit = str | os.PathLike[str] | Iterable[Any] | ListedFiles
Data = DataOfSplit | Mapping[str, DataOfSplit]

_SAMPLE_COLUMNS = {n for kind, own in INPUT_OF_KIND.items() for n in FIELDS[own].usual_names(kind)}


@dataclass(frozen=True)
class Root:
    """One path, or one collection of samples, with the files that it comes to.

    Attributes:
        origin: What identifies it from one load to the next: its path, or its content's digest.
        unused: The files below it that are not read.
        memory: Its rows, if they are Python objects.
        variant: Stores of two variants of one origin do not replace each other in the cache.
    """

    origin: str
    folders: list[Folder]
    layout: Layout
    unused: Sequence[str] = ()
    memory: MemoryRows | None = None
    variant: str = ""

    @property
    def is_held_out(self) -> bool:
        """Whether its path says that its samples are for evaluation."""
        return not self.memory and is_held_out_path(Path(self.origin).name)

    def passed_as(self, split: str | None) -> "Root":
        """Return the root of one of several paths, whose name gives this split or none."""
        source = "the name of the path that was passed"
        folders = [
            folder if folder.split else folder._replace(split=split, split_source=source)
            for folder in self.folders
        ]
        return replace(self, folders=folders, layout=self.layout._replace(lacks_split=not split))

    def digest(self) -> str:
        """Return a digest that changes whenever its files do."""
        digest = xxhash.xxh3_128(os.fsencode("\0".join(self.unused)))
        for folder in self.folders:
            digest.update(
                os.fsencode("\0".join((*folder.parts, folder.split or "", "", *folder.files)))
            )
            digest.update(b"".join(folder.files.values()))
            for name in folder.notes:
                digest.update(folder.notes_stamp(name))
        return digest.hexdigest()


def list_roots(data: Data, options: ReadOptions, preferred: str | None = None) -> list[Root]:
    """Return the roots of `data`. Of several kinds of sample, the `preferred` one is taken."""
    if isinstance(data, Mapping) and {folded(str(key)) for key in data} & _SAMPLE_COLUMNS:
        raise EpisodicError(
            f"A mapping goes from splits to their data, and {listed(data)} look like columns. "
            "Pass one dict per sample."
        )
    if options.layout:
        compiled(options.layout)  # A mistake in it is not to be blamed on the files.
    roots: list[Root] = []
    for name, samples in data.items() if isinstance(data, Mapping) else [(None, data)]:
        finder = _Finder(options, preferred, None if name is None else split_name(name))
        are_paths = isinstance(samples, list | tuple) and samples and _is_path(samples[0])
        parts: Any = samples if are_paths else [samples]
        if are_paths and name is None and len(parts) > 1 and all(map(_is_path, parts)):
            roots += finder.several([Path(part).expanduser().absolute() for part in parts])
            continue
        for part in parts:
            if isinstance(part, ListedFiles):
                roots.append(finder.listed(part))
            elif _is_path(part):
                roots += finder.on_disk(Path(part).expanduser().absolute(), len(parts) > 1)
            else:
                roots.append(finder.in_memory(part))
    if not roots:
        raise DataError("The data holds no samples: the mapping has no splits.")
    if len(kinds := sorted({root.layout.kind for root in roots})) > 1:
        raise DataError(f"The data holds {' and '.join(kinds)}. Load each kind on its own.")
    return roots


def described(
    everything: list[Folder], samples: list[Folder], kind: str
) -> tuple[list[Folder], tuple[str, ...]]:
    """Return `samples` with the notes of a published layout, and the endings of its side files."""
    for published in formats():
        if published.describe and published.kind == kind:
            folders = published.describe(everything, samples)
            if folders is not None:
                return folders, published.side_files
    return samples, ()


@dataclass(frozen=True)
class _Finder:
    """Finds the roots of what the user passed for one `split`, or for none."""

    options: ReadOptions
    preferred: str | None
    split: str | None

    def in_memory(self, samples: Any) -> Root:
        rows = MemoryRows(samples, self.options.schema, self.preferred, self.split)
        folders = [Folder("", (), {IN_MEMORY: UNREADABLE})]
        layout = Layout.of(folders, rows.kind, None, self.split, alone=True)
        return Root(rows.digest, folders, layout, memory=rows)

    def listed(self, files: ListedFiles) -> Root:
        folders = listed_folders(files.root, files.entries)
        return Root(
            str(files.root),
            folders,
            self._layout_of_listed(files.root, folders),
            variant=files.variant,
        )

    def several(self, paths: list[Path]) -> Iterator[Root]:
        """Yield the roots of paths, each in the split that it is named for if those differ."""
        found = [list(self.on_disk(path, is_one_of_many=True)) for path in paths]
        splits = splits_of_paths(paths)
        differ = len(set(splits)) > 1 and self.options.schema.columns.get("split", "") is not None
        are_classes = not all(splits) and all(map(_is_class_folder, paths, found))
        for roots, split in zip(found, splits, strict=True):
            for root in roots:
                if are_classes:  # Beside bus/ and car/, a folder named train/ is a class.
                    yield replace(root, layout=root.layout._replace(split_levels=()))
                else:
                    yield root.passed_as(split) if differ else root

    def on_disk(self, path: Path, is_one_of_many: bool) -> Iterator[Root]:
        is_zipped = is_archive(path)
        everything = list_archive(path) if is_zipped else list_folders(path)
        may_list = self.preferred != "text" and not is_zipped
        if may_list and (root := self._listed_by_side_files(path, everything)):
            yield root
            return
        if self.preferred != "text":
            refuse_unread_manifests(path, everything, self.options)
        if self.options.files:
            raise DataError(
                f"files= is for a manifest, and {str(path)!r} has no table with a column of files. "
                "Name that column, as in columns={'file': 'name'}, and pass no tokenizer."
            )
        kind, folders = data_files(everything, self.options.layout, self.preferred)
        kind, folders = with_containers(
            everything, kind, folders, self.options.schema, self.preferred
        )
        if is_zipped and kind == "text":
            raise DataError(f"{str(path)!r} holds no images or sound. If it holds texts, unzip it.")
        if not folders and path.is_dir() and (zips := sorted(filter(is_archive, path.iterdir()))):
            if len(zips) > 1 and not self.split:
                yield from self.several(zips)
                return
            for archive in zips:
                yield from self.on_disk(archive, len(zips) > 1)
            return
        alone = not (is_zipped or path.is_dir())
        if alone and not folders and self.preferred in (None, "text"):
            kind, folders = "text", everything  # Passed by name, so its content decides.
        if kind != "text" and not (is_zipped or self.options.layout):
            refuse_unread_archives(everything, folders, endings_of(kind))
        if kind == "text" and not alone:
            if self.preferred in (None, "text") and not kind_of(self.options.layout or ""):
                folders = with_bare_documents(everything, folders)
            folders = without_lists(path, everything, folders, self.options)
            folders = without_notes_above(folders, self.options.layout)
            refuse_column_files(folders, self.options)
        if kind != "text" and is_one_of_many and not alone and not any(f.parts for f in folders):
            # A folder or a zip file for each class.
            folders = [
                f._replace(parts=(archive_stem(path) if is_zipped else path.name,)) for f in folders
            ]
        folders, endings = described(everything, folders, kind)
        layout = self._layout(folders, kind, alone)
        if not self.options.schema.augmented:
            folders = [folder for folder in folders if not layout.is_augmented(folder.parts)]
        if not folders:
            raise self._nothing_found(path)
        unused = [n for n in _unused(everything, folders) if not n.lower().endswith(endings)]
        if _has_file_per_sample(folders, kind) and not any(f.published for f in folders):
            folders, unused = self._with_lists(path, everything, folders, unused, layout)
        yield Root(str(path.parent.resolve() / path.name), folders, layout, unused)

    def _listed_by_side_files(self, path: Path, everything: list[Folder]) -> Root | None:
        """Return the root of the files that `path`, or the manifests in it, list."""
        folders: list[Folder] = []
        for published in formats() if path.is_file() else ():
            entries: list[Entry] | None = published.list_files and published.list_files(path)
            if entries is not None:
                return self.listed(ListedFiles(path, entries))
        manifests = manifests_in(path, everything, self.options)
        for manifest in manifests:
            own = listed_folders(path, manifest.entries)
            folders += [folder._replace(file_column=manifest.file_column) for folder in own]
        if not folders:
            return None
        tables = [Folder(str(m.path.parent), (), {m.path.name: UNREADABLE}) for m in manifests]
        layout = self._layout_of_listed(path, folders)
        ask_about_class_folders(manifests[0].path, folders, layout.kind, self.options)
        unused = _unused(everything, folders + tables)
        folders, unused = self._with_lists(path, everything, folders, unused, layout)
        return Root(str(path), folders, layout, unused)

    def _with_lists(
        self,
        path: Path,
        everything: list[Folder],
        folders: list[Folder],
        unused: list[str],
        layout: Layout,
    ) -> tuple[list[Folder], list[str]]:
        """Return `folders` with what the lists among `unused` say, and the files still unused."""
        wanted = set(unused)
        homes = {name.rpartition("/")[0] for name in unused}
        files = (
            (folder, name)
            for folder in everything
            if "/".join(folder.parts) in homes
            for name in folder.files
            if name.lower().endswith(LIST_ENDINGS) and "/".join((*folder.parts, name)) in wanted
        )
        lists = side_files(files, self.options.encoding)
        if not lists:
            return folders, unused
        options = self.options.for_kind(layout.kind)
        folders, used = SampleLists(path, folders, options, layout).applied(lists)
        names = {"/".join((*file.folder.parts, file.name)) for file in used}
        return folders, [name for name in unused if name not in names]

    def _layout_of_listed(self, path: Path, folders: list[Folder]) -> Layout:
        if not folders:
            raise DataError(f"Found no samples at {str(path)!r}.")
        kind = kind_of(next(iter(folders[0].files))) or "text"
        return self._layout(folders, kind, alone=False)

    def _layout(self, folders: list[Folder], kind: str, alone: bool) -> Layout:
        layout = Layout.of(folders, kind, self.options.layout, self.split, alone)
        return layout._replace(keep=tuple(self.options.schema.keep))

    def _nothing_found(self, path: Path) -> DataError:
        matching = f" that match layout={self.options.layout!r}" if self.options.layout else ""
        or_media = "" if self.preferred else ", or be those of images or sound"
        return DataError(
            f"Found no data files{matching} at {str(path)!r}. Their names must end in one of "
            f"{listed(readers(self.preferred or 'text'))}{or_media}."
        )


def _is_class_folder(path: Path, roots: list[Root]) -> bool:
    names = (path.name,), (archive_stem(path),)
    is_media = all(root.layout.kind != "text" for root in roots)
    return is_media and all(folder.parts in names for root in roots for folder in root.folders)


def _has_file_per_sample(folders: list[Folder], kind: str) -> bool:
    name = next(iter(folders[0].files)).lower()
    if kind == "text":
        return is_document(name) and bool(folders[0].parts)
    return not may_hold_many(name)


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _unused(everything: list[Folder], read: list[Folder]) -> list[str]:
    """Return the paths, from the root, of the files that are not among those `read`."""
    names: dict[str, set[str]] = {}
    for folder in read:
        names.setdefault(os.path.normpath(folder.path), set()).update(folder.files)
    return [
        "/".join((*folder.parts, name))
        for folder in everything
        for name in sorted(folder.files.keys() - names.get(os.path.normpath(folder.path), ()))
    ]
