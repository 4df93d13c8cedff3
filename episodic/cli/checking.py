"""`episodic check`."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from click import BadParameter, option

import episodic
from episodic.cli.options import PATH, Amount, Opener, amount, flag, json_option, with_corpus
from episodic.cli.wording import for_the_shell
from episodic.errors import printable

if TYPE_CHECKING:
    from episodic.checking.report import CheckReport

SHOWN_EXAMPLES = 3


@amount("--ways", help="Find tasks too small for this.")
@option("--shots", type=int, help="Find classes too small for this.")
@option("--queries", type=int, help="Find classes too small for this.")
@json_option
@option("--html", type=PATH, help="Also write a page with plots to this file.")
@flag("--strict", help="Exit with 1 on warnings too.")
@with_corpus
def check(
    opened: Opener,
    ways: Amount | None,
    shots: int | None,
    queries: int | None,
    json: bool,
    html: Path | None,
    strict: bool,
) -> None:
    """Find what would spoil an experiment. The exit status is 1 if there are errors."""
    from dataclasses import asdict
    from json import dumps

    from episodic._util.atomic import write_whole
    from episodic.checking.page import report_page

    if html and html.suffix.lower() not in (".html", ".htm"):
        raise BadParameter("the page's name must end in .html.", param_hint="--html")
    with warnings.catch_warnings():  # Bad samples are a finding here.
        warnings.filterwarnings("ignore", "Left out")
        corpus = opened(on_error="skip")
    report = episodic.check(corpus, ways=ways, shots=shots, queries=queries)
    if html:
        title = f"Check of {opened.keywords['data']}"
        write_whole(html, [report_page(corpus, report, title).encode()])
    if json:
        print(dumps({"ok": report.ok, "samples": len(corpus), **asdict(report)}, indent=2))
    else:
        _print_findings(corpus, report)
    has_failed = bool(report.findings) if strict else not report.ok
    raise SystemExit(1 if has_failed else 0)


def _print_findings(corpus: "episodic.Corpus", report: "CheckReport") -> None:
    from episodic.cli.tables import print_table

    rows = [["", "check", "count", "what"]]
    for finding in report.findings:
        message = for_the_shell(finding.message)
        rows.append([finding.severity, finding.check, f"{finding.count:,}", message])
        rows += [["", "", "", f"- {example}"] for example in finding.examples[:SHOWN_EXAMPLES]]
    if report.findings:
        print_table("Findings", rows)
    if rates := [[name or "-", f"{rate:.2%}"] for name, rate in report.unknown_rates.items()]:
        print_table("Unknown tokens", [["language", "share"], *rates])
    if corpus.view.store.kind == "text" and "vocabulary" not in corpus.notes:
        print("Without --tokenizer, truncation and unknown tokens are not checked.")
    print(f"{printable(repr(corpus)[1:-1])}. {report.verdict}.")
