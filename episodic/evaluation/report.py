"""The scores of one method, and the paired difference between two."""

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
from episodic.atomic import write_whole
from episodic.errors import DataError, EpisodicError, counted
from episodic.evaluation.intervals import half_width

FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True, repr=False)
class Report:
    """A method's score on each episode. Means run from 0 to 1, and intervals are half-widths.

    Attributes:
        scores: Each episode's accuracy.
        f1_scores: Each episode's macro-F1.
        tasks: Each episode's task.
        languages: Each episode's language: that of its queries.
        episode_digests: A hash of each episode's samples and labels, whatever their tokenizer.
        interval: `"t"` for Student's t, or `"bootstrap"`.
    """

    scores: list[float]
    f1_scores: list[float]
    tasks: list[str]
    languages: list[str | None]
    episode_digests: list[str]
    interval: str = field(default="t")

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

    @cached_property
    def digest(self) -> str:
        """Equal for two reports exactly if they are of the same episodes."""
        return rng.digest(self.episode_digests)

    @property
    def by_task(self) -> dict[str, "Report"]:
        return self._by(self.tasks)

    @property
    def by_language(self) -> dict[str, "Report"]:
        return self._by(self.languages)

    def __repr__(self) -> str:
        accuracy, f1 = percent(self.accuracy, self.ci95), percent(self.macro_f1, self.macro_f1_ci95)
        return f"<Report of {counted(len(self.scores), 'episode')}: {accuracy}, macro-F1 {f1}>"

    def summary(self) -> dict[str, Any]:
        names = ("accuracy", "ci95", "macro_f1", "macro_f1_ci95", "digest")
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
        """Undo `to_dict`. Each item of the list that `episodic evaluate --json` prints is such."""
        if isinstance(saved, list):
            raise DataError("This is a list of reports. Give each to Report.from_dict.")
        with suppress(ValueError, LookupError, TypeError, ZeroDivisionError):
            report = cls(**{each.name: saved[each.name] for each in fields(cls)})
            checked = saved["format"], saved["digest"], saved["accuracy"]
            if checked == (FORMAT_VERSION, report.digest, report.accuracy):
                return report
        raise DataError(
            "This is not a report that save wrote: it was edited, or has a later format."
        )

    @classmethod
    def joined(cls, reports: Sequence["Report"]) -> "Report":
        """Return one report of all their episodes."""
        lists = {name: [v for r in reports for v in getattr(r, name)] for name in _PER_EPISODE}
        return cls(**lists, interval=reports[0].interval)

    def _by(self, names: Sequence[str | None]) -> dict[str, "Report"]:
        places = defaultdict(list)
        for place, name in enumerate(names):
            if name is not None:
                places[name].append(place)
        return {
            name: Report(
                **{each: [getattr(self, each)[place] for place in own] for each in _PER_EPISODE},
                interval=self.interval,
            )
            for name, own in sorted(places.items())
        }


_PER_EPISODE = ("scores", "f1_scores", "tasks", "languages", "episode_digests")


@dataclass(frozen=True, repr=False)
class Comparison:
    """How much better one method is than another, episode by episode.

    Attributes:
        difference: The first's accuracy less the second's.
        ci95: The half-width of the 95 % interval of that.
        macro_f1_difference: The same for macro-F1.
        macro_f1_ci95: Its half-width.
    """

    difference: float
    ci95: float
    macro_f1_difference: float
    macro_f1_ci95: float

    @property
    def significant(self) -> bool:
        """Whether the interval of the difference in accuracy leaves out 0."""
        return abs(self.difference) > self.ci95

    def __repr__(self) -> str:
        return f"<Paired difference in accuracy: {percent(self.difference, self.ci95)}>"


def compare(a: Report, b: Report) -> Comparison:
    """Return the paired difference `a - b`. Both must be of the same episodes."""
    if not (isinstance(a, Report) and isinstance(b, Report)):
        raise EpisodicError(
            "compare needs two reports, from evaluate, Report.load or Report.from_dict."
        )
    if a.digest != b.digest:
        raise EpisodicError(
            f"These reports are of different episodes (digests {a.digest} and {b.digest}), so they "
            "cannot be paired. Use the same split, shape, seed and count, or frozen episodes."
        )
    accuracy, f1 = np.subtract(a.scores, b.scores), np.subtract(a.f1_scores, b.f1_scores)
    return Comparison(
        float(accuracy.mean()),
        half_width(accuracy, a.interval),
        float(f1.mean()),
        half_width(f1, a.interval),
    )


def percent(mean: float, ci95: float) -> str:
    return f"{100 * mean:.2f} ± {100 * ci95:.2f} %"
