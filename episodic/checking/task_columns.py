"""Find unused and kept columns that look like a task: the same labels recur under each value."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import orjson

from episodic.checking.findings import Finding, first_few
from episodic.corpus.view import View
from episodic.errors import DataError, listed
from episodic.readers.contract import SourceChangedError
from episodic.schema.fields import folded
from episodic.schema.matching import VALUE_FIELDS
from episodic.schema.names import name_of, natural_order

# A column with more values than this names something finer than tasks, such as authors.
MOST_VALUES = 32
# With fewer samples of each label under a value, no episode could be drawn from it.
LEAST_SAMPLES = 2


@dataclass
class _Tally:
    """For each task and each value of one column, how many samples each label has."""

    labels: defaultdict[object, defaultdict[str, Counter[str]]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(Counter))
    )
    splits: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    is_ruled_out: bool = False

    def add(self, value: object, task: object, split: str, label: str | None) -> None:
        if self.is_ruled_out or isinstance(value, list | dict):
            self.is_ruled_out = True
        elif label and (name := name_of(value)):
            self.labels[task][name][label] += 1
            self.splits[name].add(split)
            self.is_ruled_out = len(self.splits) > MOST_VALUES

    @property
    def looks_like_a_task(self) -> bool:
        # Values that have their splits to themselves never meet in an episode.
        values_in_split = Counter(split for own in self.splits.values() for split in own)
        if self.is_ruled_out or max(values_in_split.values(), default=0) < 2:
            return False
        return any(map(_labels_recur, self.labels.values()))


def _labels_recur(by_value: dict[str, Counter[str]]) -> bool:
    labels = set[str]().union(*by_value.values())
    if len(by_value) < 2 or by_value.keys() <= labels:  # Such as a second opinion on the label.
        return False
    shared = [name for name in labels if all(name in own for own in by_value.values())]
    fewest = min(own.total() for own in by_value.values())
    return len(shared) >= max(2, len(labels) / 2) and fewest >= LEAST_SAMPLES * len(shared)


def task_columns(view: View) -> Iterator[Finding]:
    store = view.store
    if not store.class_names:
        return
    # A column with a field's name is unused only if the user said so.
    unused = [name for name in store.reading.unused_columns if folded(name) not in VALUE_FIELDS]
    tallies = {name: _kept_tally(view, name) for name in store.kept} | _unused_tallies(view, unused)
    if found := {name: own for name, own in tallies.items() if own.looks_like_a_task}:
        message = (
            "The same labels recur under each of a column's few values, and episodes mix those. "
            f"If they are different tasks, {_remedy(view, next(iter(found)))}."
        )
        examples = first_few(
            f"{name!r}: {listed(sorted(own.splits, key=natural_order))}"
            for name, own in found.items()
        )
        yield Finding("column-like-a-task", "warning", len(found), message, examples)


def _remedy(view: View, name: str) -> str:
    fields = view.store.reading.fields
    if "task" in fields:  # Naming another column for it would merge the tasks that there are.
        keep = "" if name in fields else f"load with keep=[{name!r}], and "
        return f"{keep}take one at a time with corpus.select(**{{{name!r}: value}})"
    if any(origin.startswith("the path") for origin in fields.get(name, ())):
        return f"write {{task}} for {{{name}}} in the layout, and take {name!r} out of keep="
    return f"load with columns={{'task': {name!r}}}"


def _kept_tally(view: View, name: str) -> _Tally:
    store, tally = view.store, _Tally()
    for rows in store.in_pieces(view.rows()):
        samples = zip(
            store.kept_values(name, rows),
            store.tasks_of(rows).tolist(),
            view.split_of_row[rows].tolist(),
            store.classes_of(rows).tolist(),
            strict=True,
        )
        for value, task, split, number in samples:
            label = store.class_names[number] if number >= 0 else None
            tally.add(value, task, view.splits[split], label)
        if tally.is_ruled_out:
            break
    return tally


def _unused_tallies(view: View, names: list[str]) -> dict[str, _Tally]:
    """Read the data again, for as long as any of these columns could be a task."""
    store, rows = view.store, view.rows()
    if not names or store.reread is None:
        return {}
    split_of = dict(
        zip(store.identities(rows).tolist(), view.split_of_row[rows].tolist(), strict=True)
    )
    tallies, has_read = {name: _Tally() for name in names}, False
    with suppress(DataError, SourceChangedError, OSError):  # The data has gone, or changed.
        for records in store.reread(names):
            has_read |= bool(records)
            for record in records.items:
                if (split := split_of.get(record["identity"])) is None:
                    continue
                cell = records.cells[record["cell"]]
                for tally, kept in zip(tallies.values(), record["kept"], strict=True):
                    if kept and not tally.is_ruled_out:
                        tally.add(
                            orjson.loads(kept), cell.task_parts, view.splits[split], cell.label
                        )
            if all(tally.is_ruled_out for tally in tallies.values()):
                break
    if not has_read and len(names) > 1:  # One that cannot be kept must not hide the others.
        return {name: own for one in names for name, own in _unused_tallies(view, [one]).items()}
    return tallies
