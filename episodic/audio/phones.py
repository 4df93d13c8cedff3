"""TIMIT's 61 phones, and the sets of 48 and 39 that they are folded into."""

from episodic.audio.units import Units
from episodic.columns import IGNORED
from episodic.errors import EpisodicError, one_of

SETS = (61, 48, 39)

_IN_ALL_SETS = "aa ae ah aw ay b ch d dh dx eh er ey f g hh ih iy jh k l m n "
_IN_ALL_SETS += "ng ow oy p r s sh t th uh uw v w y z"
# What each other phone becomes in the sets of 48 and 39. The glottal stop is deleted.
_FOLDED = {
    "ao": ("ao", "aa"),
    **dict.fromkeys(("ax", "ax-h"), ("ax", "ah")),
    "axr": ("er", "er"),
    **dict.fromkeys(("bcl", "dcl", "gcl"), ("vcl", "sil")),
    **dict.fromkeys(("kcl", "pcl", "tcl"), ("cl", "sil")),
    "el": ("el", "l"),
    "em": ("m", "m"),
    "en": ("en", "n"),
    "eng": ("ng", "ng"),
    "epi": ("epi", "sil"),
    **dict.fromkeys(("h#", "pau"), ("sil", "sil")),
    "hv": ("hh", "hh"),
    "ix": ("ix", "ih"),
    "nx": ("n", "n"),
    "ux": ("uw", "uw"),
    "zh": ("zh", "sh"),
    "q": ("", ""),
}
_TABLE = [(phone,) * 3 for phone in _IN_ALL_SETS.split()] + [
    (p, *rest) for p, rest in _FOLDED.items()
]


class Phones(Units):
    """TIMIT's phones in the set of `size` 61, 48 or 39: sorted, with silence moved to 0."""

    def __init__(self, size: int = 61) -> None:
        one_of("size", size, SETS)
        self._folded = {row[0]: row[SETS.index(size)] for row in _TABLE}
        silence = "pau" if size == 61 else "sil"
        super().__init__([silence, *sorted({*self._folded.values()} - {silence, ""})])

    def split(self, text: str) -> list[str]:
        return list(filter(None, (self._folded.get(phone, phone) for phone in text.split())))


def phone_map(source: int, target: int) -> list[int]:
    """Return each phone's number in the smaller `target` set, or -100 if it is deleted there."""
    old, new = Phones(source).names, Phones(target).names
    if source < target:
        raise EpisodicError(f"The {source} phones cannot be mapped to the larger set of {target}.")
    folded = {row[SETS.index(source)]: row[SETS.index(target)] for row in _TABLE}
    return [new.index(folded[phone]) if folded[phone] else IGNORED for phone in old]
