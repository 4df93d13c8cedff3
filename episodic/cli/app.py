"""The `episodic` command: its subcommands, and how errors and warnings reach the terminal."""

import atexit
import gc
import sys
import warnings

import click

from episodic.cli import caching, checking, demo, evaluating, freezing, inspecting, listing, writing
from episodic.cli.wording import for_the_shell
from episodic.errors import EpisodicError, printable

app = click.Group(
    help="Index a corpus and look at its few-shot episodes.",
    context_settings={"show_default": True, "max_content_width": 100},
)
for command in (
    demo.demo,
    inspecting.index,
    inspecting.info,
    inspecting.show,
    checking.check,
    evaluating.evaluate,
    freezing.freeze,
    writing.teach,
    writing.export,
    listing.catalog,
    caching.cache,
):
    app.command(short_help=str(command.__doc__).partition("\n")[0])(command)


def _report(kind: str, message: object) -> None:
    lines = map(printable, for_the_shell(str(message)).split("\n"))
    print(f"{kind}: " + "\n".join(lines), file=sys.stderr)


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # A last garbage collection at exit would take a sixth of the time of `episodic info`.
    atexit.register(gc.freeze)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: _report("Warning", message)
        try:
            app()
        except EpisodicError as error:
            _report("Error", error)
            sys.exit(1)
