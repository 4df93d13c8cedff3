"""The errors this package raises, and the helpers that word them alike."""

import operator
from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches
from itertools import islice
from numbers import Real
from typing import Any

MOST_LISTED = 20


class EpisodicError(ValueError):
    """Something was asked that cannot be done. The message gives the cause and a remedy."""


class DataError(EpisodicError):
    """The data or a store cannot be read as it is."""


class SamplingError(EpisodicError):
    """The corpus cannot supply the episodes or batches asked for."""


def printable(text: str) -> str:
    r"""Return `text` with the characters that would steer a terminal spelt out.

    >>> print(printable("red\x1b[31m"))
    red\x1b[31m
    """
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def counted(number: int, noun: str) -> str:
    """Return, say, '1 class' or '2,000 classes'."""
    ending = "" if number == 1 else "es" if noun.endswith(("s", "ch")) else "s"
    return f"{number:,} {noun}{ending}"


def listed(names: Collection[object]) -> str:
    """Return the first few `names`, quoted, and a count of the rest."""
    shown = ", ".join(map(repr, islice(names, MOST_LISTED)))
    return shown + (f" and {len(names) - MOST_LISTED:,} more" if len(names) > MOST_LISTED else "")


def bulleted(items: Sequence[object]) -> str:
    """Return the first few `items`, one a line, and a count of the rest."""
    lines = [printable(str(item)) for item in items[:MOST_LISTED]]
    if len(items) > MOST_LISTED:
        lines.append(f"... and {len(items) - MOST_LISTED:,} more")
    return "".join(f"\n  {line}" for line in lines) + "\n"


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """Return the message for a `name` that is not among the `known` ones."""
    choices = list(known)
    nearest = get_close_matches(str(name), choices, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return f"There is no {kind} {name!r}.{hint} Choose from: {listed(choices) or 'none'}."


def whole_number(name: str, value: Any, *, least: int | None = 0) -> int:
    """Return the argument `name` as an `int`, or refuse it."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise EpisodicError(f"{name} must be a whole number, not {value!r}.")
    number = operator.index(value)
    if least is not None and number < least:
        raise EpisodicError(f"{name} must be at least {least}, not {number}.")
    return number


def share(name: str, value: Any) -> float:
    """Return the argument `name`, or refuse it unless it is a number from 0 to 1."""
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise EpisodicError(f"{name} must be from 0 to 1, not {value!r}.")
    return float(value)


def one_of(name: str, value: object, choices: Sequence[object]) -> None:
    """Refuse the argument `name` unless it is one of `choices`."""
    if value not in choices:
        raise EpisodicError(f"{name} must be one of {listed(choices)}, not {value!r}.")
