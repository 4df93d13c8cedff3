"""Recognise published speech corpora by their side files, and note what those say of each clip."""

from collections.abc import Callable
from pathlib import Path

from episodic.errors import DataError
from episodic.readers.discovery.archives import read_member
from episodic.readers.discovery.walk import Folder
from episodic.schema.media import SPEAKER, Notes
from episodic.schema.names import split_in

_LISTS = {"testing_list.txt": "test", "validation_list.txt": "val"}
TIMIT_LISTS = ("filelist.phn", "filelist.core.phn")

# Given a clip's folder and name, returns what is known of it, or None to leave it out.
Describe = Callable[[Folder, str], Notes | None]


def described(everything: list[Folder], clips: list[Folder]) -> list[Folder]:
    """Return `clips` with notes, if `everything` is LibriSpeech, TIMIT or Speech Commands."""
    by_path = {folder.path: folder for folder in everything}
    names = [name.lower() for folder in clips for name in by_path[folder.path].files]
    if any(name.endswith(".trans.txt") for name in names):
        describe = _librispeech(by_path)
    elif any(name.endswith(".phn") for name in names):
        describe = _timit(by_path)
    elif any("_nohash_" in name for name in names) and all(len(f.parts) == 1 for f in clips):
        describe = _speech_commands(everything)
    else:
        return clips
    folders = []
    for folder in clips:
        notes = {name: [own] for name in folder.files if (own := describe(folder, name))}
        if notes:
            folders.append(folder._replace(files={n: folder.files[n] for n in notes}, notes=notes))
    return folders


def _lines(folder: Folder, name: str) -> list[str]:
    path = Path(folder.path, name)
    try:
        is_plain = folder.archive is None
        content = (
            path.read_bytes()
            if is_plain
            else read_member(str(folder.archive), str(path), folder.files[name])
        )
        return [line.strip() for line in content.decode("utf-8-sig").split("\n") if line.strip()]
    except (OSError, ValueError) as error:
        raise DataError(f"Cannot read {str(path)!r}: {error}. Copy it again.") from error


def _librispeech(by_path: dict[str, Folder]) -> Describe:
    texts = {}
    for folder in by_path.values():
        for name in (name for name in folder.files if name.lower().endswith(".trans.txt")):
            for identifier, *text in (line.split(None, 1) for line in _lines(folder, name)):
                texts[folder.path, identifier] = "".join(text)

    def describe(folder: Folder, name: str) -> Notes:
        identifier, subset = name.partition(".")[0], Path(folder.path).parent.parent.name
        if not (text := texts.get((folder.path, identifier))):
            return {"problem": "no .trans.txt beside it has its transcript; copy that again"}
        notes = {
            "text": text,
            SPEAKER: identifier.partition("-")[0],
            "tag": f"{subset}-{identifier}",
        }
        return {**notes, "subset": subset if split_in(subset) else None}

    return describe


def _speech_commands(everything: list[Folder]) -> Describe:
    lists = [(f, name) for f in everything for name in f.files if not f.parts and name in _LISTS]
    if len(lists) == 1:
        raise DataError(
            f"{lists[0][0].path!r} needs both of {' and '.join(_LISTS)}, or the clips of the "
            "missing one would count as training."
        )
    splits = {
        line.replace("\\", "/"): _LISTS[name] for f, name in lists for line in _lines(f, name)
    }

    def describe(folder: Folder, name: str) -> Notes | None:
        word, speaker = folder.parts[0], name.partition("_nohash_")[0]
        split = splits.get(f"{word}/{name}", "train") if lists else None
        notes = {"label": word, SPEAKER: speaker, "split": split, "tag": f"{word}/{name}"}
        return None if word == "_background_noise_" else notes

    return describe


def _timit(by_path: dict[str, Folder]) -> Describe:
    listed = {
        folder.path: {line.lower().partition(".")[0] for line in _lines(folder, name)}
        for folder in by_path.values()
        for name in folder.files
        if name.lower() in TIMIT_LISTS
    }

    present = {
        f"{f.path}/{n.partition('.')[0]}".replace("\\", "/").lower()
        for f in by_path.values()
        for n in f.files
    }
    for top, lines in listed.items():
        for line in sorted(lines):
            places = (Path(top, line), Path(top).parent / line)
            if not any(place.as_posix().lower() in present for place in places):
                raise DataError(f"The file list in {top!r} names {line!r}, which is missing.")

    def describe(folder: Folder, name: str) -> Notes | None:
        path, stem = Path(folder.path), name.lower().partition(".")[0]
        beside = {other.lower(): other for other in by_path[folder.path].files}
        top = path.parent.parent
        chosen = listed.get(str(top))
        relative = f"{path.parent.name}/{path.name}/{stem}".lower()
        # Some copies have a converted SA1.WAV.wav beside each SA1.WAV.
        is_copy = name.count(".") > 1 and f"{stem}.wav" in beside
        if is_copy or not (chosen is None or {relative, f"{top.name.lower()}/{relative}"} & chosen):
            return None
        rows = (
            [line.split() for line in _lines(folder, beside[f"{stem}.phn"])]
            if f"{stem}.phn" in beside
            else []
        )
        if not rows or any(len(row) != 3 for row in rows):
            return {"problem": "it needs a .phn file with lines of start, end and phone"}
        text = " ".join(row[2] for row in rows)
        return {"text": text, SPEAKER: path.name, "subset": split_in(top.name), "tag": relative}

    return describe
