"""Score a method on episodes, so that anyone can check the result."""

from episodic.evaluation.baselines import logistic_regression, nearest_prototype
from episodic.evaluation.comparison import Comparison, compare
from episodic.evaluation.plot import plot_shots
from episodic.evaluation.report import Report
from episodic.evaluation.scoring import evaluate

__all__ = [
    "Comparison",
    "Report",
    "compare",
    "evaluate",
    "logistic_regression",
    "nearest_prototype",
    "plot_shots",
]
