"""Find the manifests among a corpus's files, and refuse the lists that would go unread."""

from pathlib import Path

from episodic.errors import DataError
from episodic.readers.contract import ReadOptions
from episodic.readers.discovery import manifests as file_tables
from episodic.readers.discovery.listed_files import Entry
from episodic.readers.discovery.walk import Folder
from episodic.readers.published import bliss
from episodic.schema.names import split_in


def listed_entries(path: Path, everything: list[Folder], options: ReadOptions) -> list[Entry]:
    """Return the files that `path`, or the tables in it, list. Most data lists none."""
    if path.is_file() and path.name.lower().endswith(bliss.ENDINGS):
        return bliss.bliss_entries(path)
    if options.layout and path.is_dir():
        return []
    # A table that lists files lies at the top, or in the folder of a split.
    near = (f for f in everything if not f.parts or (len(f.parts) == 1 and split_in(f.parts[0])))
    tables = {}
    for folder in near:
        for name in (name for name in folder.files if name.lower().endswith(file_tables.ENDINGS)):
            table = Path(folder.path, name)
            if own := file_tables.manifest_entries(table, options.encoding, options.columns):
                tables[table] = (folder.parts or (table.stem,))[0], own
    are_splits = path.is_dir() and any(split_in(name) for name, _ in tables.values())
    return [
        (file, {**notes, "subset": name if are_splits else None})
        for name, entries in tables.values()
        for file, notes in entries
    ]


def refuse_unread_lists(everything: list[Folder], encoding: str) -> None:
    """Refuse a table that names the samples but is no manifest. Its labels would be lost."""
    for folder in everything:
        for name in folder.files:
            is_table = name.lower().endswith((*file_tables.ENDINGS, ".jsonl"))
            if is_table and file_tables.names_media(path := Path(folder.path, name), encoding):
                raise DataError(
                    f"{str(path)!r} lists files, but is not read. To use it, make it a CSV file "
                    "at the top, with their paths from there in a column file_path. To take "
                    'classes from the folders instead, pass layout="{label}/*".'
                )
