"""Find which of a file's columns holds each of our fields."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from episodic.errors import DataError, EpisodicError, listed, unknown

NATIVE_TEXT = "target_sentence"

# Spelt as `folded` leaves them.
USUAL_NAMES = {
    "text": ("text", "targetsentence", "sentence", "utterance", "premise", "sentence1", "texta"),
    "text_pair": ("textpair", "hypothesis", "sentence2", "textb"),
    "label": ("label", "category", "intent", "class", "labels"),
    "split": ("split",),
    "teacher": ("teacher", "teachername"),
    "language": ("language", "targetlanguage", "lang"),
    "group": ("group",),
    "teacher_encoding": (
        *("teacherencoding", "teacherlogits", "teacherprobs", "teacherprobabilities"),
        *("logits", "probs", "probabilities", "softlabels"),
    ),
    "augmented": ("augmented",),
    "id": ("id", "idx", "indexid", "uid", "pairid", "sentenceid"),
}
MEDIA_COLUMNS = {"image": "images", "img": "images", "audio": "audio"}
_ONE_CLASS_OF_A_TEACHER = re.compile(
    r"(?i)(teacher[\s_]?)?(logit|prob|probability)s?([\s_.-].+|\d+)"
)
_NEVER_LABELS = re.compile(r"(source(sentence)?|index|indexlevel\d|unnamed:\d+|)")

# The user's `columns=`. A number is a position in a table without a header.
Chosen = Mapping[str, str | int | None]


class Keys(NamedTuple):
    """The column that holds each field, or None."""

    text: str | None
    text_pair: str | None
    label: str | None
    split: str | None
    teacher: str | None
    language: str | None
    group: str | None
    teacher_encoding: str | None
    augmented: str | None
    id: str | None


def folded(column: str) -> str:
    """Return a column's name without the case and spacing that people vary."""
    return re.sub(r"[\s_\u200b\ufeff-]+", "", column).casefold()


def check_mapping(columns: Chosen) -> None:
    """Refuse a `columns=` that names a field we do not have."""
    example = 'columns= maps our names to the file\'s, as in {"text": "sentence"}.'
    if not isinstance(columns, Mapping):
        raise EpisodicError(example)
    for field, column in columns.items():
        if field not in USUAL_NAMES:
            raise EpisodicError(f"{unknown('field', field, USUAL_NAMES)} {example}")
        if not isinstance(column, str | int | None):
            raise EpisodicError(f"columns[{field!r}] must be a column's name, not {column!r}.")


def recognised(column: str, chosen: Chosen, field: str) -> bool:
    """Return whether `column` is a name under which `field` would be found."""
    name = chosen.get(field)
    return folded(column) in (USUAL_NAMES[field] if name is None else (folded(str(name)),))


def find_keys(
    present: Collection[str], chosen: Chosen, settled: Collection[str], implied: Collection[str]
) -> Keys:
    """Match the columns `present` to fields, except those that the path has `settled`."""
    named = {field: str(column) for field, column in chosen.items() if column is not None}
    taken = {folded(column) for field, column in named.items() if field != "group"}
    found: dict[str, str | None] = {}
    in_path = {*settled, *implied}
    for field, usual in USUAL_NAMES.items():
        wanted = named.get(field)
        candidates: list[str]
        if wanted is None and (field in settled or field in chosen):
            candidates = []
        elif wanted is not None and wanted in present:
            candidates = [wanted]
        elif wanted:
            candidates = [column for column in present if folded(column) == folded(wanted)]
            if not candidates:
                raise DataError(f"it has no column {wanted!r}, only {listed(present)}")
        else:
            candidates = [c for c in present if folded(c) in usual and folded(c) not in taken]
        if field == "teacher_encoding":
            candidates = [c for c in candidates if folded(c).startswith("teacher")] or candidates
        # Ids link translations and copies. Without those, any of them will do.
        has_links = found.get("language") or found.get("augmented") or "language" in in_path
        if len(candidates) > 1 and (field != "id" or has_links):
            raise DataError(
                f"its {field} could be any of the columns {listed(candidates)}; "
                f"choose one, as in columns={{{field!r}: {candidates[0]!r}}}"
            )
        found[field] = candidates[0] if candidates else None

    if found["text"] is None and (media := [c for c in present if folded(c) in MEDIA_COLUMNS]):
        raise DataError(
            f"its column {media[0]!r} is not read as images or sound; pass the table as a data "
            "frame or a datasets object, without a tokenizer, and check that its files exist"
        )
    if found["text"] is None:
        raise DataError(
            f"it has no text among the columns {listed(present) or '(none)'}; "
            "name the right one with columns={'text': ...}"
        )
    if found["teacher_encoding"] is None and "teacher_encoding" not in chosen:
        spread = [c for c in present if _ONE_CLASS_OF_A_TEACHER.fullmatch(c)]
        if len(spread) > 1:
            raise DataError(
                f"its columns {listed(spread)} look like a teacher's numbers; put them in one "
                "column, logits, as JSON, or pass columns={'teacher_encoding': None} to ignore them"
            )
    known = {name for usual in USUAL_NAMES.values() for name in usual}
    known |= set(map(folded, named.values()))
    others = [c for c in map(folded, present) if c not in known and not _NEVER_LABELS.fullmatch(c)]
    if found["label"] is None and others and "label" not in {*settled, *implied, *chosen}:
        raise DataError(
            f"it has no label among the columns {listed(present)}; name the right one with "
            "columns={'label': ...}, or pass columns={'label': None} for unlabelled data"
        )
    return Keys(**found)
