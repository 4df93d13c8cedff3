"""The commands that build a corpus and look into it."""

from pathlib import Path
from typing import Annotated

from typer import Option

import episodic
from episodic.cli.options import Opener, Ways, chosen_ways, with_corpus
from episodic.errors import counted, printable


@with_corpus
def index(
    opened: Opener,
    out: Annotated[Path | None, Option(help="Also save the store here, to copy elsewhere.")] = None,
) -> None:
    """Read and tokenise a corpus, unless its store is up to date."""
    corpus = opened()
    if out:
        corpus.save(out)
    print(f"Indexed {counted(len(corpus), 'sample')} into {printable(str(out or corpus.path))}")


@with_corpus
def info(
    opened: Opener,
    classes: Annotated[bool, Option("--classes", help="List every class and its size.")] = False,
) -> None:
    """Show a corpus's splits, tasks, class sizes, lengths and truncation."""
    from episodic.cli.tables import print_classes, print_corpus

    print_corpus(corpus := opened())
    if classes:
        print_classes(corpus)


@with_corpus
def show(
    opened: Opener,
    index: Annotated[int, Option("--index", "-i", min=0, max=2**61, help="Which episode.")] = 0,
    split: Annotated[str | None, Option(help="The default is train, or the only one.")] = None,
    ways: Ways = None,
    shots: Annotated[int, Option(help="Support samples per class.")] = 1,
    queries: Annotated[int, Option(help="Query samples per class.")] = 1,
    seed: Annotated[int, Option(help="Chooses the stream.")] = 0,
    small: Annotated[str, Option(help="'skip' leaves out classes that are too small.")] = "raise",
) -> None:
    """Show one episode as a table: the same one that Episodes gives with these settings."""
    from episodic.cli.tables import print_episode
    from episodic.store.defaults import usual_split

    corpus = opened()
    split = split or usual_split(corpus)
    episodes = episodic.Episodes(
        corpus,
        split,
        ways=chosen_ways(ways, corpus, split),
        shots=shots,
        queries=queries,
        seed=seed,
        small=small,  # type: ignore[arg-type]
    )
    print_episode(episodes[index])
