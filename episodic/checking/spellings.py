"""Find labels and groups that are probably one name, typed in two ways."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator

from episodic.checking.findings import Finding, first_few
from episodic.corpus.selecting import field_of
from episodic.corpus.view import View
from episodic.errors import listed

_CONSEQUENCES = {
    "label": "Each spelling is a class of its own",
    "group": "Each spelling is a group of its own, so they can be on both sides of an episode",
}


def similar_names(view: View) -> Iterator[Finding]:
    for field, consequence in _CONSEQUENCES.items():
        spellings = defaultdict(list)
        for name in field_of(view, field, view.rows()).names:
            spellings[_plain(name)].append(name)
        if twins := [names for names in spellings.values() if len(names) > 1]:
            message = (
                f"Some {field}s differ only by letter case, by full-width letters or by a final "
                f"full stop. {consequence}. Spell each one way."
            )
            examples = first_few(map(listed, twins))
            yield Finding(f"similar-{field}s", "warning", len(twins), message, examples)


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(". \N{IDEOGRAPHIC FULL STOP}")
