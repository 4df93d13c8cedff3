"""The `episodic` command: its subcommands, and how errors and warnings reach the terminal."""

import re
import sys
import warnings

import typer

from episodic.cli import demo, inspecting
from episodic.errors import EpisodicError, printable

_ARGUMENT = re.compile(r'\b(on_error|small|layout|encoding|teacher_values)=(?=")')
_COLUMN = re.compile(r"columns=\{'(\w+)': ([^}]*)\}")
_NAMES = {"None": "", "...": "NAME"}

app = typer.Typer(
    help="Index a corpus and look at its few-shot episodes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (inspecting.index, inspecting.info, inspecting.show, demo.demo):
    app.command()(command)


def _report(kind: str, message: object) -> None:
    # Remedies are worded for Python: on_error="skip" is --on-error "skip" here.
    text = _ARGUMENT.sub(lambda found: f"--{found[1].replace('_', '-')} ", str(message))
    text = _COLUMN.sub(lambda found: f"--column {found[1]}={_NAMES.get(found[2], found[2])}", text)
    lines = map(printable, text.split("\n"))
    print(f"{kind}: " + "\n".join(lines), file=sys.stderr)


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: _report("Warning", message)
        try:
            app()
        except EpisodicError as error:
            _report("Error", error)
            sys.exit(1)
