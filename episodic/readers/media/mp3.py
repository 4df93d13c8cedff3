"""Find an MP3's true length by walking its frames.

libsndfile stops at the length that a Xing header gives. Without one it guesses from the size of
the first frame, which at a variable bitrate can be many times too short or too long.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from episodic.errors import DataError

CUT_SHORT = "it is cut short; copy it again"
CHANGES_MIDWAY = "its sample rate or channels change midway; save each part on its own"
MOST_FRAME_SAMPLES = 1152

# In kbit/s, by whether it is MPEG-1 and by layer.
_BITRATES = {
    (True, 1): (32, 64, 96, 128, 160, 192, 224, 256, 288, 320, 352, 384, 416, 448),
    (True, 2): (32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384),
    (True, 3): (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
    (False, 1): (32, 48, 56, 64, 80, 96, 112, 128, 144, 160, 176, 192, 224, 256),
    (False, 2): (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
    (False, 3): (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
}
_MPEG1_RATES = (44_100, 48_000, 32_000)
_RATE_DIVISORS = {0b11: 1, 0b10: 2, 0b00: 4}  # MPEG-1, 2 and 2.5.
# A picture in a tag can look like one frame by chance, but not like so many in a row.
_FRAMES_TO_TRUST = 4


class _Header(NamedTuple):
    size: int
    samples: int
    rate: int
    is_mono: bool


class Stream(NamedTuple):
    """Bytes from which libsndfile decodes the whole sound, as their first `samples` samples."""

    content: bytes
    samples: int


def whole_stream(content: bytes) -> Stream | None:
    """Return what to decode in place of `content`, or None if that can be decoded as it is."""
    frames = list(_frames(content))
    if not frames:  # The free format, whose frames do not give their size. Its bitrate is constant.
        return None
    first, first_frame = frames[0]
    declared, found = _declared_count(first, first_frame), len(frames) - 1
    # Encoders differ on whether the frame that holds the count is counted.
    if declared and found < declared - 1:
        raise DataError("it is damaged or cut short; copy it again")
    if declared and found <= declared + 1 and not _is_vbri(first_frame):
        return None
    if len({(header.samples, header.rate, header.is_mono) for header, _ in frames}) > 1:
        raise DataError(CHANGES_MIDWAY)
    sound = [frame for header, frame in frames if _declared_count(header, frame) is None]
    if not sound:
        return Stream(content, 0)
    # The zeros are never decoded. They make the file so large that the guess is not too short.
    size = (len(sound) + 1) * (len(sound[0]) + 4)
    return Stream(b"".join(sound).ljust(size, b"\0"), len(sound) * first.samples)


def _frames(content: bytes) -> Iterator[tuple[_Header, bytes]]:
    """Yield each frame, passing over tags and whatever else lies between them."""
    place, follows_frame = 0, False
    while 0 <= place < len(content):
        header = _header(content[place : place + 4])
        if header and (follows_frame or _starts_frames(content, place)):
            if place + header.size > len(content):
                raise DataError(CUT_SHORT)
            yield header, content[place : place + header.size]
            place, follows_frame = place + header.size, True
        else:
            place, follows_frame = _next_candidate(content, place), False


def _next_candidate(content: bytes, place: int) -> int:
    """Return where a frame could next begin, or -1."""
    if not content.startswith(b"ID3", place):
        return content.find(b"\xff", place + 1)
    size = 0
    for byte in content[place + 6 : place + 10]:
        size = size << 7 | byte & 0x7F
    return place + 10 + size


def _starts_frames(content: bytes, place: int) -> bool:
    is_start = place == 0
    for _ in range(_FRAMES_TO_TRUST):
        if not (header := _header(content[place : place + 4])):
            return False
        place += header.size
        if place == len(content) or (is_start and place > len(content)):
            break
    return True


@lru_cache(maxsize=1024)
def _header(four_bytes: bytes) -> _Header | None:
    bits = int.from_bytes(four_bytes)
    version, layer = bits >> 19 & 3, 4 - (bits >> 17 & 3)
    bitrate_index, rate_index, padding = bits >> 12 & 15, bits >> 10 & 3, bits >> 9 & 1
    is_reserved = version not in _RATE_DIVISORS or layer == 4 or rate_index == 3
    if bits >> 21 != 0x7FF or is_reserved or bitrate_index in (0, 15):
        return None
    is_mpeg1 = version == 0b11
    rate = _MPEG1_RATES[rate_index] // _RATE_DIVISORS[version]
    bytes_a_second = 125 * _BITRATES[is_mpeg1, layer][bitrate_index - 1]
    samples = {1: 384, 2: 1152, 3: 1152 if is_mpeg1 else 576}[layer]
    slot = 4 if layer == 1 else 1
    size = (samples * bytes_a_second // (rate * slot) + padding) * slot
    return _Header(size, samples, rate, is_mono=bits >> 6 & 3 == 3)


def _declared_count(header: _Header, frame: bytes) -> int | None:
    """Return how many frames a Xing or VBRI frame counts, maybe 0. A frame of sound gives None."""
    if _is_vbri(frame):
        return int.from_bytes(frame[50:54])
    mono, stereo = (21, 36) if header.rate in _MPEG1_RATES else (13, 21)
    tag = frame[mono if header.is_mono else stereo :]
    if not tag.startswith((b"Xing", b"Info")):
        return None
    has_count = int.from_bytes(tag[4:8]) & 1
    return int.from_bytes(tag[8:12]) if has_count else 0


def _is_vbri(frame: bytes) -> bool:
    """Return whether this is Fraunhofer's header, which libsndfile does not read."""
    return frame[36:40] == b"VBRI"
