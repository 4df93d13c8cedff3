"""Read what a user gives each part of a split: a fraction, names, or a file of names."""

import os
from collections.abc import Iterable, Mapping
from numbers import Real
from pathlib import Path
from typing import Any

from episodic.corpus.selecting import names_in
from episodic.errors import DataError
from episodic.readers.discovery.name_lists import classes_named, lines_in, names_in_json

Share = float | Iterable[str | int] | os.PathLike[str] | None
Shares = Mapping[str, float | list[str]]


class PublishedNames(list[str]):
    """Names from a file, whose author may have had the classes in other folders."""

    def among(self, classes: list[str]) -> list[str]:
        """Return the classes that the names stand for. A name of none is kept, to be reported."""
        found = zip(self, classes_named(self, classes), strict=True)
        return list(dict.fromkeys(own for name, named in found for own in named or [name]))


def read_shares(by: str, **shares: Share) -> Shares:
    """Return each split's share as a fraction or a list of names."""
    return {split: _read_share(by, share) for split, share in shares.items()}


def _read_share(by: str, share: Any) -> float | list[str]:
    if isinstance(share, Real | None):
        return float(share or 0)
    if isinstance(share, os.PathLike) or (isinstance(share, str) and os.path.isfile(share)):
        return PublishedNames(names_in(by, _names_at(Path(share))))
    return names_in(by, share)


def _names_at(path: Path) -> list[str]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise DataError(f"Cannot read names from {str(path)!r}: {error}") from error
    if path.suffix.lower() != ".json":
        return lines_in(text)
    if (names := names_in_json(text)) is None:
        raise DataError(
            f'{str(path)!r} holds no list of names. Write it as ["a", "b"], or as '
            '{"class_names": ["a", "b"]}.'
        )
    return names
