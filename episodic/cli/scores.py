"""Print the reports of `episodic evaluate`."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import NamedTuple

import orjson

from episodic.cli.tables import print_table
from episodic.evaluation import Comparison, Report, compare
from episodic.evaluation.figures import percent


class Setting(NamedTuple):
    model: str
    method: str
    ways: str
    shots: int


def _differences(reports: Mapping[Setting, Report]) -> dict[Setting, Comparison]:
    """Compare each later model with the first."""
    first = next(iter(reports)).model
    return {
        setting: compare(report, reports[setting._replace(model=first)])
        for setting, report in reports.items()
        if setting.model != first
    }


def print_json(reports: Mapping[Setting, Report]) -> None:
    paired = {
        setting: {"less_first_model": asdict(own)} for setting, own in _differences(reports).items()
    }
    rows = [
        {**s._asdict(), **paired.get(s, {}), **report.to_dict()} for s, report in reports.items()
    ]
    print(orjson.dumps(rows).decode())


def print_tables(reports: Mapping[Setting, Report]) -> None:
    names = _score_names(reports.values())
    for model in dict.fromkeys(setting.model for setting in reports):
        table = [["method", "ways", "shots", "task", "episodes", *names, "digest"]]
        for (_, method, ways, shots), whole in (
            item for item in reports.items() if item[0].model == model
        ):
            parts = whole.by_task
            for task, part in [("all", whole), *(parts.items() if len(parts) > 1 else ())]:
                setting = method, ways, str(shots), task, f"{len(part.scores):,}"
                table.append([*setting, *_cells(part, names), part.digest[:8]])
        print_table(f"{model}: means with 95 % intervals", table)
    if differences := _differences(reports):
        names = _score_names(differences.values())
        rows = [[*map(str, setting), *_cells(own, names)] for setting, own in differences.items()]
        title = f"Paired differences from {next(iter(reports)).model}"
        print_table(title, [["model", "method", "ways", "shots", *names], *rows])


def _score_names(results: Iterable[Report | Comparison]) -> list[str]:
    return list(dict.fromkeys(name for result in results for name in result.figures()))


def _cells(result: Report | Comparison, names: list[str]) -> list[str]:
    figures = result.figures()
    return [percent(*figures[name]) if name in figures else "" for name in names]
