"""The scores of one method."""

import math
import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from episodic import rng
from episodic._util.atomic import write_whole
from episodic.errors import DataError, counted
from episodic.evaluation.figures import Figure, in_words, named_figures
from episodic.evaluation.intervals import half_width, half_width_of_known, mean_of_known

FORMAT_VERSION = 2
_SINCE_FORMAT_2 = ("open_scores", "auroc_scores", "support_tasks")
_PER_EPISODE = ("scores", "f1_scores", "tasks", "languages", "episode_digests", *_SINCE_FORMAT_2)


@dataclass(frozen=True, kw_only=True, repr=False)
class Report:
    """A method's score on each episode. Means run from 0 to 1, and intervals are half-widths.

    Attributes:
        scores: Each episode's accuracy, among its ways and on the queries that have a label.
        f1_scores: Each episode's macro-F1, on the same queries.
        open_scores: Each episode's accuracy on all queries, if there was a logit for "none".
        auroc_scores: Each episode's AUROC for telling its open-set queries, if it has any.
        tasks: Each episode's task: that of its queries.
        support_tasks: The task of each episode's support.
        languages: Each episode's language: that of its queries.
        episode_digests: A hash of each episode's samples and labels, whatever their tokenizer.
        interval: `"t"` for Student's t, or `"bootstrap"`.
    """

    scores: list[float]
    f1_scores: list[float]
    open_scores: list[float | None] = field(default_factory=list)
    auroc_scores: list[float | None] = field(default_factory=list)
    tasks: list[str]
    support_tasks: list[str] = field(default_factory=list)
    languages: list[str | None]
    episode_digests: list[str]
    interval: str = field(default="t")

    def __post_init__(self) -> None:
        for name in ("open_scores", "auroc_scores"):
            object.__setattr__(self, name, getattr(self, name) or [None] * len(self.scores))
        object.__setattr__(self, "support_tasks", self.support_tasks or list(self.tasks))

    @property
    def accuracy(self) -> float:
        return math.fsum(self.scores) / len(self.scores)

    @cached_property
    def ci95(self) -> float:
        return half_width(np.array(self.scores), self.interval)

    @property
    def macro_f1(self) -> float:
        return math.fsum(self.f1_scores) / len(self.scores)

    @cached_property
    def macro_f1_ci95(self) -> float:
        return half_width(np.array(self.f1_scores), self.interval)

    @property
    def open_accuracy(self) -> float | None:
        return mean_of_known(self.open_scores)

    @cached_property
    def open_accuracy_ci95(self) -> float | None:
        return half_width_of_known(self.open_scores, self.interval)

    @property
    def auroc(self) -> float | None:
        return mean_of_known(self.auroc_scores)

    @cached_property
    def auroc_ci95(self) -> float | None:
        return half_width_of_known(self.auroc_scores, self.interval)

    @cached_property
    def digest(self) -> str:
        """Equal for two reports exactly if they are of the same episodes."""
        return rng.digest(self.episode_digests)

    @property
    def by_task(self) -> dict[str, "Report"]:
        """A report for each task. Across languages it is one for each pair, as in `en to de`."""
        pairs = zip(self.support_tasks, self.tasks, strict=True)
        return self._grouped_by(
            [query if support == query else f"{support} to {query}" for support, query in pairs]
        )

    @property
    def by_language(self) -> dict[str, "Report"]:
        return self._grouped_by(self.languages)

    def figures(self) -> dict[str, Figure]:
        """Return the mean and interval of each score that there is, under its printed name."""
        return named_figures(
            (self.accuracy, self.ci95),
            (self.macro_f1, self.macro_f1_ci95),
            (self.open_accuracy, self.open_accuracy_ci95),
            (self.auroc, self.auroc_ci95),
        )

    def __repr__(self) -> str:
        shown = in_words(self.figures()).removeprefix("accuracy ")
        if self.auroc is not None and self.open_accuracy is None:
            shown += '; no logit for "none", so every open-set query was accepted'
        return f"<Report of {counted(len(self.scores), 'episode')}: {shown}>"

    def summary(self) -> dict[str, Any]:
        names = ["accuracy", "ci95", "macro_f1", "macro_f1_ci95", "digest"]
        names += ["open_accuracy", "open_accuracy_ci95", "auroc", "auroc_ci95"]
        return {"episodes": len(self.scores), **{name: getattr(self, name) for name in names}}

    def to_dict(self) -> dict[str, Any]:
        """Return the means, also by task and language, and every score, as built-in values."""
        parts = {
            by: {name: part.summary() for name, part in getattr(self, by).items()}
            for by in ("by_task", "by_language")
        }
        return {"format": FORMAT_VERSION, **self.summary(), **parts, **asdict(self)}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `to_dict()` as JSON."""
        write_whole(Path(path), [orjson.dumps(self.to_dict(), option=orjson.OPT_APPEND_NEWLINE)])

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Report":
        """Read what `save` wrote, to compare it with another report."""
        try:
            return cls.from_dict(orjson.loads(Path(path).read_bytes()))
        except (OSError, ValueError) as error:
            raise DataError(f"Cannot read a report from {os.fspath(path)!r}: {error}") from error

    @classmethod
    def from_dict(cls, saved: Any) -> "Report":
        """Read what `to_dict` returned, or one item of what `episodic evaluate --json` prints."""
        if isinstance(saved, list):
            raise DataError("This is a list of reports. Give each to Report.from_dict.")
        with suppress(ValueError, LookupError, TypeError, ZeroDivisionError):
            lacking = {1: _SINCE_FORMAT_2, FORMAT_VERSION: ()}[saved["format"]]
            report = cls(**{f.name: saved[f.name] for f in fields(cls) if f.name not in lacking})
            is_complete = len({len(getattr(report, name)) for name in _PER_EPISODE}) == 1
            checked = ("digest", "accuracy", "open_accuracy", "auroc")
            if is_complete and all(saved.get(name) == getattr(report, name) for name in checked):
                return report
        raise DataError(
            "This is not a report that save wrote: it was edited, or has a later format."
        )

    @classmethod
    def joined(cls, reports: Sequence["Report"]) -> "Report":
        """Return one report of all their episodes."""
        lists = {name: [v for r in reports for v in getattr(r, name)] for name in _PER_EPISODE}
        return cls(**lists, interval=reports[0].interval)

    def _grouped_by(self, names: Sequence[str | None]) -> dict[str, "Report"]:
        places = defaultdict(list)
        for place, name in enumerate(names):
            if name is not None:
                places[name].append(place)
        return {name: self._subset(places[name]) for name in sorted(places)}

    def _subset(self, places: list[int]) -> "Report":
        lists = {name: [getattr(self, name)[place] for place in places] for name in _PER_EPISODE}
        return Report(**lists, interval=self.interval)
