"""`episodic freeze`."""

from pathlib import Path
from typing import Literal

from click import BadParameter, option

import episodic
from episodic.cli.options import (
    PATH,
    Amount,
    Opener,
    flag,
    queries_option,
    seed_option,
    shots_option,
    small_option,
    ways_option,
    with_corpus,
)
from episodic.cli.scored_episodes import EpisodeRequest, class_files, count_option, split_option
from episodic.errors import counted, printable


@option("--out", type=PATH, required=True, help="The file to write.")
@split_option
@option("--class-splits", type=PATH, help="A folder with labels.test.txt.")
@ways_option
@shots_option
@queries_option(default=5)
@count_option
@seed_option
@small_option
@flag("--texts", help="Include the texts, for other code.")
@with_corpus
def freeze(
    opened: Opener,
    out: Path,
    split: str | None,
    class_splits: Path | None,
    ways: Amount | None,
    shots: int,
    queries: Amount,
    count: int,
    seed: int,
    small: Literal["raise", "skip"],
    texts: bool,
) -> None:
    """Save episodes by the content of their samples, for anyone to evaluate on."""
    request = EpisodeRequest(
        split, class_files(class_splits, split), ways, queries, count, seed, small
    )
    if len(request.class_files) > 1:
        raise BadParameter(
            "give one class split, not a folder of them.", param_hint="--class-splits"
        )
    [episodes] = request.streams(opened(), shots)
    episodic.freeze(episodes, out, texts=texts)
    print(f"Froze {counted(count, 'episode')} into {printable(str(out))}")
