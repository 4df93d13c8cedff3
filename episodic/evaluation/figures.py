"""Name and print scores alike in reports, comparisons, tables and plots."""

from collections.abc import Mapping

# A mean, and half the width of its 95 % interval.
Figure = tuple[float, float]
OptionalFigure = tuple[float | None, float | None]


def named_figures(
    accuracy: Figure, macro_f1: Figure, open_accuracy: OptionalFigure, auroc: OptionalFigure
) -> dict[str, Figure]:
    """Return the figures that exist. Beside open-set ones, the others are named "closed-set"."""
    open_set = {
        name: (mean, ci95)
        for name, (mean, ci95) in (("open-set accuracy", open_accuracy), ("open-set AUROC", auroc))
        if mean is not None and ci95 is not None
    }
    prefix = "closed-set " if open_set else ""
    return {**open_set, f"{prefix}accuracy": accuracy, f"{prefix}macro-F1": macro_f1}


def in_words(figures: Mapping[str, Figure]) -> str:
    return ", ".join(f"{name} {percent(*figure)}" for name, figure in figures.items())


def percent(mean: float, ci95: float) -> str:
    return f"{100 * mean:.2f} ± {100 * ci95:.2f} %"
