"""The commands that write a new corpus."""

from pathlib import Path

from click import option

import episodic
from episodic.cli.options import PATH, POSITIVE, Opener, device_option, with_corpus
from episodic.errors import counted, printable

out_option = option(
    "--out",
    type=PATH,
    required=True,
    help="A new .jsonl file, or a new or empty folder for the native tree.",
)


@out_option
@with_corpus
def export(opened: Opener, out: Path) -> None:
    """Write a corpus as JSON Lines, or as a folder of files."""
    corpus = opened()
    episodic.export(corpus, out)
    print(f"Wrote {counted(len(corpus), 'sample')} to {printable(str(out))}")


@option("--model", required=True, help="A Hugging Face sequence classifier: name or folder.")
@out_option
@option("--teacher", help="The teacher's name in the new corpus.")
@option("--classes", metavar="A,B,C", help="Your name for each of the model's classes.")
@device_option
@option("--batch-tokens", type=POSITIVE, help="The most tokens in a batch.")
@with_corpus
def teach(
    opened: Opener,
    model: str,
    out: Path,
    teacher: str | None,
    classes: str | None,
    device: str | None,
    batch_tokens: int | None,
) -> None:
    """Write a corpus with a classifier's logits. Run it again after a kill to resume."""
    corpus = opened(model=model)
    episodic.teach(
        corpus,
        model,
        out,
        teacher=teacher,
        classes=classes.split(",") if classes else None,
        device=device,
        batch_tokens=batch_tokens,
    )
    print(f"Wrote {counted(len(corpus), 'sample')} with logits to {printable(str(out))}")
