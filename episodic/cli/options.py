"""The options that say how to load a corpus, declared once for every command that takes one."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, BadParameter, Option

import episodic

if TYPE_CHECKING:
    from episodic.store.corpus import Corpus

Opener = partial["Corpus"]
Ways = Annotated[
    str | None,
    Option(metavar="N|all", help="Classes per episode. The default is 5, or all if fewer."),
]


def open_corpus(
    data: Annotated[Path, Argument(help="A file or folder of samples, or a saved store.")],
    tokenizer: Annotated[str | None, Option(help="A Hugging Face name or folder.")] = None,
    max_length: Annotated[int, Option(help="The most tokens a sample keeps.")] = 128,
    column: Annotated[
        list[str] | None,
        Option(metavar="FIELD=NAME", help="A field's column, as in text=sentence. Repeatable."),
    ] = None,
    layout: Annotated[str | None, Option(help="Fields in paths: '{language}/{label}/*'.")] = None,
    encoding: Annotated[str, Option(help="The encoding of text files.")] = "utf-8",
    sheet: Annotated[str | None, Option(help="The sheet to read from a workbook.")] = None,
    on_error: Annotated[str, Option(help="'skip' leaves bad samples out.")] = "raise",
    teacher_classes: Annotated[
        list[str] | None,
        Option(metavar="[TEACHER=]A,B,C", help="The classes of a teacher's columns. Repeatable."),
    ] = None,
    teacher_values: Annotated[str | None, Option(help="'logits' or 'probabilities'.")] = None,
    augmented: Annotated[bool, Option("--augmented", help="Include aug/ folders.")] = False,
    image_size: Annotated[int | None, Option(min=1, help="The side to resize images to.")] = None,
    cache_dir: Annotated[Path | None, Option(help="Where stores are kept.")] = None,
    rebuild: Annotated[bool, Option("--rebuild", help="Build even if nothing changed.")] = False,
    model: str | None = None,
) -> "Corpus":
    """Open a store, or load samples. A command's `model` lends its tokenizer if none is given."""
    from episodic.encoders.pixels import Pixels
    from episodic.store.format import is_store

    if is_store(data):
        if tokenizer:
            raise BadParameter("a store is tokenised already.", param_hint="--tokenizer")
        return episodic.open_store(data)
    classes = _pairs(
        "--teacher-classes", [c if "=" in c else f"={c}" for c in teacher_classes or ()]
    )
    choices: dict[str, Any] = {"on_error": on_error, "teacher_values": teacher_values}
    return episodic.load(
        data,
        tokenizer or model,
        max_length=max_length,
        columns={
            f: int(c) if c.isdecimal() else c or None for f, c in _pairs("--column", column).items()
        },
        layout=layout,
        encoder=Pixels(image_size) if image_size else None,
        encoding=encoding,
        sheet=sheet,
        teacher_classes={teacher: names.split(",") for teacher, names in classes.items()},
        augmented=augmented,
        cache_dir=cache_dir,
        rebuild=rebuild,
        **choices,
    )


def with_corpus(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `open_corpus` in place of its first parameter.

    That parameter gets a function that opens the corpus, and can override some of the options.
    """
    data, *loading, _ = inspect.signature(open_corpus).parameters.values()
    _, *own = inspect.signature(command).parameters.values()

    @wraps(command)
    def run(**options: Any) -> None:
        chosen = {p.name: options.pop(p.name) for p in (data, *loading)}
        command(partial(open_corpus, **chosen), **options)

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (data, *own, *loading)]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in parameters}
    return run


def chosen_ways(ways: str | None, corpus: "Corpus", split: str | None) -> int | Literal["all"]:
    from episodic.store.defaults import usual_ways

    return usual_ways(corpus, split) if ways is None else number_or_all("--ways", ways)


def number_or_all(option: str, value: str) -> int | Literal["all"]:
    if not value.isdecimal() and value.lower() != "all":
        raise BadParameter("give a number, or all.", param_hint=option)
    return int(value) if value.isdecimal() else "all"


def _pairs(option: str, items: list[str] | None) -> dict[str, str]:
    if not all("=" in item for item in items or ()):
        raise BadParameter("write it as NAME=VALUE.", param_hint=option)
    return dict(item.split("=", 1) for item in items or ())
