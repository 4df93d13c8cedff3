"""Use or refuse the side files whose lines name the samples' files or classes.

A list that would neither divide nor label the samples is a note, and stays unused.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from episodic.errors import DataError, listed
from episodic.readers.contract import SUBSET, ReadOptions
from episodic.readers.discovery.layout import Layout
from episodic.readers.discovery.layout_advice import class_layout, class_levels
from episodic.readers.discovery.name_lists import cells_in, classes_named
from episodic.readers.discovery.path_names import split_of
from episodic.readers.discovery.side_files import (
    NO_SPLITS,
    SideFile,
    ask_to_split_classes,
    with_ids_resolved,
)
from episodic.readers.discovery.walk import Folder
from episodic.schema.names import SPLIT_WORD, SPLITS

# A sample's file: the number of its folder, and its name.
Sample = tuple[int, str]
PROBES = 50

_WRITE_A_TABLE = (
    "To use it, write what it says as a CSV table with the columns file, label and any split, "
    "and load that table."
)


@dataclass
class SampleLists:
    """What the side files below `root` say of the samples in `folders`."""

    root: Path
    folders: list[Folder]
    options: ReadOptions
    layout: Layout

    def applied(self, lists: list[SideFile]) -> tuple[list[Folder], list[SideFile]]:
        """Return the folders with the splits and labels of `lists`, and the lists that gave any."""
        splits: dict[Sample, str] = {}
        labels: dict[Sample, tuple[str, str]] = {}
        used, of_classes, overlapping = [], [], []
        named = {file.split for file in lists}
        for file in with_ids_resolved(lists):
            if file.split == "trainval" and "train" in named:
                continue
            rows = self._rows_of_files(file)
            own_labels = self._labels(file, rows)
            own_splits = self._splits(file, rows) if self._may_split else {}
            labels |= {sample: (label, file.name) for sample, label in own_labels.items()}
            if own_labels or own_splits:
                used.append(file)
            if own_splits and not rows:
                of_classes.append(file)
            if any(splits.setdefault(sample, own) != own for sample, own in own_splits.items()):
                overlapping.append(file)
        if overlapping and of_classes:
            raise ask_to_split_classes(self.root, of_classes)
        if overlapping:
            raise DataError(
                f"{listed([file.path for file in used])} put some samples in two splits. Move out "
                f"of the folder all but one set of lists, or pass {NO_SPLITS} to use none."
            )
        return list(self._with(splits, labels)) if used else self.folders, used

    @cached_property
    def _may_split(self) -> bool:
        """Whether nothing else gives the splits, and the user has not said that there are none."""
        if "split" in self.options.schema.columns or "{split}" in (self.options.layout or ""):
            return False
        return not all(map(self._has_split, self.folders))

    def _class_of(self, folder: Folder) -> str:
        others = self.layout.split_levels + self.layout.wrapper_levels
        return "/".join(class_levels(folder.parts, others))

    def _has_split(self, folder: Folder) -> bool:
        notes = next(iter(folder.notes.values()), [{}])[0]
        has_column = self.options.schema.column_of("split", list(notes)) or SUBSET in notes
        return bool(has_column or (not notes and any(map(split_of, folder.parts))))

    @cached_property
    def _by_name(self) -> dict[str, list[Sample]]:
        found = defaultdict(list)
        for number, folder in enumerate(self.folders):
            for name in folder.files:
                found[name].append((number, name))
                found[name.rpartition(".")[0]].append((number, name))
        return found

    @cached_property
    def _by_class(self) -> dict[str, list[Sample]]:
        found = defaultdict(list)
        for number, folder in enumerate(self.folders):
            of_path = self._class_of(folder)
            first = next(iter(folder.notes.values()), [{}])[0]
            column = self.options.schema.column_of("label", list(first)) if first else None
            for name in folder.files:
                label = folder.notes.get(name, [{}])[0].get(column, "") if column else of_path
                found[str(label)].append((number, name))
        found.pop("", None)
        return found

    def _sample_named(self, cell: str, file: SideFile) -> Sample | None:
        *folders, name = cell.replace("\\", "/").split("/")
        is_index = name.isdecimal() and len(self._by_class) > 1
        if not folders and (is_index or name in self._by_class):
            return None  # An index or a class, though some file may be named alike.
        found = self._by_name.get(name, [])
        for clue in (folders[-1:], folders[-2:], folders[-3:]):
            if len(found) > 1 and clue:
                found = [s for s in found if list(self.folders[s[0]].parts[-len(clue) :]) == clue]
        if len(found) > 1:
            found = [s for s in found if self.folders[s[0]].path.startswith(file.folder.path)]
        return found[0] if len(found) == 1 else None

    def _row(self, line: str, file: SideFile) -> tuple[Sample, list[str]] | None:
        for cells in ([line], cells_in(line), line.rsplit(" ", 1)):
            for at, cell in enumerate(cells):
                if sample := self._sample_named(cell, file):
                    return sample, cells[:at] + cells[at + 1 :]
        return None

    def _rows_of_files(self, file: SideFile) -> dict[Sample, list[str]]:
        """Return the other cells of each line that names a sample's file."""
        probes = file.entries[:: max(len(file.entries) // PROBES, 1)]
        if not any(self._row(line, file) for line in probes):
            return {}
        return dict(filter(None, (self._row(line, file) for line in file.entries)))

    def _splits(self, file: SideFile, rows: dict[Sample, list[str]]) -> dict[Sample, str]:
        in_cells = {
            sample: SPLITS[cell.lower()]
            for sample, cells in rows.items()
            for cell in cells
            if cell.lower() in SPLITS and cell not in self._by_class
        }
        if in_cells and len(in_cells) == len(rows):
            return in_cells
        if rows and file.split:
            return dict.fromkeys(rows, file.split)
        if file.split:
            named = classes_named(file.entries, self._by_class)
            classes = dict.fromkeys(name for own in named for name in own)
            # All the classes, or a stray word that is one, divide nothing.
            is_list = 2 * len(classes) >= min(len(file.entries), len(self._by_class) / 5)
            if classes and is_list and len(classes) < len(self._by_class):
                return {sample: file.split for name in classes for sample in self._by_class[name]}
        if self._divides_unclearly(file, rows):
            raise DataError(
                f"{file.path!r} seems to divide the samples into splits, but not in a way that can "
                f"be read. {_WRITE_A_TABLE} To do without splits, pass {NO_SPLITS}."
            )
        return {}

    def _divides_unclearly(self, file: SideFile, rows: dict[Sample, list[str]]) -> bool:
        name = file.name.lower()
        if "split" not in name and not SPLIT_WORD.search(name):
            keyed_by_split = name.endswith(".json") and SPLIT_WORD.search(" ".join(file.keys))
            return bool(keyed_by_split and (rows or set(file.entries) & self._by_class.keys()))
        if rows or self._has_line_per_sample(file):
            return True
        cells = {cell for line in file.entries for cell in cells_in(line)}
        return not file.split and len(cells & self._by_class.keys()) > 1

    def _has_line_per_sample(self, file: SideFile) -> bool:
        count = sum(len(folder.files) for folder in self.folders)
        return count > len(self._by_class) and len(file.entries) - count in (0, 1) and count > 2

    def _labels(self, file: SideFile, rows: dict[Sample, list[str]]) -> dict[Sample, str]:
        if self.options.layout or ("label" in self.options.schema.columns and not rows):
            return {}
        if self.layout.kind == "text" or any(folder.notes for folder in self.folders):
            return {}
        is_table = file.name.lower().endswith((".csv", ".tsv", ".jsonl", ".ndjson"))
        others = {
            sample: [cell for cell in cells if cell.lower() not in SPLITS or cell in self._by_class]
            for sample, cells in rows.items()
        }
        firsts = {sample: cells[0] for sample, cells in others.items() if cells}
        values = set(firsts.values())
        has_classes = len(self._by_class) > 1
        if not rows:
            repeats = len({cells_in(line)[-1] for line in file.entries if cells_in(line)})
            is_column = 1 < repeats < len(file.entries) and self._has_line_per_sample(file)
            if is_column and not has_classes:
                raise self._unread(file)
            return {}
        is_short = all(len(cells) == 1 for cells in others.values())
        if has_classes and all(self._class_of(self.folders[number]) for number, _ in rows):
            pairs = {(number, label) for (number, _), label in firsts.items()}
            differs = len(values) < len(firsts) and len(pairs) > len({n for n, _ in pairs})
            if (is_table and firsts) or (is_short and differs):
                raise self._unread(file)
            return {}
        are_classes = values <= self._by_class.keys() or (is_short and len(values) < len(firsts))
        if firsts and are_classes and not is_table:
            return firsts
        if firsts or (file.name.lower().endswith(".json") and not file.split):
            raise self._unread(file)
        return {}

    def _unread(self, file: SideFile) -> DataError:
        layout = class_layout(self.folders)
        if layout:
            without = f'To take classes from the folders instead, pass layout="{layout}".'
        else:
            without = "To do without it, move it out of the folder."
        column = ""
        header = cells_in(file.entries[0])
        if file.name.lower().endswith((".csv", ".tsv")) and not self._row(file.entries[0], file):
            cells = cells_in(file.entries[-1])
            found = [
                n for n, cell in zip(header, cells, strict=False) if self._sample_named(cell, file)
            ]
            column = found[0] if found else ""
        files = f", files={str(self.root)!r}" if len(self.folders) > 1 else ""
        use = f"To use it, call load({file.path!r}, columns={{'file': {column!r}}}{files})."
        return DataError(
            f"{file.path!r} lists files, but is not read. {use if column else _WRITE_A_TABLE} "
            f"{without}"
        )

    def _with(
        self, splits: dict[Sample, str], labels: dict[Sample, tuple[str, str]]
    ) -> Iterator[Folder]:
        """Yield the folders, each cut into one for every split and list of labels."""
        for number, folder in enumerate(self.folders):
            pieces: dict[tuple[str | None, str], list[str]] = defaultdict(list)
            for name in folder.files:
                pieces[splits.get((number, name)), labels.get((number, name), ("", ""))[1]].append(
                    name
                )
            for (split, source), names in pieces.items():
                piece = folder._replace(files={name: folder.files[name] for name in names})
                if split:
                    piece = piece._replace(split=split, split_source="the lists beside the samples")
                if source:
                    notes = {name: [{"label": labels[number, name][0]}] for name in names}
                    split = split or next(filter(None, map(split_of, folder.parts)), None)
                    piece = piece._replace(notes=notes, published=source, split=split)
                yield piece
