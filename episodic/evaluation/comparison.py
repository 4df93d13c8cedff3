"""The paired difference between two methods."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from episodic.errors import EpisodicError
from episodic.evaluation.figures import Figure, OptionalFigure, in_words, named_figures, percent
from episodic.evaluation.intervals import half_width, half_width_of_known, mean_of_known
from episodic.evaluation.report import Report


@dataclass(frozen=True, repr=False)
class Comparison:
    """How much better one method is than another, episode by episode.

    Attributes:
        difference: The first method's accuracy minus the second's.
        ci95: The half-width of the 95 % interval of that.
        macro_f1_difference: The same for macro-F1.
        macro_f1_ci95: Its half-width.
        open_accuracy_difference: The same for the accuracy on all queries, if both have one.
        open_accuracy_ci95: Its half-width.
        auroc_difference: The same for the open-set AUROC, if both have one.
        auroc_ci95: Its half-width.
    """

    difference: float
    ci95: float
    macro_f1_difference: float
    macro_f1_ci95: float
    open_accuracy_difference: float | None = None
    open_accuracy_ci95: float | None = None
    auroc_difference: float | None = None
    auroc_ci95: float | None = None

    @property
    def significant(self) -> bool:
        """Whether the interval of the difference in accuracy leaves out 0."""
        return abs(self.difference) > self.ci95

    def figures(self) -> dict[str, Figure]:
        """Return each difference that there is, with its interval, under its printed name."""
        return named_figures(
            (self.difference, self.ci95),
            (self.macro_f1_difference, self.macro_f1_ci95),
            (self.open_accuracy_difference, self.open_accuracy_ci95),
            (self.auroc_difference, self.auroc_ci95),
        )

    def __repr__(self) -> str:
        if self.auroc_difference is None:
            return f"<Paired difference in accuracy: {percent(self.difference, self.ci95)}>"
        return f"<Paired differences: {in_words(self.figures())}>"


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
        *_paired_where_known(a.open_scores, b.open_scores, a.interval),
        *_paired_where_known(a.auroc_scores, b.auroc_scores, a.interval),
    )


def _paired_where_known(
    first: Sequence[float | None], second: Sequence[float | None], interval: str
) -> OptionalFigure:
    pairs = zip(first, second, strict=True)
    differences = [a - b for a, b in pairs if a is not None and b is not None]
    return mean_of_known(differences), half_width_of_known(differences, interval)
