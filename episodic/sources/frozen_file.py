"""The file of frozen episodes: JSON Lines, a header and then an episode a line."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from episodic._util.atomic import write_whole
from episodic.columns import IGNORED
from episodic.errors import DataError, EpisodicError

Entry = dict[str, Any]

KIND = "episodic frozen episodes"
FORMAT_VERSION = 1
MAX_BYTES = 2**30
_NAME = re.compile("[0-9a-f]{16}")


def write_frozen(path: Path, entries: list[Entry], about: str, settings: dict[str, Any]) -> None:
    header = {"kind": KIND, "format": FORMAT_VERSION, "episodes": len(entries), "about": about}
    header |= {"settings": settings, "checksum": _checksum(entries, settings)}
    if os.path.exists(path) and not _has_checksum(path, header["checksum"]):
        raise EpisodicError(f"{str(path)!r} holds something else. Choose a new path, or delete it.")
    lines = (orjson.dumps(item, option=orjson.OPT_APPEND_NEWLINE) for item in (header, *entries))
    write_whole(path, lines)


def read_frozen(path: Path) -> tuple[dict[str, Any], list[Entry]]:
    def refusal(cause: str) -> DataError:
        return DataError(f"Cannot open the frozen episodes {str(path)!r}: {cause}.")

    try:
        if path.stat().st_size > MAX_BYTES:
            raise refusal(f"the file is over the limit of {MAX_BYTES >> 30} GiB")
        lines = filter(str.strip, path.read_text("utf-8-sig").split("\n"))
        header = orjson.loads(next(lines, "{}"))
        if not isinstance(header, dict) or header.get("kind") != KIND:
            raise refusal("the file was not written by freeze")
        if header["format"] != FORMAT_VERSION:
            raise refusal(f"they have format {header['format']!r}; upgrade the package")
        entries = list(map(orjson.loads, lines))
        if (len(entries), _checksum(entries, header["settings"])) != (
            header["episodes"],
            header["checksum"],
        ):
            raise refusal("the file was cut short or edited, and fails its checksum; copy it again")
        settings = header["settings"]
        names = [header["about"], settings["interval"], *settings["gold_tasks"]]
        names += [settings["splits"]["support"], settings["splits"]["query"]]
        if not (entries and _are_texts(names) and all(map(_is_sound, entries))):
            raise refusal("an episode in the file is malformed")
    except DataError:
        raise
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise refusal(f"the file is unreadable or damaged ({error})") from error
    return header, entries


def _has_checksum(path: Path, checksum: object) -> bool:
    with suppress(OSError), path.open("rb") as existing:
        return str(checksum).encode() in existing.readline(2**20)
    return False


def _checksum(entries: list[Entry], settings: dict[str, Any]) -> str:
    """Of the content, so that other line ends or spacing do not matter."""
    return hashlib.sha256(
        orjson.dumps([settings, entries], option=orjson.OPT_SORT_KEYS)
    ).hexdigest()


def _are_texts(values: list[Any]) -> bool:
    return all(isinstance(value, str) for value in values)


def _is_sound(entry: Entry) -> bool:
    labels = {IGNORED, *range(len(entry["classes"]))}
    names = [entry["task"], entry.get("support_task", ""), *entry["classes"]]
    return (
        len(labels) > 1
        and _are_texts(names)
        and all(
            len(entry[side])
            == len(entry[f"{side}_labels"])
            == len(entry.get(f"{side}_texts") or entry[side])
            and all(map(_NAME.fullmatch, entry[side]))
            and all(type(label) is int and label in labels for label in entry[f"{side}_labels"])
            for side in ("support", "query")
        )
    )
