"""Print corpora and episodes as tables, in which users' text stays plain text."""

import shutil
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from episodic.corpus.corpus import Corpus
from episodic.corpus.summary import class_table, task_table
from episodic.errors import counted, printable
from episodic.tensors.summary import episode_table, episode_title

if TYPE_CHECKING:
    from episodic.tensors.episodes import Episode


def print_table(title: str, rows: Sequence[Sequence[str]]) -> None:
    """Print `rows`, of which the first is the header."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in rows[0]:
        table.add_column(Text(heading), overflow="fold")
    for row in rows[1:]:
        table.add_row(*(Text(printable(cell)) for cell in row))
    # A file or a pipe has no width of its own, and wrapping would only get in the way there.
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 200
    print(printable(title))
    Console(width=width).print(table)
    print()


def print_corpus(corpus: Corpus) -> None:
    title = f"{counted(len(corpus), 'sample')}, {counted(len(corpus.tasks()), 'task')}"
    if rate := corpus.notes.get("sample_rate"):
        title += f", {rate:,} Hz"
    if corpus.rejected:
        title += f"; {len(corpus.rejected):,} left out as bad"
    print_table(title, task_table(corpus.view))


def print_reading(corpus: Corpus) -> None:
    if corpus.reading.fields:
        print_table("How it was read", corpus.reading.rows())


def print_classes(corpus: Corpus) -> None:
    print_table("Classes", class_table(corpus.view))


def print_episode(episode: "Episode") -> None:
    print_table(episode_title(episode), episode_table(episode))
