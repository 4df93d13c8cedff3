"""`Corpus`: a read-only view of a store."""

import os
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from episodic._util.markup import html_table
from episodic.columns import Array
from episodic.corpus.saving import save_view
from episodic.corpus.selecting import names_in, renamed, selected, values_of
from episodic.corpus.shares import Share, read_shares
from episodic.corpus.splitting import (
    WAYS_TO_SPLIT,
    divided,
    warn_of_divided_groups,
)
from episodic.corpus.summary import class_sizes, task_table
from episodic.corpus.view import HIDDEN, View
from episodic.errors import EpisodicError, counted, listed, one_of, unknown, whole_number
from episodic.rng import Ints
from episodic.schema.names import split_name
from episodic.schema.reading import Reading
from episodic.schema.records import Rejected
from episodic.store.format import Store


class Corpus:
    """Samples that were read and encoded once. Get one from `load` or `open_store`.

    Sample ids count from 0 in file order, and a sample keeps its id in every view. A corpus
    pickles as the path of its store.
    """

    def __init__(self, of: Store | View) -> None:
        self.view = View(of) if isinstance(of, Store) else of

    def __len__(self) -> int:
        return self.view.size

    def __repr__(self) -> str:
        sizes = (f"{split!r}: {self.view.tally(split).counts.sum():,}" for split in self.splits)
        samples, tasks = counted(len(self), "sample"), counted(len(self.tasks()), "task")
        return f"<Corpus of {samples} in {tasks}; {', '.join(sizes)}>"

    def _repr_html_(self) -> str:
        return html_table(task_table(self.view), caption=repr(self)[1:-1])

    @property
    def splits(self) -> list[str]:
        """The names of the splits. A corpus without any has the one split `"all"`."""
        return list(self.view.splits)

    @property
    def fingerprint(self) -> str:
        """A digest of the samples and their encoding, whatever their files and order."""
        return self.view.fingerprint

    @property
    def path(self) -> Path:
        """The folder of the store."""
        return self.view.store.path

    @property
    def rejected(self) -> list[Rejected]:
        """The `file`, `line` and `reason` of everything that `on_error="skip"` left out."""
        return list(self.view.store.rejected)

    @property
    def notes(self) -> dict[str, Any]:
        """What the encoder recorded, such as the `sample_rate` of sound."""
        return dict(self.view.store.notes)

    @property
    def reading(self) -> Reading:
        """Which column or path part gave each field, and what was not used. Print it."""
        return self.view.store.reading

    def tasks(self, split: str | None = None) -> list[str]:
        """Return the names of the tasks in `split`, or in any."""
        return list(self._task_numbers(split))

    def classes(self, split: str | None = None, task: str | None = None) -> list[str]:
        """Return the classes that `task` has in `split`, in order of class number."""
        return list(self.class_sizes(split, task))

    def class_sizes(self, split: str | None = None, task: str | None = None) -> dict[str, int]:
        """Return how many samples each of `classes(split, task)` has."""
        numbers = self._task_numbers(split)
        if task is None and len(numbers) > 1:
            raise EpisodicError(f"The corpus has the tasks {listed(numbers)}. Name one.")
        if task is not None and task not in numbers:
            raise EpisodicError(unknown("task", task, numbers))
        number = next(iter(numbers.values())) if task is None else numbers[task]
        return class_sizes(self.view, split and self.view.split_named(split), number)

    def sample_ids(self, split: str | None = None) -> Ints:
        """Return the ids of the samples in `split`, or in any, in file order."""
        return self.view.rows(split and self.view.split_named(split))

    def texts(self, sample_ids: Any) -> list[str | tuple[str, str]]:
        """Return the text of each sample, or both texts of a pair.

        `sample_ids` is a sequence, an array or a tensor of one dimension.
        """
        return self.view.store.texts(self.checked_ids(sample_ids))

    def values(self, name: str, sample_ids: Any) -> list[Any]:
        """Return a field of each sample, or None where it has none.

        `name` is `file`, `id`, `label`, `group`, `split`, `task`, `teacher`, `language`, or a
        column that `load` was told to `keep`.
        """
        return values_of(self.view, name, self.checked_ids(sample_ids))

    def teacher_encodings(self, sample_ids: Any) -> list[Array]:
        """Return each sample's `teacher_encoding` as it was written, or an empty array."""
        store, rows = self.view.store, self.checked_ids(sample_ids)
        values, offsets = store.values("teacher_encoding"), store.offsets("teacher_encoding")
        return [values[a:b] for a, b in zip(offsets[rows], offsets[rows + 1], strict=True)]

    def checked_ids(self, sample_ids: Any) -> Ints:
        """Return `sample_ids` as an array, or refuse them."""
        return ids_below(self.view.store.size, sample_ids)

    def own_ids(self, sample_ids: Any) -> Ints:
        """Return `sample_ids` as an array, or refuse them unless this corpus shows them all."""
        rows = self.checked_ids(sample_ids)
        if absent := rows[self.view.split_of_row[rows] == HIDDEN].tolist():
            raise EpisodicError(
                f"The samples {listed(absent)} are not in this corpus. Use the corpus or the "
                "stage that they came from."
            )
        return rows

    def select(self, **field_values: Any) -> "Corpus":
        """Return the samples that match on every field given.

        The fields are `split`, `task`, `teacher`, `language`, `label`, `group` and any kept
        column. Each takes one value or several, as in `corpus.select(language=["de", "fr"])`.
        """
        wanted = {field: names_in(field, values) for field, values in field_values.items()}
        return Corpus(self.view.then(partial(selected, wanted=wanted)))

    def take(self, sample_ids: Any) -> "Corpus":
        """Return only these samples, each once and in its own split."""
        if not len(rows := self.own_ids(sample_ids)):
            raise EpisodicError("A corpus cannot be empty. Take at least one sample.")
        return Corpus(self.view.then(partial(View.only, rows=rows)))

    def split(
        self,
        by: Literal["class", "task", "language", "group", "sample"],
        *,
        train: Share = None,
        val: Share = None,
        test: Share = None,
        seed: int = 0,
        merge: bool = False,
        keep_groups: bool = True,
    ) -> "Corpus":
        """Return the corpus divided into `train`, `val` and `test`.

        Args:
            by: What goes to one part as a whole. `"sample"` divides each class in proportion,
                and keeps groups and equal texts together.
            train: A fraction, a list of names, or a file of names, as lines or JSON. Fractions
                share what the names leave.
            val: The same.
            test: The same.
            seed: Decides what the fractions get.
            merge: Whether splits that the corpus already has may be pooled.
            keep_groups: If false, `"sample"` may divide groups, as some published protocols do.
        """
        one_of("by", by, WAYS_TO_SPLIT)
        if maker := self.notes.get("split_before"):
            raise EpisodicError(
                f"That would put copies of a sample in two splits. Split before {maker}."
            )
        if len(self.splits) > 1 and not merge:
            raise EpisodicError(
                f"The corpus is already split into {listed(self.splits)}. Divide one of them, as "
                'in corpus.select(split="train").split(...), or pool them with merge=True.'
            )
        parts = read_shares(by, train=train, val=val, test=test)
        seed = whole_number("seed", seed, least=None)
        view = self.view.then(
            partial(divided, by=by, parts=parts, seed=seed, keep_groups=keep_groups)
        )
        if keep_groups:
            warn_of_divided_groups(view, by)
        return Corpus(view)

    def rename_splits(self, **new_names: str) -> "Corpus":
        """Return the corpus with some splits renamed. Splits that get one name are merged."""
        names = {self.view.split_named(old): split_name(new) for old, new in new_names.items()}
        return Corpus(self.view.then(partial(renamed, names=names)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write these samples as a store of their own, for `open_store`."""
        save_view(self.view, Path(path).expanduser().resolve())

    def _task_numbers(self, split: str | None) -> dict[str, int]:
        numbers = self.view.task_numbers(split and self.view.split_named(split))
        return {self.view.store.tasks[number].name: number for number in numbers.tolist()}


def ids_below(size: int, sample_ids: Any) -> Ints:
    """Return `sample_ids` as an array, or refuse them."""
    rows = np.array(sample_ids.tolist() if hasattr(sample_ids, "tolist") else sample_ids)
    if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
        raise EpisodicError("sample_ids must be a flat sequence of integers, such as [3, 4].")
    if wrong := rows[(rows < 0) | (rows >= size)].tolist():
        raise EpisodicError(f"Sample ids run from 0 to {size - 1}, unlike {listed(wrong)}.")
    return rows.astype(np.int64)


def checked_corpus(value: object, user: str, kind: str | None = None) -> Corpus:
    """Return `value`, or refuse it unless it is a corpus, and one of `kind` if that is given."""
    if not isinstance(value, Corpus):
        raise EpisodicError(f"{user} needs a corpus from episodic.load, not {value!r:.80}.")
    if kind not in (None, held := value.view.store.kind):
        raise EpisodicError(f"{user} needs a corpus of {kind}, and this one holds {held}.")
    return value


def open_store(path: str | os.PathLike[str]) -> Corpus:
    """Open a corpus written by `Corpus.save`. Neither its files nor its tokenizer are needed."""
    return Corpus(Store(Path(path).expanduser().resolve()))
