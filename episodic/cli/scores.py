"""Print and plot the reports of `episodic evaluate`."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import orjson

from episodic.cli.tables import print_table
from episodic.evaluation import Comparison, Report, compare, plot_shots
from episodic.evaluation.figures import percent


class Setting(NamedTuple):
    model: str
    method: str
    ways: str
    shots: int


Reports = dict[Setting, Report]


def _differences(reports: Reports) -> dict[Setting, Comparison]:
    """Compare each later model with the first."""
    first = next(iter(reports)).model
    return {
        setting: compare(report, reports[setting._replace(model=first)])
        for setting, report in reports.items()
        if setting.model != first
    }


def print_json(reports: Reports) -> None:
    differences, rows = _differences(reports), []
    for setting, report in reports.items():
        row = setting._asdict()
        if setting in differences:
            row["less_first_model"] = asdict(differences[setting])
        rows.append(row | report.to_dict())
    print(orjson.dumps(rows).decode())


def print_tables(reports: Reports) -> None:
    names = _score_names(reports.values())
    for model in dict.fromkeys(setting.model for setting in reports):
        table = [["method", "ways", "shots", "task", "episodes", *names, "digest"]]
        for setting, report in reports.items():
            if setting.model == model:
                table += _task_rows(setting, report, names)
        print_table(f"{model}: means with 95 % intervals", table)
    if differences := _differences(reports):
        names = _score_names(differences.values())
        rows = [
            [*map(str, setting), *_cells(difference, names)]
            for setting, difference in differences.items()
        ]
        title = f"Paired differences from {next(iter(reports)).model}"
        print_table(title, [["model", "method", "ways", "shots", *names], *rows])


def plot_curves(reports: Reports, path: Path) -> None:
    curves: dict[str, dict[int, Report]] = {}
    for setting, report in reports.items():
        curves.setdefault(f"{setting.method}, {setting.model}", {})[setting.shots] = report
    plot_shots(curves, path)


def _task_rows(setting: Setting, report: Report, names: list[str]) -> list[list[str]]:
    """Return a row for all the episodes, and if they are of several tasks a row for each."""
    parts = [("all", report)]
    if len(by_task := report.by_task) > 1:
        parts += by_task.items()
    start = setting.method, setting.ways, str(setting.shots)
    return [
        [*start, task, f"{len(part.scores):,}", *_cells(part, names), part.digest[:8]]
        for task, part in parts
    ]


def _score_names(results: Iterable[Report | Comparison]) -> list[str]:
    return list(dict.fromkeys(name for result in results for name in result.figures()))


def _cells(result: Report | Comparison, names: list[str]) -> list[str]:
    figures = result.figures()
    return [percent(*figures[name]) if name in figures else "" for name in names]
