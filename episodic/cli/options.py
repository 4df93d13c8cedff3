"""The options that several commands share, above all those that say how to load a corpus."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click
from click import BadParameter, option

import episodic

if TYPE_CHECKING:
    from episodic.corpus.corpus import Corpus

Opener = partial["Corpus"]
Amount = int | Literal["all"]

PATH, POSITIVE = click.Path(path_type=Path), click.IntRange(min=1)


def _number_or_all(value: object) -> Amount:
    if not (text := str(value).lower()).isdecimal() and text != "all":
        raise ValueError("give a number, or all.")
    return int(text) if text.isdecimal() else "all"


flag = partial(option, is_flag=True)
amount = partial(option, type=_number_or_all, metavar="N|all")

tokenizer_option = option("--tokenizer", help="A Hugging Face name or folder.")
cache_option = option("--cache-dir", type=PATH, help="Where stores are kept.")
device_option = option("--device", help="The default is CUDA if there is any.")
json_option = flag("--json", help="Print JSON instead of a table.")
ways_option = amount("--ways", help="Classes per episode. The default is 5, or all if fewer.")
shots_option = option("--shots", default=1, help="Support samples per class.")
queries_option = partial(amount, "--queries", help="Query samples per class.")
seed_option = option("--seed", default=0, help="Chooses the episodes.")
small_option = option("--small", default="raise", help="'skip' leaves out too small classes.")

_LOADING = (
    click.argument("data", type=PATH),
    tokenizer_option,
    option("--max-length", default=128, help="The most tokens a sample keeps."),
    option(
        "--column", multiple=True, metavar="FIELD=NAME", help="As in text=sentence. Repeatable."
    ),
    option("--keep", multiple=True, metavar="NAME", help="A further column to store. Repeatable."),
    option(
        "--unlabelled",
        multiple=True,
        metavar="LABEL",
        help="A label that means none. '' for no such.",
    ),
    option("--layout", help="Fields in paths: '{language}/{label}/*'."),
    option("--files", type=PATH, help="The folder of the files that a manifest lists."),
    option("--encoding", default="utf-8", help="The encoding of text files."),
    option("--sheet", help="The sheet to read from a workbook."),
    option("--on-error", default="raise", help="'skip' leaves bad samples out."),
    option(
        "--teacher-classes",
        multiple=True,
        metavar="[TEACHER=]A,B,C",
        help="The classes of a teacher's columns. Repeatable.",
    ),
    option("--teacher-values", help="'logits' or 'probabilities'."),
    flag("--augmented", help="Include aug/ folders."),
    option("--image-size", type=POSITIVE, help="The side to resize images to."),
    cache_option,
    flag("--rebuild", help="Build even if nothing changed."),
)


def open_corpus(
    data: Path,
    tokenizer: str | None,
    column: tuple[str, ...],
    unlabelled: tuple[str, ...],
    teacher_classes: tuple[str, ...],
    image_size: int | None,
    model: str | None = None,
    **options: Any,
) -> "Corpus":
    """Open a store, or load samples. A command's `model` lends its tokenizer if none is given."""
    from episodic.store.format import is_store

    if is_store(data):
        if tokenizer:
            raise BadParameter("a store is tokenised already.", param_hint="--tokenizer")
        return episodic.open_store(data)
    from episodic.encoders.images import Pixels

    if not all("=" in item for item in column):
        raise BadParameter("write it as FIELD=NAME.", param_hint="--column")
    columns = (item.split("=", 1) for item in column)
    classes = ((item if "=" in item else f"={item}").split("=", 1) for item in teacher_classes)
    return episodic.load(
        data,
        tokenizer or model,
        columns={field: int(name) if name.isdecimal() else name or None for field, name in columns},
        unlabelled=unlabelled or None,
        encoder=Pixels(image_size) if image_size else None,
        teacher_classes={teacher: names.split(",") for teacher, names in classes},
        **options,
    )


def with_corpus(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command DATA and the options of loading it.

    Its first parameter gets a function that opens the corpus, and can override some of those.
    """
    _, *own = inspect.signature(command).parameters

    @wraps(command)
    def run(**options: Any) -> None:
        chosen = {name: options.pop(name) for name in own}
        command(partial(open_corpus, **options), **chosen)

    run.__doc__ = f"{run.__doc__}\n\nDATA is a file or folder of samples, or a saved store."
    for declare in reversed(_LOADING):
        declare(run)
    return run


def chosen_ways(ways: Amount | None, corpus: "Corpus", split: str | None) -> Amount:
    from episodic.corpus.defaults import usual_ways

    return usual_ways(corpus, split) if ways is None else ways
