"""`episodic evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from click import BadParameter, get_current_context, option
from click.core import ParameterSource

import episodic
from episodic.cli.options import (
    PATH,
    Amount,
    Opener,
    device_option,
    json_option,
    queries_option,
    seed_option,
    small_option,
    ways_option,
    with_corpus,
)
from episodic.cli.scored_episodes import EpisodeRequest, class_files, count_option, split_option

if TYPE_CHECKING:
    from episodic import Corpus
    from episodic.cli.scores import Reports

# For each number of shots, the streams of episodes whose scores are pooled.
StreamsByShots = dict[int, list[Any]]

DRAWING_OPTIONS = "split", "class_splits", "ways", "shots", "queries", "count", "seed", "small"
# The rows that the baselines solve at once.
BATCH_ROWS = 4096


@option(
    "--model",
    "models",
    multiple=True,
    required=True,
    help="A Hugging Face encoder: name or folder. Repeat it to compare.",
)
@split_option
@option(
    "--class-splits",
    type=PATH,
    help="A folder with labels.test.txt and the like, or a folder of such, to pool.",
)
@ways_option
@option("--shots", default="1,5", help="One number of shots or several.")
@queries_option(default=5)
@count_option
@seed_option
@small_option
@option("--frozen", type=PATH, help="Score these episodes instead of drawing.")
@option("--pooling", help="mean, max, cls or last. The default is each model's own.")
@option("--prompt", help="What goes before each text. The default is each model's own.")
@option("--normalize/--no-normalize", default=True, help="Whether embeddings get length 1.")
@device_option
@json_option
@option("--plot", type=PATH, help="Plot accuracy against shots to this file.")
@with_corpus
def evaluate(
    opened: Opener,
    models: tuple[str, ...],
    split: str | None,
    class_splits: Path | None,
    ways: Amount | None,
    shots: str,
    queries: Amount,
    count: int,
    seed: int,
    small: Literal["raise", "skip"],
    frozen: Path | None,
    pooling: str | None,
    prompt: str | None,
    normalize: bool,
    device: str | None,
    json: bool,
    plot: Path | None,
) -> None:
    """Score a frozen encoder with nearest prototypes and with logistic regression."""
    from episodic.cli.scores import plot_curves, print_json, print_tables
    from episodic.evaluation.plot import new_figure

    shot_counts = _shot_counts(shots)
    if frozen and any(map(_was_given, DRAWING_OPTIONS)):
        raise BadParameter(
            "its episodes are fixed; drop the options that draw.", param_hint="--frozen"
        )
    if plot:
        new_figure(plot)  # Fails now if the plot could not be saved.
    request = EpisodeRequest(
        split, class_files(class_splits, split), ways, queries, count, seed, small
    )

    def streams_of(corpus: "Corpus") -> StreamsByShots:
        if frozen:
            return _frozen_streams(frozen, corpus)
        return {number: request.streams(corpus, number) for number in shot_counts}

    reports: Reports = {}
    for model in models:
        corpus = opened(model=model)
        if not frozen:
            corpus = request.eligible(corpus)
        # The streams are made twice: first to fail early, and to embed only the classes they use.
        embedded = episodic.embed(
            corpus.select(label=_classes_used(streams_of(corpus))),
            model,
            pooling,
            normalize,
            prompt,
            max_length=opened.keywords["max_length"] if _was_given("max_length") else None,
            device=device,
            cache_dir=opened.keywords["cache_dir"],
        )
        reports |= _baseline_reports(model, streams_of(embedded))
    if json:
        print_json(reports)
    else:
        print_tables(reports)
    if plot:
        plot_curves(reports, plot)


def _was_given(name: str) -> bool:
    return get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE


def _shot_counts(text: str) -> list[int]:
    parts = text.split(",")
    if not all(part.strip().isdecimal() and int(part) > 0 for part in parts):
        raise BadParameter("give numbers from 1 up, as in 1,5.", param_hint="--shots")
    return [int(part) for part in parts]


def _frozen_streams(path: Path, corpus: "Corpus") -> StreamsByShots:
    episodes = episodic.open_frozen(path, corpus)
    first = episodes[0]
    return {round(len(first.support) / len(first.classes)): [episodes]}


def _classes_used(by_shots: StreamsByShots) -> set[str]:
    from episodic.corpus.selecting import field_of

    names: set[str] = set()
    for streams in by_shots.values():
        for stream in streams:
            view = stream.corpus.view
            rows = view.rows() if isinstance(stream, episodic.Episodes) else stream.sample_ids
            names.update(field_of(view, "label", rows).names)
    return names


def _baseline_reports(model: str, by_shots: StreamsByShots) -> "Reports":
    from episodic.cli.scores import Setting
    from episodic.evaluation import Report, logistic_regression, nearest_prototype

    methods = {"nearest prototype": nearest_prototype, "logistic regression": logistic_regression}
    ways = {shots: _ways_in_words(streams) for shots, streams in by_shots.items()}
    reports = {}
    for name, method in methods.items():
        for shots, streams in by_shots.items():
            first = streams[0][0]
            batch_size = BATCH_ROWS // (len(first.support) + len(first.query)) + 1
            parts = [episodic.evaluate(method, stream, batch_size=batch_size) for stream in streams]
            reports[Setting(model, name, ways[shots], shots)] = Report.joined(parts)
    return reports


def _ways_in_words(streams: list[Any]) -> str:
    """Return the ways of the episodes, which with --ways all depend on the task and the shots."""
    ways = {len(episode.classes) for stream in streams for episode in stream}
    return str(min(ways)) if len(ways) == 1 else f"{min(ways)} to {max(ways)}"
