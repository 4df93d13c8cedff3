"""What the readers of published layouts have in common."""

from collections.abc import Callable, Iterator
from pathlib import Path

from episodic.columns import Array
from episodic.errors import DataError
from episodic.readers.contract import File, Row
from episodic.readers.discovery.archives import read_member
from episodic.readers.discovery.walk import Folder, Notes
from episodic.schema.context import THE_FILE, Context
from episodic.schema.fields import declared
from episodic.schema.media import Media
from episodic.schema.names import split_in


def image_rows(file: File, images: Array, labels: Array, split: str | None = None) -> Iterator[Row]:
    """Yield the rows of a file of many images. By default, its name gives their `split`."""
    if len(images) != len(labels):
        raise DataError(f"it has {len(images):,} images but {len(labels):,} labels")
    split = split or split_in(file.name)
    # A split that the user gave outranks the name, so that a test file can serve for training.
    implied = (("split", split),) if split and not file.layout.split else ()
    context, key = Context(implied=implied, given_split=file.layout.split), declared("label")
    for number, (image, label) in enumerate(zip(images, labels.tolist(), strict=True), 1):
        yield number, {THE_FILE: Media(image, file.shown_as), key: label}, context


def names_beside(everything: list[Folder], samples: list[Folder]) -> Iterator[str]:
    """Yield the name, in lower case, of every file in the folders that hold `samples`."""
    paths = {folder.path for folder in samples}
    return (name.lower() for folder in everything if folder.path in paths for name in folder.files)


def with_notes(
    layout: str, samples: list[Folder], describe: Callable[[Folder, str], Notes | None]
) -> list[Folder]:
    """Return `samples` with what `describe` says of each file. None leaves the file out."""
    folders = []
    for folder in samples:
        notes = {name: [own] for name in folder.files if (own := describe(folder, name))}
        if notes:
            files = {name: folder.files[name] for name in notes}
            folders.append(folder._replace(files=files, notes=notes, published=layout))
    return folders


def lines_in(folder: Folder, name: str) -> list[str]:
    """Return the lines of a side file that are not blank."""
    path = Path(folder.path, name)
    try:
        if folder.archive is None:
            content = path.read_bytes()
        else:
            content = read_member(folder.archive, str(path), folder.files[name])
        return [line.strip() for line in content.decode("utf-8-sig").split("\n") if line.strip()]
    except (OSError, ValueError) as error:
        raise DataError(f"Cannot read {str(path)!r}: {error}. Copy it again.") from error
