"""TIMIT: `split/region/speaker/*.wav`, each beside a `.phn` file of its phones."""

from pathlib import Path

from episodic.errors import DataError
from episodic.readers.contract import PROBLEM, SUBSET, Format
from episodic.readers.discovery.walk import Folder, Notes
from episodic.readers.published.shared import lines_in, names_beside, with_notes
from episodic.schema.fields import declared
from episodic.schema.names import split_in

FILE_LISTS = ("filelist.phn", "filelist.core.phn")


def describe(everything: list[Folder], clips: list[Folder]) -> list[Folder] | None:
    if not any(name.endswith(".phn") for name in names_beside(everything, clips)):
        return None
    by_path, listed = {folder.path: folder for folder in everything}, _file_lists(everything)

    def notes_of(folder: Folder, name: str) -> Notes | None:
        path, stem = Path(folder.path), name.lower().partition(".")[0]
        beside = {other.lower(): other for other in by_path[folder.path].files}
        top = path.parent.parent
        chosen = listed.get(str(top))
        relative = f"{path.parent.name}/{path.name}/{stem}".lower()
        # Some copies have a converted SA1.WAV.wav beside each SA1.WAV.
        is_copy = name.count(".") > 1 and f"{stem}.wav" in beside
        if is_copy or not (chosen is None or {relative, f"{top.name.lower()}/{relative}"} & chosen):
            return None
        phones = beside.get(f"{stem}.phn")
        rows = [line.split() for line in lines_in(by_path[folder.path], phones)] if phones else []
        if not rows or any(len(row) != 3 for row in rows):
            return {PROBLEM: "it needs a .phn file with lines of start, end and phone"}
        return {
            "transcript": " ".join(row[2] for row in rows),
            "speaker": path.name,
            declared("tag"): relative,
            SUBSET: split_in(top.name),
        }

    return with_notes("TIMIT", clips, notes_of)


def _file_lists(everything: list[Folder]) -> dict[str, set[str]]:
    """Return, for each folder that has a file list, the utterances that it names."""
    listed = {
        folder.path: {line.lower().partition(".")[0] for line in lines_in(folder, name)}
        for folder in everything
        for name in folder.files
        if name.lower() in FILE_LISTS
    }

    present = {
        f"{f.path}/{n.partition('.')[0]}".replace("\\", "/").lower()
        for f in everything
        for n in f.files
    }
    for top, lines in listed.items():
        for line in sorted(lines):
            places = (Path(top, line), Path(top).parent / line)
            if not any(place.as_posix().lower() in present for place in places):
                raise DataError(f"The file list in {top!r} names {line!r}, which is missing.")
    return listed


FORMATS = [Format(kind="audio", describe=describe, side_files=(".phn",))]
