"""LibriSpeech: `subset/speaker/chapter/*.flac`, beside a `.trans.txt` of transcripts."""

from pathlib import Path

from episodic.readers.contract import PROBLEM, SUBSET, Format
from episodic.readers.discovery.walk import Folder, Notes
from episodic.readers.published.shared import lines_in, names_beside, with_notes
from episodic.schema.fields import declared
from episodic.schema.names import split_in

TRANSCRIPTS = ".trans.txt"


def describe(everything: list[Folder], clips: list[Folder]) -> list[Folder] | None:
    if not any(name.endswith(TRANSCRIPTS) for name in names_beside(everything, clips)):
        return None
    texts = {}
    for folder in everything:
        for name in (name for name in folder.files if name.lower().endswith(TRANSCRIPTS)):
            for identifier, *text in (line.split(None, 1) for line in lines_in(folder, name)):
                texts[folder.path, identifier] = "".join(text)

    def notes_of(folder: Folder, name: str) -> Notes:
        identifier, subset = name.partition(".")[0], Path(folder.path).parent.parent.name
        if not (text := texts.get((folder.path, identifier))):
            return {PROBLEM: "no .trans.txt beside it has its transcript; copy that again"}
        return {
            "transcript": text,
            "speaker": identifier.partition("-")[0],
            declared("tag"): f"{subset}-{identifier}",
            SUBSET: subset if split_in(subset) else None,
        }

    return with_notes("LibriSpeech", clips, notes_of)


FORMATS = [Format(kind="audio", describe=describe, side_files=(TRANSCRIPTS,))]
