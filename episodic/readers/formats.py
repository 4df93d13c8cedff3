"""Choose the files that hold data, and the reader for each."""

import re
from collections.abc import Iterator

from episodic.errors import DataError
from episodic.readers.arrow import read_parquet
from episodic.readers.delimited import read_delimited
from episodic.readers.files import File, Reader, ReadOptions, Row
from episodic.readers.json_files import read_json, read_json_lines
from episodic.readers.listing import Folder
from episodic.readers.text_files import read_text
from episodic.readers.workbooks import read_workbook


def _refuse(file: File, options: ReadOptions) -> Iterator[Row]:
    raise DataError(
        "its format is not one that is read; save it as CSV, xlsx, Parquet or JSON Lines, or for "
        "a saved dataset pass datasets.load_from_disk(...)"
    )


# Data that would be lost without a word if these were ignored like other files.
UNREAD = (".xls", ".ods", ".arrow", ".feather", ".bz2", ".xz", ".zst")
_TEXT_FORMATS: dict[str, Reader] = {
    ".json": read_json,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".txt": read_text,
}
READERS: dict[str, Reader] = {
    **_TEXT_FORMATS,
    ".parquet": read_parquet,
    ".xlsx": read_workbook,
    **dict.fromkeys(UNREAD, _refuse),
    **{f"{ending}.gz": reader for ending, reader in _TEXT_FORMATS.items()},
}
# A small file of these can hold any number of samples.
COMPRESSED = (".gz", ".parquet", ".xlsx")

_NOTES = re.compile(
    r"(readme|licen[cs]e|copying|citation|requirements|labels?|classes)([-_.][\w.-]*)?\.txt"
    r"|dataset_infos?\.json"
)


def reader_for(name: str) -> Reader:
    name = name.lower()
    return READERS[name[name.rindex(".", 0, -3 if name.endswith(".gz") else None) :]]


def data_files(folders: list[Folder], layout: str | None) -> list[Folder]:
    """Return `folders` with only the files of a format we read, or of the one in `layout`."""
    named = tuple(ending for ending in READERS if (layout or "").lower().endswith(ending))
    endings, kept = named or tuple(READERS), []
    for folder in folders:
        files = {n: status for n, status in folder.files.items() if n.lower().endswith(endings)}
        for ending in (".txt", ".json"):
            # Notes lie beside tables, or alone. Among samples, license.txt is a sample too.
            alike = (name for name in files if name.lower().endswith(ending))
            if all(_NOTES.fullmatch(name.lower()) for name in alike):
                files = {n: status for n, status in files.items() if not n.lower().endswith(ending)}
        if files:
            kept.append(folder._replace(files=files))
    return kept
