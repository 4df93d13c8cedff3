"""Print the reports of `episodic evaluate`."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import NamedTuple

import orjson

from episodic.cli.tables import print_table
from episodic.evaluation.report import Comparison, Report, compare, percent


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
    for model in dict.fromkeys(setting.model for setting in reports):
        table = [["method", "ways", "shots", "task", "episodes", "accuracy", "macro-F1", "digest"]]
        for (_, method, ways, shots), whole in (
            item for item in reports.items() if item[0].model == model
        ):
            parts = whole.by_task
            for task, part in [("all", whole), *(parts.items() if len(parts) > 1 else ())]:
                scores = (
                    percent(part.accuracy, part.ci95),
                    percent(part.macro_f1, part.macro_f1_ci95),
                )
                table.append(
                    [
                        method,
                        ways,
                        str(shots),
                        task,
                        f"{len(part.scores):,}",
                        *scores,
                        part.digest[:8],
                    ]
                )
        print_table(f"{model}: means with 95 % intervals", table)
    rows = [
        [
            *map(str, setting),
            percent(own.difference, own.ci95),
            percent(own.macro_f1_difference, own.macro_f1_ci95),
        ]
        for setting, own in _differences(reports).items()
    ]
    if rows:
        title = f"Paired differences from {next(iter(reports)).model}"
        print_table(title, [["model", "method", "ways", "shots", "accuracy", "macro-F1"], *rows])
