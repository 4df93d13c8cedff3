"""`episodic evaluate` and `episodic freeze`."""

import warnings
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from click import BadParameter, get_current_context, option
from click.core import ParameterSource

import episodic
from episodic.cli.options import (
    PATH,
    POSITIVE,
    Amount,
    Opener,
    chosen_ways,
    device_option,
    flag,
    json_option,
    queries_option,
    seed_option,
    shots_option,
    small_option,
    ways_option,
    with_corpus,
)
from episodic.errors import EpisodicError, counted, listed, printable

if TYPE_CHECKING:
    from episodic.corpus.corpus import Corpus

split_option = option("--split", help="The default is test, or the only one.")
count_option = option("--episodes", "count", default=600, type=POSITIVE, help="How many episodes.")

DRAWING = "split", "class_splits", "ways", "shots", "queries", "count", "seed", "small"
# The rows that the baselines solve at once.
BATCH_ROWS = 4096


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
    small: str,
    texts: bool,
) -> None:
    """Save episodes by the content of their samples, for anyone to evaluate on."""
    corpus, files = opened(), _class_files(class_splits, split)
    if len(files) > 1:
        raise BadParameter(
            "give one class split, not a folder of them.", param_hint="--class-splits"
        )
    part = _parts(corpus, split, files)[0]
    options = {"shots": shots, "queries": queries, "count": count, "seed": seed, "small": small}
    episodic.freeze(_episodes(part, ways, options), out, texts=texts)
    print(f"Froze {counted(count, 'episode')} into {printable(str(out))}")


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
    small: str,
    frozen: Path | None,
    pooling: str | None,
    prompt: str | None,
    normalize: bool,
    device: str | None,
    json: bool,
    plot: Path | None,
) -> None:
    """Score a frozen encoder with nearest prototypes and with logistic regression."""
    from episodic.cli.scores import Setting, print_json, print_tables
    from episodic.evaluation import Report, logistic_regression, nearest_prototype, plot_shots
    from episodic.evaluation.plot import new_figure

    if not all(number.strip().isdecimal() and int(number) for number in shots.split(",")):
        raise BadParameter("give numbers from 1 up, as in 1,5.", param_hint="--shots")
    if frozen and ParameterSource.COMMANDLINE in map(
        get_current_context().get_parameter_source, DRAWING
    ):
        raise BadParameter(
            "its episodes are fixed; drop the options that draw.", param_hint="--frozen"
        )
    if plot:
        new_figure(plot)
    files = _class_files(class_splits, split)

    def sources(of: "Corpus") -> dict[int, list[Any]]:
        if frozen:
            saved = episodic.open_frozen(frozen, of)
            return {round(len(saved[0].support) / len(saved[0].classes)): [saved]}
        options = {"queries": queries, "count": count, "small": small}
        return {
            number: [
                _episodes(part, ways, {**options, "shots": number, "seed": seed + offset})
                for offset, part in enumerate(_parts(of, split, files))
            ]
            for number in map(int, shots.split(","))
        }

    def embedded(model: str) -> "Corpus":
        corpus = opened(model=model)
        # Drawn once beforehand, to fail early and to embed only the classes that are scored.
        scored = {
            name for each in sources(corpus).values() for one in each for name in _labels(one)
        }
        if not frozen:
            corpus = corpus.select(split=corpus.splits if files else _split(corpus, split))
        source = get_current_context().get_parameter_source("max_length")
        return episodic.embed(
            corpus.select(label=scored),
            model,
            pooling,
            normalize,
            prompt,
            max_length=opened.keywords["max_length"]
            if source is ParameterSource.COMMANDLINE
            else None,
            device=device,
            cache_dir=opened.keywords["cache_dir"],
        )

    methods = {"nearest prototype": nearest_prototype, "logistic regression": logistic_regression}
    reports: dict[Setting, Report] = {}
    curves: dict[str, dict[int, Report]] = {}
    for model in models:
        drawn = sources(embedded(model))
        shown_ways = {number: _ways_of(each) for number, each in drawn.items()}
        for (name, method), (number, each) in product(methods.items(), drawn.items()):
            size = BATCH_ROWS // (len(each[0][0].support) + len(each[0][0].query)) + 1
            parts = [episodic.evaluate(method, source, batch_size=size) for source in each]
            reports[Setting(model, name, shown_ways[number], number)] = report = Report.joined(
                parts
            )
            curves.setdefault(f"{name}, {model}", {})[number] = report
    (print_json if json else print_tables)(reports)
    if plot:
        plot_shots(curves, plot)


def _ways_of(sources: list[Any]) -> str:
    """Return the ways of the episodes, which with --ways all depend on the task and the shots."""
    ways = {len(episode.classes) for source in sources for episode in source}
    return str(min(ways)) if len(ways) == 1 else f"{min(ways)} to {max(ways)}"


def _labels(source: Any) -> list[str]:
    from episodic.corpus.selecting import field_of

    view = source.corpus.view
    rows = view.rows() if isinstance(source, episodic.Episodes) else source.sample_ids
    return field_of(view, "label", rows).names


def _split(corpus: "Corpus", split: str | None) -> str:
    return corpus.view.split_named(split or ("test" if "test" in corpus.splits else None))


def _class_files(folder: Path | None, split: str | None) -> list[Path]:
    from episodic.schema.names import split_name

    if folder is None:
        return []
    wanted = split_name(split or "test")
    named = sorted([*folder.glob("labels.*.txt")] or folder.glob("*/labels.*.txt"))
    if files := [file for file in named if split_name(file.name.split(".")[1]) == wanted]:
        return files
    raise EpisodicError(f"There is no labels.{wanted}.txt in {str(folder)!r} or its folders.")


def _parts(corpus: "Corpus", split: str | None, files: list[Path]) -> list["Corpus"]:
    """Return the samples to score on: one corpus for each class split, or else one split."""
    if files:
        return [corpus.split("class", test=file, merge=True) for file in files]
    return [corpus.select(split=_split(corpus, split))]


def _episodes(
    corpus: "Corpus", ways: Amount | None, options: dict[str, Any]
) -> "episodic.Episodes":
    episodes = episodic.Episodes(corpus, ways=chosen_ways(ways, corpus, None), **options)
    if names := [each.task if each.label is None else each.label for each in episodes.skipped]:
        shots = counted(options["shots"], "shot")
        warnings.warn(f"Left out as too small for {shots}: {listed(names)}.", stacklevel=1)
    return episodes
