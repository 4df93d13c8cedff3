"""Plot accuracy against shots."""

import os
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

from episodic.atomic import write_whole
from episodic.errors import one_of, printable
from episodic.evaluation.report import Report
from episodic.extras import optional


def new_figure(path: str | os.PathLike[str]) -> Any:
    """Return an empty figure, or refuse at once if it could not be saved at `path`."""
    one_of("The plot's ending", Path(path).suffix.lower(), (".png", ".svg", ".pdf"))
    return optional("matplotlib.figure", "plot").Figure((6, 4), dpi=150, layout="constrained")


def save_figure(figure: Any, path: str | os.PathLike[str]) -> None:
    figure.savefig(image := BytesIO(), format=Path(path).suffix[1:].lower())
    write_whole(Path(path), [image.getvalue()])


def plot_shots(reports: Mapping[str, Mapping[int, Report]], path: str | os.PathLike[str]) -> None:
    """Draw a line with 95 % intervals for each method, given as `{method: {shots: report}}`."""
    figure, lines = new_figure(path), []
    axes = figure.subplots()
    for by_shots in reports.values():
        shots = sorted(by_shots)
        means, widths = (
            [100 * getattr(by_shots[n], s) for n in shots] for s in ("accuracy", "ci95")
        )
        lines.append(axes.errorbar(shots, means, widths, marker="o", markersize=4, capsize=3))
    ticks = sorted({shots for by_shots in reports.values() for shots in by_shots})
    axes.set(xlabel="Shots", ylabel="Accuracy (%), with 95 % intervals", xticks=ticks)
    axes.grid(alpha=0.3)
    for text in axes.legend(lines, map(printable, reports)).get_texts():
        text.set_parse_math(False)
    save_figure(figure, path)
