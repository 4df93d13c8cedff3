"""List the clips of a folder, for recipes that choose among them."""

from pathlib import Path

from episodic.readers.discovery.kinds import data_files
from episodic.readers.discovery.listed_files import Entry
from episodic.readers.discovery.roots import described
from episodic.readers.discovery.walk import list_folders


def clips_in(root: Path) -> list[Entry]:
    """Return each sound file below `root`, with what its corpus's side files say of it."""
    everything = list_folders(root)
    kind, folders = data_files(everything, None, "audio")
    if kind != "audio":
        return []
    folders, _ = described(everything, folders, kind)
    return [
        (Path(folder.path, name), folder.notes.get(name, [{}])[0])
        for folder in folders
        for name in folder.files
    ]
