"""Write files and folders so that they appear whole or not at all."""

import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from episodic.errors import DataError


def write_whole(path: Path, pieces: Iterable[bytes]) -> None:
    draft = hidden_beside(path)
    with explaining_disk_errors(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as stream:
                stream.writelines(pieces)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield an empty folder that takes the place of `path` only if all goes well."""
    draft, former = hidden_beside(path), hidden_beside(path)
    try:
        with explaining_disk_errors(path.parent):
            draft.mkdir(parents=True)
            yield draft
            with suppress(FileNotFoundError):
                path.rename(former)
            draft.rename(path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    shutil.rmtree(former, ignore_errors=True)


def hidden_beside(path: Path) -> Path:
    return path.with_name(f".{path.name}.{uuid.uuid4().hex}")


@contextmanager
def explaining_disk_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(
            f"Cannot write to {str(folder)!r}: {error.strerror or error}. Make room there or "
            "choose another folder (for the cache: cache_dir= or $EPISODIC_CACHE)."
        ) from error
