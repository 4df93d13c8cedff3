"""Choose the files that hold data, and the reader for each."""

import re

from episodic.readers.files import Reader
from episodic.readers.json_files import read_json, read_json_lines
from episodic.readers.listing import Folder

READERS: dict[str, Reader] = {
    ".json": read_json,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
}


def reader_for(name: str) -> Reader:
    return READERS[name[name.rindex(".") :].lower()]


def data_files(folders: list[Folder], layout: str | None, alone: bool) -> list[Folder]:
    """Return `folders` with only the files of a format we read, or of the one in `layout`."""
    endings = tuple(READERS)
    if layout and (ending := re.search(r"\.\w+$", layout)) and ending[0].lower() in endings:
        endings = (ending[0].lower(),)
    kept = (
        folder._replace(
            files={
                name: status
                for name, status in folder.files.items()
                if name.lower().endswith(endings)
            }
        )
        for folder in folders
    )
    return [folder for folder in kept if folder.files]
