"""`Reading`: the account of what `load` took from where, and of what it left unused."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from episodic.errors import counted, listed, printable
from episodic.schema.context import THE_FILE, Context
from episodic.schema.fields import FIELDS, declared
from episodic.schema.matching import Match

# A store names this many of the files that were not used, and counts the rest.
MOST_NAMED_FILES = 1000


@dataclass(frozen=True, kw_only=True, repr=False)
class Reading:
    """How a corpus was read. Print it.

    Attributes:
        fields: For each field and kept column, the columns or path parts that gave it.
        unused_columns: The columns that no field came from, and that were not kept.
        unused_files: The first files that were passed over.
        unused_file_count: How many there are.
    """

    fields: dict[str, list[str]] = field(default_factory=dict)
    unused_columns: list[str] = field(default_factory=list)
    unused_files: list[str] = field(default_factory=list)
    unused_file_count: int = 0

    @staticmethod
    def joined(entries: Iterable[Mapping[str, Any]], files: list[str], count: int) -> "Reading":
        """Return the reading of a corpus, given an `entry` for each set of columns that it has."""
        origins: dict[str, dict[str, None]] = {}
        unused: dict[str, None] = {}
        for own in entries:
            for name, origin in own["fields"].items():
                origins.setdefault(name, {})[origin] = None
            unused |= dict.fromkeys(own["unused"])
        order = [*(name for name in FIELDS if name in origins), *origins]
        return Reading(
            fields={name: list(origins[name]) for name in order},
            unused_columns=list(unused),
            unused_files=files,
            unused_file_count=count,
        )

    def rows(self) -> list[list[str]]:
        """Return the reading as a table, header first."""
        rows = [[name, "; ".join(origins)] for name, origins in self.fields.items()]
        if self.unused_columns:
            columns = counted(len(self.unused_columns), "column")
            rows.append(["(not used)", f"{columns}: {listed(self.unused_columns)}"])
        if self.unused_file_count:
            shown = self.unused_files[:10]
            more = " and others" if self.unused_file_count > len(shown) else ""
            files = counted(self.unused_file_count, "file")
            rows.append(["(not used)", f"{files}: {listed(shown)}{more}"])
        return [["field", "came from"], *rows]

    def __repr__(self) -> str:
        _, *rows = self.rows()
        if not rows:
            return "This store is from before stores recorded how they were read."
        width = max(len(name) for name, _ in rows)
        return "\n".join(printable(f"{name:{width}}  {origin}") for name, origin in rows)


def entry(match: Match, context: Context) -> dict[str, Any]:
    """Return what a store records of one match, with any columns of speakers and of labels."""
    fields = {
        name: f"the path, as {{{name}}} in {context.layout}"
        if context.layout
        else "the name of the file, or of a folder, sheet or key"
        for name, value in match.from_path.items()
        if value
    }
    if context.split_source:
        fields["split"] = context.split_source
    if "augmented" in fields:
        fields["augmented"] = "the folder aug"
    for name, column in (*match.columns.items(), *match.kept.items()):
        if column == THE_FILE:
            fields[name] = "the file"
        elif context.published:
            fields[name] = f"{context.published}'s {column.removeprefix(declared(''))}"
        else:
            fields[name] = "the file" if column == declared(name) else f"the column {column!r}"
    if context.given_split:
        fields["split"] = "the key that it was passed under"
    unused = [column for column in match.unused if not column.startswith(declared(""))]
    label = None if context.published else match.columns.get("label")
    label = None if label in (None, declared("label")) else printable(str(label))
    speaker = printable(match.columns["group"]) if match.group_is_speaker else None
    return {
        "fields": _storable(fields),
        "unused": _storable(unused),
        "speaker": speaker,
        "label": label,
    }


def without_speaker(own: Mapping[str, Any]) -> dict[str, Any]:
    """Return an entry whose column of speakers is not taken for the group after all."""
    if not own["speaker"]:
        return dict(own)
    fields = {name: origin for name, origin in own["fields"].items() if name != "group"}
    return {**own, "fields": fields, "unused": [*own["unused"], own["speaker"]], "speaker": None}


def _storable(texts: Any) -> Any:
    """Spell out the bytes of a wrong encoding, which JSON cannot hold."""
    if isinstance(texts, dict):
        return {name: printable(text) for name, text in texts.items()}
    return list(map(printable, texts))
