"""The commands that write a new corpus."""

from pathlib import Path
from typing import Annotated

from typer import Option

import episodic
from episodic.cli.options import Opener, with_corpus
from episodic.errors import counted, printable

Out = Annotated[Path, Option(help="A new .jsonl file, or a new folder for the native tree.")]


@with_corpus
def export(opened: Opener, out: Out) -> None:
    """Write a corpus as JSON Lines or as the native tree."""
    episodic.export(corpus := opened(), out)
    print(f"Wrote {counted(len(corpus), 'sample')} to {printable(str(out))}")


@with_corpus
def teach(
    opened: Opener,
    model: Annotated[str, Option(help="A Hugging Face sequence classifier: name or folder.")],
    out: Out,
    teacher: Annotated[str | None, Option(help="The teacher's name in the new corpus.")] = None,
    classes: Annotated[
        str | None, Option(metavar="A,B,C", help="Your name for each of the model's classes.")
    ] = None,
    device: Annotated[str | None, Option(help="The default is CUDA if there is any.")] = None,
    batch_tokens: Annotated[int | None, Option(min=1, help="The most tokens in a batch.")] = None,
) -> None:
    """Write a corpus with a classifier's logits. Run it again after a kill to resume."""
    episodic.teach(
        corpus := opened(model=model),
        model,
        out,
        teacher=teacher,
        classes=classes.split(",") if classes else None,
        device=device,
        batch_tokens=batch_tokens,
    )
    print(f"Wrote {counted(len(corpus), 'sample')} with logits to {printable(str(out))}")
