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
    figures = [
        {shots: by_shots[shots].figures() for shots in sorted(by_shots)}
        for by_shots in reports.values()
    ]
    named = (name for by_shots in figures for own in by_shots.values() for name in own)
    scores = [name for name in dict.fromkeys(named) if not name.endswith("macro-F1")]
    if not scores:
        raise EpisodicError("There is nothing to plot. Give reports as {method: {shots: report}}.")
    figure.set_size_inches(2 + 4 * len(scores), 4)
    ticks = sorted({shots for by_shots in figures for shots in by_shots})
    for score, axes in zip(scores, figure.subplots(1, len(scores), squeeze=False)[0], strict=True):
        lines = []
        for by_shots in figures:
            points = {shots: own[score] for shots, own in by_shots.items() if score in own}
            means, widths = ([100 * point[part] for point in points.values()] for part in (0, 1))
            lines.append(
                axes.errorbar(list(points), means, widths, marker="o", markersize=4, capsize=3)
            )
        label = f"{score[0].upper()}{score[1:]} (%), with 95 % intervals"
        axes.set(xlabel="Shots", ylabel=label, xticks=ticks)
        axes.grid(alpha=0.3)
    for text in axes.legend(lines, map(printable, reports)).get_texts():
        text.set_parse_math(False)
    save_figure(figure, path)
