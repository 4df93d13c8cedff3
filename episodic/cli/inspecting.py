"""The commands that build a corpus and look into it."""

from pathlib import Path
from typing import Literal

from click import IntRange, option

import episodic
from episodic.cli.options import (
    PATH,
    Amount,
    Opener,
    chosen_ways,
    flag,
    queries_option,
    seed_option,
    shots_option,
    small_option,
    ways_option,
    with_corpus,
)
from episodic.errors import counted, printable


@option("--out", type=PATH, help="Also save the store here, to copy elsewhere.")
@with_corpus
def index(opened: Opener, out: Path | None) -> None:
    """Read and tokenise a corpus, unless its store is up to date."""
    corpus = opened()
    if out:
        corpus.save(out)
    print(f"Indexed {counted(len(corpus), 'sample')} into {printable(str(out or corpus.path))}")


@flag("--classes", help="List every class and its size.")
@with_corpus
def info(opened: Opener, classes: bool) -> None:
    """Show a corpus's splits, tasks, class sizes and lengths, and how it was read."""
    from episodic.cli.tables import print_classes, print_corpus, print_reading

    print_corpus(corpus := opened())
    print_reading(corpus)
    if classes:
        print_classes(corpus)


@option("--index", "-i", default=0, type=IntRange(0, 2**61), help="Which episode.")
@option("--split", help="The default is train, or the only one.")
@ways_option
@shots_option
@queries_option(default=1)
@seed_option
@small_option
@with_corpus
def show(
    opened: Opener,
    index: int,
    split: str | None,
    ways: Amount | None,
    shots: int,
    queries: Amount,
    seed: int,
    small: Literal["raise", "skip"],
) -> None:
    """Show one episode as a table: the same one that Episodes gives with these settings."""
    from episodic.cli.tables import print_episode
    from episodic.corpus.defaults import usual_split

    corpus = opened()
    split = split or usual_split(corpus)
    episodes = episodic.Episodes(
        corpus,
        split,
        ways=chosen_ways(ways, corpus, split),
        shots=shots,
        queries=queries,
        seed=seed,
        small=small,
    )
    print_episode(episodes[index])
