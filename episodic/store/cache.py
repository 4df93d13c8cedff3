"""Keep built stores: one folder per source and settings, one store in it per state of the files."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from episodic.errors import DataError
from episodic.store.format import INDEX, Store, hold

LOCK = "build.lock"


def cache_folder(chosen: str | os.PathLike[str] | None) -> Path:
    folder = chosen or os.environ.get("EPISODIC_CACHE") or user_cache_path("episodic")
    return Path(folder).expanduser().resolve()


def open_or_build(path: Path, build: Callable[[Path], None], *, rebuild: bool) -> Store:
    """Open the store at `path`. If it is missing or damaged, one process builds and others wait."""
    if not rebuild:
        with suppress(DataError):
            return Store(path)
    with _explaining_disk_errors(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.parent / LOCK):
            if not rebuild:
                with suppress(DataError):
                    return Store(path)
            for abandoned in path.parent.glob(".*"):  # What killed builds left.
                shutil.rmtree(abandoned, ignore_errors=True)
            with replacing(path) as draft:
                build(draft)
            store = Store(path)
            for older in path.parent.iterdir():
                if older != path:
                    remove_unless_open(older)
            return store


def remove_unless_open(path: Path) -> bool:
    """Delete the store at `path` unless a corpus in some process has it open. Say if it went."""
    with suppress(OSError), (path / INDEX).open("r+b") as index:
        if hold(index.fileno(), alone=True):
            shutil.rmtree(path.rename(_hidden_beside(path)), ignore_errors=True)
            return True
    return False


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield an empty folder that takes the place of `path` only if all goes well."""
    draft, former = _hidden_beside(path), _hidden_beside(path)
    try:
        with _explaining_disk_errors(path.parent):
            draft.mkdir(parents=True)
            yield draft
            with suppress(FileNotFoundError):
                path.rename(former)
            draft.rename(path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    shutil.rmtree(former, ignore_errors=True)


def _hidden_beside(path: Path) -> Path:
    return path.with_name(f".{path.name}.{uuid.uuid4().hex}")


@contextmanager
def _explaining_disk_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(
            f"Cannot write to {str(folder)!r}: {error.strerror or error}. Make room there or "
            "choose another folder (for the cache: cache_dir= or $EPISODIC_CACHE)."
        ) from error
