"""`episodic check`."""

import warnings
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Exit, Option

import episodic
from episodic.cli.options import Opener, number_or_all, with_corpus
from episodic.cli.wording import for_the_shell
from episodic.errors import printable

SHOWN_EXAMPLES = 3


@with_corpus
def check(
    opened: Opener,
    ways: Annotated[
        str | None, Option(metavar="N|all", help="Find tasks too small for this.")
    ] = None,
    shots: Annotated[int | None, Option(help="Find classes too small for this.")] = None,
    queries: Annotated[int | None, Option(help="Find classes too small for this.")] = None,
    json: Annotated[bool, Option("--json", help="Print JSON instead of a table.")] = False,
    html: Annotated[Path | None, Option(help="Also write a page with plots to this file.")] = None,
    strict: Annotated[bool, Option("--strict", help="Exit with 1 on warnings too.")] = False,
) -> None:
    """Find what would spoil an experiment. The exit status is 1 if there are errors."""
    from dataclasses import asdict
    from json import dumps

    from episodic.atomic import write_whole
    from episodic.checking.page import report_page
    from episodic.cli.tables import print_table

    if html and html.suffix.lower() not in (".html", ".htm"):
        raise BadParameter("the page's name must end in .html.", param_hint="--html")
    with warnings.catch_warnings():  # Bad samples are a finding here.
        warnings.filterwarnings("ignore", "Left out")
        corpus = opened(on_error="skip")
    asked = None if ways is None else number_or_all("--ways", ways)
    report = episodic.check(corpus, ways=asked, shots=shots, queries=queries)
    if html:
        title = f"Check of {opened.keywords['data']}"
        write_whole(html, [report_page(corpus, report, title).encode()])
    if json:
        print(dumps({"ok": report.ok, "samples": len(corpus), **asdict(report)}, indent=2))
    else:
        rows = [["", "check", "count", "what"]]
        for finding in report.findings:
            rows.append(
                [
                    finding.severity,
                    finding.check,
                    f"{finding.count:,}",
                    for_the_shell(finding.message),
                ]
            )
            rows += [["", "", "", f"- {example}"] for example in finding.examples[:SHOWN_EXAMPLES]]
        if report.findings:
            print_table("Findings", rows)
        if rates := [[name or "-", f"{rate:.2%}"] for name, rate in report.unknown_rates.items()]:
            print_table("Unknown tokens", [["language", "share"], *rates])
        if corpus.view.store.kind == "text" and "vocabulary" not in corpus.notes:
            print("Without --tokenizer, truncation and unknown tokens are not checked.")
        print(f"{printable(repr(corpus)[1:-1])}. {report.verdict}.")
    raise Exit(int(bool(report.findings) if strict else not report.ok))
