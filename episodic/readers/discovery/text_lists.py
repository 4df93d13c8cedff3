"""Tell lists of names and columns of labels from the files of texts that they lie among."""

import re
from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path

from episodic.errors import DataError
from episodic.readers.contract import File, ReadOptions
from episodic.readers.discovery.name_lists import names_in_json
from episodic.readers.discovery.path_names import split_of
from episodic.readers.discovery.side_files import (
    MOST_SIDE_FILES,
    SideFile,
    ask_to_split_classes,
    read_side_file,
    set_of,
    side_files,
)
from episodic.readers.discovery.walk import Folder, size_in
from episodic.readers.formats import TABLE_ENDINGS
from episodic.readers.tables.text_streams import lines_of
from episodic.schema.names import SPLIT_WORD

# A folder with more files than this holds samples, not a file for each column.
MOST_COLUMN_FILES = 30
MAX_NAMES_BYTES = 2**20
PEEKED_LINES = 50_000

_TABLES = (*TABLE_ENDINGS, ".gz")
_OF_CLASSES = re.compile(r"(?i)label|class|categor|intent|target")


def without_lists(
    root: Path, everything: list[Folder], folders: list[Folder], options: ReadOptions
) -> list[Folder]:
    """Return `folders` without the lists among them. Ask if those divide a table's classes."""
    if sum(len(folder.files) for folder in folders) > MOST_SIDE_FILES:
        return _without(folders, _lists_above_samples(folders))
    small = [
        (folder, name)
        for folder in everything
        for name, status in folder.files.items()
        if name.lower().endswith((".txt", ".json")) and size_in(status) < MAX_NAMES_BYTES
    ]
    lists = [file for file in side_files(small, options.encoding) if _is_of_names(file)]
    paths = {file.path for file in lists}
    tables = [
        Path(folder.path, name)
        for folder in folders
        for name in folder.files
        if name.lower().endswith(_TABLES) or (name.lower().endswith(".json") and not folder.parts)
        if str(Path(folder.path, name)) not in paths
    ]
    if not (tables and lists):
        return _without(folders, _lists_above_samples(folders))
    content = "".join(_start_of(table, options.encoding) for table in tables[:10])
    lists = [file for file in lists if _names_classes(file, content)]
    dividing = [file for file in lists if file.split]
    has_splits = any(split_of(part) for own in tables for part in own.relative_to(root).parts)
    # Of several sets of lists, as for cross-validation, none is the split of the data.
    is_one_set = len(set(map(set_of, dividing))) == 1
    if is_one_set and not has_splits and "split" not in options.schema.columns:
        raise ask_to_split_classes(root, dividing)
    return _without(folders, {(file.folder.path, file.name) for file in lists})


def _is_of_names(file: SideFile) -> bool:
    """Return whether a file holds nothing but distinct short names."""
    if len(set(file.entries)) < len(file.entries) or max(map(len, file.entries)) > 100:
        return False
    if not file.name.lower().endswith(".json"):
        return True
    text = Path(file.path).read_text("utf-8-sig", "replace")
    names = names_in_json(text)
    is_flat = names is not None and not re.match(r"\s*\[\s*\[", text)  # Pairs are samples.
    is_mapping = names is None and bool(file.keys) and bool(_OF_CLASSES.search(file.name))
    return is_flat or (is_mapping and len(file.entries) == len(file.keys) > 1)


def _names_classes(file: SideFile, tables: str) -> bool:
    probes = file.entries[:50]
    found = sum(
        bool(re.search(rf"(?m)(^|[\",;|\t:] ?){re.escape(name)}($|[\",;|\t}}\r])", tables))
        for name in probes
        if name in tables
    )
    # Tables may hold the classes' numbers. But intents_test.json may well hold texts.
    is_named_so = _OF_CLASSES.search(file.name) and not file.split
    return 2 * found > len(probes) or bool(is_named_so)


def _start_of(table: Path, encoding: str) -> str:
    with suppress(DataError, OSError, EOFError, UnicodeError):  # Its reader will say what is wrong.
        if not table.name.lower().endswith((".parquet", ".xlsx")):
            return "".join(islice(lines_of(File.at(table, encoding)), PEEKED_LINES))
    return ""


def _lists_above_samples(folders: list[Folder]) -> set[tuple[str, str]]:
    """Return the files, beside class folders, that are named for splits and list what is there."""
    found = set()
    for folder in folders:
        names = folder.files if len(folder.files) <= MOST_COLUMN_FILES else ()
        if not names or not SPLIT_WORD.search("/".join(names).lower()):
            continue
        for name in filter(split_of, names):
            if name.lower().endswith((".txt", ".json")) and _lists(folder, name, folders):
                found.add((folder.path, name))
    return found


def _lists(folder: Folder, name: str, folders: list[Folder]) -> bool:
    if size_in(folder.files[name]) > MAX_NAMES_BYTES * 16:
        return False
    entries = read_side_file(folder, name, "utf-8").entries[:5]
    ends = [entry.rpartition("/")[2] for entry in entries if len(entry) < 300]
    others = [own for own in folders if own.path != folder.path] if ends else []
    return bool(ends) and all(
        any(end in own.parts or end in own.files for own in others) for end in ends
    )


def _without(folders: list[Folder], files: set[tuple[str, str]]) -> list[Folder]:
    if not files:
        return folders
    kept = (
        f._replace(files={n: own for n, own in f.files.items() if (f.path, n) not in files})
        for f in folders
    )
    return [folder for folder in kept if folder.files]


def refuse_column_files(folders: list[Folder], options: ReadOptions) -> None:
    """Refuse a .txt file of texts beside one of their labels, each of which would be one sample."""
    if "{label}" in (options.layout or ""):
        return
    for folder in folders:
        if len(folder.files) > MOST_COLUMN_FILES:
            continue
        names = [name for name in folder.files if name.lower().endswith(".txt")]
        joined = "/".join(names).lower()
        if len(names) < 2 or not (SPLIT_WORD.search(joined) or _OF_CLASSES.search(joined)):
            continue
        files = [read_side_file(folder, name, options.encoding) for name in names]
        lengths = Counter(len(file.entries) for file in files)
        for labels in files:
            count = len(labels.entries)
            if count < 2 or lengths[count] < 2 or not _is_column_of_labels(labels):
                continue
            texts = next(f for f in files if f is not labels and len(f.entries) == count)
            raise DataError(
                f"{labels.path!r} seems to hold a label for each of the {count:,} lines of "
                f"{texts.name!r}, but a .txt file is one sample. Join them into a CSV table with "
                'the columns text and label. If each is a document, pass layout="{label}/*".'
            )


def _is_column_of_labels(file: SideFile) -> bool:
    words = max(len(line.split()) for line in file.entries)
    repeats = len(set(file.entries)) < len(file.entries)
    return words <= 4 if _OF_CLASSES.search(file.name) else words == 1 and repeats
