"""Read Bliss XML: recordings, and the transcribed segments of each."""

import gzip
import math
import zlib
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from episodic.errors import DataError
from episodic.readers.manifests import Entry

ENDINGS = (".xml", ".xml.gz")
MAX_DEPTH = 100


def bliss_entries(path: Path) -> list[Entry]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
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


def _segments(events: Iterator[tuple[str, ElementTree.Element]], folder: Path) -> Iterator[Entry]:
    above: list[ElementTree.Element] = []
    for event, element in events:
        if event == "start":
            above.append(element)
            if above[0].tag != "corpus" or len(above) > MAX_DEPTH or element.tag == "include":
                raise ValueError(f"it must be one <corpus> without <include>, not <{element.tag}>")
            continue
        if element.tag == "segment":
            *_, recording, _ = above
            start, end = float(element.get("start", 0)), float(element.get("end", math.inf))
            tag = "/".join(one.get("name", "") for one in above)
            if not 0 <= start < end:
                raise ValueError(f"the segment {tag!r} runs from {start} to {end}")
            speakers = (one.find("speaker") for one in reversed(above))
            named = (speaker.get("name") for speaker in speakers if speaker is not None)
            words = (
                word
                for orth in element.iterfind("orth")
                for word in "".join(orth.itertext()).split()
            )
            notes = {"text": " ".join(words), "start": start, "end": end, "tag": tag}
            group = next(named, None) or tag.rpartition("/")[0]
            yield folder / recording.attrib["audio"], {**notes, "group": group}
        above.pop()
        if element.tag == "recording":
            above[-1].remove(element)  # Or the whole tree would stay in memory.
