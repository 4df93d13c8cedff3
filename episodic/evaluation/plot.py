"""Plot accuracy against shots."""

import os
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

from episodic._util.atomic import write_whole
from episodic._util.extras import optional
from episodic.errors import EpisodicError, one_of, printable
from episodic.evaluation.report import Report


def new_figure(path: str | os.PathLike[str]) -> Any:
    """Return an empty figure, or refuse at once if it could not be saved at `path`."""
    one_of("The plot's ending", Path(path).suffix.lower(), (".png", ".svg", ".pdf"))
    return optional("matplotlib.figure", "plot").Figure((6, 4), dpi=150, layout="constrained")


def save_figure(figure: Any, path: str | os.PathLike[str]) -> None:
    figure.savefig(image := BytesIO(), format=Path(path).suffix[1:].lower())
    write_whole(Path(path), [image.getvalue()])


def plot_shots(reports: Mapping[str, Mapping[int, Report]], path: str | os.PathLike[str]) -> None:
    """Draw a line with 95 % intervals for each method, given as `{method: {shots: report}}`.

    Each open-set score gets a panel of its own.
    """
    figure = new_figure(path)
    curves = [
        {shots: by_shots[shots].figures() for shots in sorted(by_shots)}
        for by_shots in reports.values()
    ]
    names = (name for curve in curves for point in curve.values() for name in point)
    scores = [name for name in dict.fromkeys(names) if not name.endswith("macro-F1")]
    if not scores:
        raise EpisodicError("There is nothing to plot. Give reports as {method: {shots: report}}.")
    figure.set_size_inches(2 + 4 * len(scores), 4)
    ticks = sorted({shots for curve in curves for shots in curve})
    for score, axes in zip(scores, figure.subplots(1, len(scores), squeeze=False)[0], strict=True):
        lines = []
        for curve in curves:
            points = {shots: point[score] for shots, point in curve.items() if score in point}
            means = [100 * mean for mean, _ in points.values()]
            widths = [100 * ci95 for _, ci95 in points.values()]
            lines.append(
                axes.errorbar(list(points), means, widths, marker="o", markersize=4, capsize=3)
            )
        label = f"{score[0].upper()}{score[1:]} (%), with 95 % intervals"
        axes.set(xlabel="Shots", ylabel=label, xticks=ticks)
        axes.grid(alpha=0.3)
    for text in axes.legend(lines, map(printable, reports)).get_texts():
        text.set_parse_math(False)
    save_figure(figure, path)
