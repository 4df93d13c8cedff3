"""Turn a `layout=` into the expression that matches paths."""

import re
from difflib import get_close_matches
from functools import cache

from episodic.errors import EpisodicError, unknown
from episodic.schema.fields import PATH_FIELDS, folded


@cache
def compiled(layout: str) -> tuple[re.Pattern[str], list[str]]:
    """Return the expression that matches the end of a path, and the name of each of its groups."""
    pattern = layout.replace("\\", "/").strip("/")
    if not re.search(r"[.*]", pattern.rpartition("/")[2]):
        pattern += "/*"
    pieces, names = [], []
    for piece in re.split(r"(\{[^{}/]*\}|\*)", pattern):
        if found := re.fullmatch(r"\{(.*)\}", piece):
            names.append(_part_named(found[1], layout))
            pieces.append("([^/]+?)")
        elif {"{", "}"} & set(piece):
            raise EpisodicError(f"layout={layout!r} has a brace without its partner.")
        else:
            pieces.append("[^/]*" if piece == "*" else f"(?i:{re.escape(piece)})")
    if any(names.count(name) > 1 for name in PATH_FIELDS):
        raise EpisodicError(f"layout={layout!r} names a field twice. Name each once.")
    return re.compile(f"(?:^|/){''.join(pieces)}$"), names


def _part_named(name: str, layout: str) -> str:
    """Return the field that a name in braces stands for, or else the name as it is."""
    if field := PATH_FIELDS.get(folded(name)):
        is_taken = folded(name) != field and f"{{{field}}}" in layout.lower()
        return f"other {name}" if is_taken else field
    # Short names are too easily alike, as "take" and "task" are.
    fields = sorted({field for field in PATH_FIELDS.values() if len(field) > 4})
    if get_close_matches(folded(name), fields, cutoff=0.75):
        raise EpisodicError(f"layout={layout!r}: {unknown('field', folded(name), fields)}")
    return name


def passed_over(found: re.Match[str], names: list[str]) -> str:
    """Return a path with question marks where the pattern found a field."""
    rest = found.string
    for number, name in enumerate(names, 1):
        if name in PATH_FIELDS:
            rest = (
                rest[: found.start(number)] + "?" * len(found[number]) + rest[found.end(number) :]
            )
    return rest
