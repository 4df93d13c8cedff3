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
# Format 1 holds the episodes of one corpus, and format 2 those of a Mix.
ONE_CORPUS, MIXED = 1, 2
MAX_BYTES = 2**30
_NAME = re.compile("[0-9a-f]{16}")


def write_frozen(path: Path, entries: list[Entry], about: str, settings: dict[str, Any]) -> None:
    version = MIXED if "sources" in settings else ONE_CORPUS
    header = {"kind": KIND, "format": version, "episodes": len(entries), "about": about}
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
        if header["format"] not in (ONE_CORPUS, MIXED):
            raise refusal(f"they have format {header['format']!r}; upgrade the package")
        entries = list(map(orjson.loads, lines))
        checksum = _checksum(entries, header["settings"])
        if len(entries) != header["episodes"] or checksum != header["checksum"]:
            raise refusal("the file was cut short or edited, and fails its checksum; copy it again")
        if not _is_well_formed(header, entries):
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
    """Return a hash of the parsed content, so that line ends and spacing do not matter."""
    return hashlib.sha256(
        orjson.dumps([settings, entries], option=orjson.OPT_SORT_KEYS)
    ).hexdigest()


def _are_texts(values: list[Any]) -> bool:
    return all(isinstance(value, str) for value in values)


def _is_well_formed(header: dict[str, Any], entries: list[Entry]) -> bool:
    settings = header["settings"]
    sources = settings["sources"] if header["format"] == MIXED else [settings]
    names = [header["about"], settings["interval"]]
    for source in sources:
        names += [*source["gold_tasks"], source["splits"]["support"], source["splits"]["query"]]
    if header["format"] == MIXED:
        if not all(type(source["open_set"]) is bool for source in sources):
            return False
        numbers = [entry["source"] for entry in entries]
        if not all(type(number) is int and 0 <= number < len(sources) for number in numbers):
            return False
    return bool(entries) and _are_texts(names) and all(map(_is_episode, entries))


def _is_episode(entry: Entry) -> bool:
    names = [entry["task"], entry.get("support_task", ""), *entry["classes"]]
    has_sides = _is_side(entry, "support") and _is_side(entry, "query")
    return bool(entry["classes"]) and _are_texts(names) and has_sides


def _is_side(entry: Entry, side: str) -> bool:
    samples, labels = entry[side], entry[f"{side}_labels"]
    texts = entry.get(f"{side}_texts") or samples
    known = {IGNORED, *range(len(entry["classes"]))}
    return (
        len(samples) == len(labels) == len(texts)
        and all(map(_NAME.fullmatch, samples))
        and all(type(label) is int and label in known for label in labels)
    )
