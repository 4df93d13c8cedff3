"""Speech Commands: `word/speaker_nohash_n.wav`, beside lists of the held-out clips."""

from episodic.errors import DataError
from episodic.readers.contract import Format
from episodic.readers.discovery.walk import Folder, Notes
from episodic.readers.published.shared import lines_in, names_beside, with_notes
from episodic.schema.fields import declared

_LISTS = {"testing_list.txt": "test", "validation_list.txt": "val"}


def describe(everything: list[Folder], clips: list[Folder]) -> list[Folder] | None:
    in_word_folders = all(len(folder.parts) == 1 for folder in clips)
    if not (
        in_word_folders and any("_nohash_" in name for name in names_beside(everything, clips))
    ):
        return None
    lists = [(f, name) for f in everything for name in f.files if not f.parts and name in _LISTS]
    if len(lists) == 1:
        raise DataError(
            f"{lists[0][0].path!r} needs both of {' and '.join(_LISTS)}, or the clips of the "
            "missing one would count as training."
        )
    splits = {
        line.replace("\\", "/"): _LISTS[name] for f, name in lists for line in lines_in(f, name)
    }

    def notes_of(folder: Folder, name: str) -> Notes | None:
        word, speaker = folder.parts[0], name.partition("_nohash_")[0]
        if word == "_background_noise_":
            return None
        notes = {"label": word, "speaker": speaker, declared("tag"): f"{word}/{name}"}
        return {**notes, "split": splits.get(f"{word}/{name}", "train")} if lists else notes

    return with_notes("Speech Commands", clips, notes_of)


FORMATS = [Format(kind="audio", describe=describe, side_files=tuple(_LISTS))]
