"""The episodes that `evaluate` scores and `freeze` saves, as their shared options describe them."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from click import option

import episodic
from episodic.cli.options import POSITIVE, Amount, chosen_ways
from episodic.errors import EpisodicError, counted, listed

if TYPE_CHECKING:
    from episodic import Corpus, Episodes

split_option = option("--split", help="The default is test, or the only one.")
count_option = option("--episodes", "count", default=600, type=POSITIVE, help="How many episodes.")


@dataclass(frozen=True)
class EpisodeRequest:
    """Where the episodes come from, and all of their shape but the shots.

    Attributes:
        class_files: Files that each list the classes of one class split.
    """

    split: str | None
    class_files: list[Path]
    ways: Amount | None
    queries: Amount
    count: int
    seed: int
    small: Literal["raise", "skip"]

    def eligible(self, corpus: "Corpus") -> "Corpus":
        """Return the splits that the episodes may draw from."""
        if self.class_files:
            return corpus
        split = self.split or ("test" if "test" in corpus.splits else None)
        return corpus.select(split=corpus.view.split_named(split))

    def streams(self, corpus: "Corpus", shots: int) -> list["Episodes"]:
        """Return the episodes of each class split, or without any those of the one split."""
        corpus = self.eligible(corpus)
        parts = [corpus.split("class", test=file, merge=True) for file in self.class_files]
        return [
            self._episodes(part, shots, self.seed + number)
            for number, part in enumerate(parts or [corpus])
        ]

    def _episodes(self, corpus: "Corpus", shots: int, seed: int) -> "Episodes":
        episodes = episodic.Episodes(
            corpus,
            ways=chosen_ways(self.ways, corpus, None),
            shots=shots,
            queries=self.queries,
            count=self.count,
            seed=seed,
            small=self.small,
        )
        if names := [each.task if each.label is None else each.label for each in episodes.skipped]:
            message = f"Left out as too small for {counted(shots, 'shot')}: {listed(names)}."
            warnings.warn(message, stacklevel=1)
        return episodes


def class_files(folder: Path | None, split: str | None) -> list[Path]:
    """Return the split's `labels.*.txt` in `folder`, or else in each of its subfolders."""
    from episodic.schema.names import split_name

    if folder is None:
        return []
    wanted = split_name(split or "test")
    found = sorted(folder.glob("labels.*.txt")) or sorted(folder.glob("*/labels.*.txt"))
    if files := [file for file in found if split_name(file.name.split(".")[1]) == wanted]:
        return files
    raise EpisodicError(f"There is no labels.{wanted}.txt in {str(folder)!r} or its folders.")
