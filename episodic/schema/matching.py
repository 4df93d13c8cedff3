"""`Schema`: the one place that decides which column or path part gives which field."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from episodic.errors import DataError, EpisodicError, listed, unknown
from episodic.schema.context import Context
from episodic.schema.fields import FIELDS, INPUT_OF_KIND, SPEAKERS, WORD_LISTS, declared, folded
from episodic.schema.names import split_in

# The user's `columns=`. A number is a position in a table without a header.
Chosen = Mapping[str, str | int | None]

# What `corpus.values` gives beside the kept columns.
VALUE_FIELDS = ("file", "id", "label", "group", "split", "task", "teacher", "language")
# What `export` writes beside those.
_WRITTEN_FIELDS = ("text", "text_pair", "augmented", "teacher_encoding")
# The media column stands for these, so no other column is matched to them.
_MEDIA_INPUTS = ("image", "audio", "features", "file")
_ONE_CLASS_OF_A_TEACHER = re.compile(
    r"(?i)(teacher[\s_]?)?(logit|prob|probability)s?([\s_.-].+|\d+)"
)
_HALVES = ("premise", "sentence", "sentence1", "texta")
_PARTNERS = {
    "question": ("passage", "context", "sentence"),
    "passage": ("question",),
    "context": ("question",),
}
_NEVER_LABELS = re.compile(r"(source(sentence)?|index|indexlevel\d|unnamed:\d+|field:.*|)")


class Match(NamedTuple):
    """Where the rows that have certain columns get each field.

    Attributes:
        columns: The column of each field that has one.
        from_path: The value of each field that the path gives.
        kept: The column of each name in `keep=` that has one.
        unused: The other columns.
        group_is_speaker: Whether the group is a speaker that the user did not ask for.
        partners: The unused columns that, going by names, may hold the other half of a pair.
    """

    columns: dict[str, str]
    from_path: dict[str, Any]
    kept: dict[str, str]
    unused: list[str]
    group_is_speaker: bool
    partners: list[str]

    @property
    def used(self) -> list[str]:
        return list(dict.fromkeys([*self.columns.values(), *self.kept.values()]))


@dataclass(frozen=True, kw_only=True)
class Schema:
    """The arguments of `load` that say what is which field, for one `kind` of sample."""

    columns: Chosen = field(default_factory=dict)
    keep: Sequence[str] = ()
    unlabelled: Sequence[str] | None = None
    augmented: bool = False
    kind: str = "text"

    def __post_init__(self) -> None:
        example = 'columns= maps our names to the file\'s, as in {"text": "sentence"}.'
        if not isinstance(self.columns, Mapping):
            raise EpisodicError(example)
        object.__setattr__(self, "columns", dict(self.columns))  # As JSON can hold it.
        for name, column in self.columns.items():
            if name not in FIELDS:
                raise EpisodicError(f"{unknown('field', name, FIELDS)} {example}")
            if not isinstance(column, str | int | None):
                raise EpisodicError(f"columns[{name!r}] must be a column's name, not {column!r}.")
        for name in self.keep:
            if not isinstance(name, str) or name.lower() in (*VALUE_FIELDS, *_WRITTEN_FIELDS):
                raise EpisodicError(
                    f"keep= takes the names of columns other than our fields, unlike {name!r}."
                )

    def check_kind(self) -> None:
        """Refuse a `columns=` that names a field which this kind of sample cannot have."""
        for name, column in self.columns.items():
            if column is not None and self.kind not in FIELDS[name].kinds:
                raise EpisodicError(
                    f"The data holds {self.kind}, and only {' or '.join(FIELDS[name].kinds)} have "
                    f"the field {name!r}. Take it out of columns=."
                )

    @property
    def sample_fields(self) -> tuple[str, ...]:
        """The fields of which a table needs one: the sample itself, or its file."""
        return ("text",) if self.kind == "text" else (INPUT_OF_KIND[self.kind], "file")

    def recognises(self, column: str, name: str) -> bool:
        """Return whether the field `name` would be found in `column`."""
        chosen = self.columns.get(name)
        names = FIELDS[name].usual_names(self.kind) if chosen is None else [folded(str(chosen))]
        return folded(column) in names

    def holds_samples(self, column: str) -> bool:
        chosen = [name for name in self.sample_fields if self.columns.get(name) is not None]
        return any(self.recognises(column, name) for name in chosen or self.sample_fields)

    def sample_column(self, present: Collection[str], table: str = "it") -> str | None:
        """Return the column of a manifest that names its files, if it has one."""
        found = list(filter(self.holds_samples, present))
        if len(found) > 1:
            raise DataError(
                f"{table} could name its files in any of the columns {listed(found)}; choose one, "
                f"as in columns={{'file': {found[0]!r}}}"
            )
        return found[0] if found else None

    def match(self, present: Collection[str], context: Context) -> Match:
        """Return the fields of rows that have the columns `present`, or raise `DataError`."""
        from_path = dict(context.implied + context.fixed)
        columns = {} if self.kind == "text" else {INPUT_OF_KIND[self.kind]: context.media_column}
        others = [column for column in present if column not in columns.values()]
        for name in FIELDS:
            if name not in _MEDIA_INPUTS and (
                candidates := self._candidates(name, others, context)
            ):
                # Ids link translations and copies. Without those, any of them will do.
                has_links = {"language", "augmented"} & columns.keys() or "language" in from_path
                if len(candidates) > 1 and (name != "id" or has_links):
                    raise DataError(
                        f"its {name} could be any of the columns {listed(candidates)}; "
                        f"choose one, as in columns={{{name!r}: {candidates[0]!r}}}"
                    )
                columns[name] = candidates[0]
        if "group" in columns and columns["group"] == columns.get("label"):
            del columns["group"]  # A class has to be on both sides of an episode.
        is_single = self.kind == "text" and "text_pair" not in (*columns, *self.columns)
        if (
            is_single
            and "text" not in self.columns
            and folded(columns.get("text", "")) == "sentence"
        ):
            free = [column for column in others if column not in columns.values()]
            for question in _columns_named("question", free)[:1]:  # As in QNLI.
                columns["text"], columns["text_pair"], is_single = question, columns["text"], False
        kept = {name: column for name in self.keep if (column := _column_named(name, others))}
        used = {*columns.values(), *kept.values()}
        is_speaker = folded(columns.get("group", "")) in SPEAKERS.split()
        unused = [column for column in (*others, *context.unread) if column not in used]
        match = Match(
            columns=columns,
            from_path=from_path,
            kept=kept,
            unused=unused,
            group_is_speaker=is_speaker and "group" not in self.columns,
            partners=_partners(columns.get("text", ""), unused) if is_single else [],
        )
        self._refuse_gaps(match, [*others, *context.unread], context)
        return match

    def column_of(self, name: str, present: list[str]) -> str | None:
        """Return the column that holds the field `name`, if any does."""
        return next(iter(self._candidates(name, present, Context())), None)

    def _candidates(self, name: str, present: list[str], context: Context) -> list[str]:
        """Return the columns that could hold the field `name`."""
        if (chosen := self.columns.get(name)) is not None:
            found = _columns_named(str(chosen), present)
            if not found and not (name == "label" and _may_lack_labels(present, context)):
                raise DataError(
                    f"it has no column {str(chosen)!r}, only {listed(present) or 'none'}"
                )
            return found
        if name in self.columns or name in dict(context.fixed):
            return []
        if declared(name) in present:
            return [declared(name)]
        # A column may be the group as well as something else, as a premise often is.
        taken = {folded(str(c)) for own, c in self.columns.items() if own != "group"}
        found = [c for c in present if self.recognises(c, name) and folded(c) not in taken]
        if name == "text":
            return [column for column in found if folded(column) not in WORD_LISTS] or found
        if name == "teacher_encoding":
            return [column for column in found if folded(column).startswith("teacher")] or found
        return found

    def _refuse_gaps(self, match: Match, present: list[str], context: Context) -> None:
        """Refuse rows whose text, label, logits or path may mean something that was not found."""
        if self.kind == "text" and "text" not in match.columns:
            if media := [c for c in present if folded(c) in ("image", "img", "audio")]:
                raise DataError(
                    f"its column {media[0]!r} is not read as images or sound; pass the table as a "
                    "data frame or a datasets object, without a tokenizer, and check that its "
                    "files exist"
                )
            raise DataError(
                f"it has no text among the columns {listed(present) or '(none)'}; "
                "name the right one with columns={'text': ...}, and as 'text_pair' any second one"
            )
        settled = {*match.columns, *self.columns}
        spread = list(filter(_ONE_CLASS_OF_A_TEACHER.fullmatch, match.unused))
        if len(spread) > 1 and "teacher_encoding" not in settled:
            raise DataError(
                f"its columns {listed(spread)} look like a teacher's numbers; put them in one "
                "column, logits, as JSON, or pass columns={'teacher_encoding': None} to ignore them"
            )
        targets = {"label"} if self.kind == "text" else {"label", "text", "score", "token_numbers"}
        has_target = targets & settled or "label" in match.from_path
        if not has_target and any(map(self._could_be_labels, match.unused)):
            raise DataError(
                f"it has no label among the columns {listed(present)}; name the right one with "
                "columns={'label': ...}, or pass columns={'label': None} for unlabelled data"
            )
        for name, ambiguity in context.ambiguities:
            if name not in settled:
                raise DataError(ambiguity)

    def _could_be_labels(self, column: str) -> bool:
        is_known = any(folded(column) in own.usual_names(self.kind) for own in FIELDS.values())
        return not is_known and not _NEVER_LABELS.fullmatch(folded(column))


def _may_lack_labels(present: list[str], context: Context) -> bool:
    """Return whether these are the columns of a test set that was published without labels."""
    split = context.given_split or dict(context.implied + context.fixed).get("split")
    has_labels = any(
        "label" in folded(c) or folded(c) in FIELDS["label"].usual_names("text") for c in present
    )
    return split_in(str(split)) == "test" and not has_labels


def _partners(text: str, unused: list[str]) -> list[str]:
    """Return the columns that could pair with the column `text`."""
    name = folded(text)
    if name in _HALVES:
        return unused
    names = set(_PARTNERS.get(name, ()))
    if not name.isdecimal():  # Such as question1 and question2, or sentence_A and sentence_B.
        names |= {name.replace("1", "2"), re.sub("a$", "b", name)} - {name}
    return [column for column in unused if folded(column) in names]


def _columns_named(name: str, present: list[str]) -> list[str]:
    return [name] if name in present else [c for c in present if folded(c) == folded(name)]


def _column_named(name: str, present: list[str]) -> str | None:
    found = _columns_named(name, present)
    if len(found) > 1:
        raise DataError(f"its columns {listed(found)} could both be {name!r}; spell it as one is")
    return found[0] if found else None
