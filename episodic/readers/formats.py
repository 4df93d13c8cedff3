"""Choose the files that hold data, and the reader for each."""

import re

from episodic.readers.arrow import read_parquet
from episodic.readers.delimited import read_delimited
from episodic.readers.files import Reader
from episodic.readers.json_files import read_json, read_json_lines
from episodic.readers.listing import Folder
from episodic.readers.text_files import read_text
from episodic.readers.workbooks import read_workbook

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
