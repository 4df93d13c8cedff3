"""Read Bliss XML: recordings, and the transcribed segments of each."""

import gzip
import math
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedReader
from pathlib import Path
from xml.etree import ElementTree

from episodic.errors import DataError
from episodic.readers.contract import Format
from episodic.readers.discovery.listed_files import Entry
from episodic.schema.fields import declared

ENDINGS = (".xml", ".xml.gz")
MAX_DEPTH = 100

_START = re.compile(rb"(\xef\xbb\xbf)?\s*<(\?xml|!--|corpus)")


def list_segments(path: Path) -> list[Entry] | None:
    if not (path.name.lower().endswith(ENDINGS) or _begins_as_corpus(path)):
        return None
    try:
        with _opened(path) as stream:
            return list(_segments(ElementTree.iterparse(stream, ("start", "end")), path.parent))
    except (
        ElementTree.ParseError,
        OSError,
        EOFError,
        zlib.error,
        LookupError,
        ValueError,
    ) as error:
        cause = f"an element lacks {error}" if isinstance(error, KeyError) else error
        raise DataError(f"{str(path)!r} is not a sound Bliss corpus: {cause}.") from error


def _opened(path: Path) -> gzip.GzipFile | BufferedReader:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def _begins_as_corpus(path: Path) -> bool:
    """Return whether a file of another ending, such as `train.corpus.gz`, is Bliss XML."""
    with suppress(OSError, EOFError, zlib.error), _opened(path) as stream:
        head = stream.read(4096)
        return bool(_START.match(head)) and b"<corpus" in head
    return False


def _segments(events: Iterator[tuple[str, ElementTree.Element]], folder: Path) -> Iterator[Entry]:
    above: list[ElementTree.Element] = []
    for event, element in events:
        if event == "start":
            above.append(element)
            if above[0].tag != "corpus" or len(above) > MAX_DEPTH or element.tag == "include":
                raise ValueError(f"it must be one <corpus> without <include>, not <{element.tag}>")
            continue
        if element.find("segment") is not None:
            yield from _segments_of(above, folder)
        above.pop()
        if element.tag == "recording":
            above[-1].remove(element)  # Or the whole tree would stay in memory.


def _segments_of(above: list[ElementTree.Element], folder: Path) -> Iterator[Entry]:
    """Yield the segments of a recording, which is the last of the nested elements `above`."""
    recording, recording_tag = above[-1], "/".join(one.get("name", "") for one in above)
    segments = recording.findall("segment")
    for number, (segment, track) in enumerate(zip(segments, _tracks(segments), strict=True), 1):
        start, end = float(segment.get("start", 0)), float(segment.get("end", math.inf))
        tag = f"{recording_tag}/{segment.get('name', number)}"
        if not 0 <= start < end:
            raise ValueError(f"the segment {tag!r} runs from {start} to {end}")
        speakers = (one.find("speaker") for one in (segment, *reversed(above)))
        named = (speaker.get("name") for speaker in speakers if speaker is not None)
        orths = ("".join(orth.itertext()) for orth in segment.iterfind("orth"))
        notes = {
            "text": " ".join(word for orth in orths for word in orth.split()),
            "start": start,
            "end": end,
            declared("track"): track,
            declared("tag"): tag,
            "group": next(named, None) or recording_tag,
        }
        yield folder / recording.attrib["audio"], notes


def _tracks(segments: list[ElementTree.Element]) -> list[int | None]:
    """Return the channel of each segment of a recording, or None to average them."""
    given = [segment.get("track") for segment in segments]
    if wrong := [track for track in given if track is not None and not track.strip().isdecimal()]:
        raise ValueError(f"a track is a channel's number from 0, not {wrong[0]!r}")
    named = {int(track) for track in given if track is not None}
    # 0 is the format's default, so a writer may name only the other side of a call.
    unnamed = 0 if named and 0 not in named else None
    return [unnamed if track is None else int(track) for track in given]


FORMATS = [Format(kind="audio", list_files=list_segments)]
