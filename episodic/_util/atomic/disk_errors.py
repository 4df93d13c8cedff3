"""Turn the system's errors into ones that give the cause and a remedy."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from episodic.errors import DataError

# With less than this free, an error that names no file is taken to come from that disk.
NEARLY_FULL_BYTES = 2**26

_LIMIT_REMEDIES = {
    errno.EMFILE: "Close some files, or raise the limit with `ulimit -n`.",
    errno.ENFILE: "Close some files or programs.",
    errno.ENOMEM: "Let go of some corpora, or raise `ulimit -v` or vm.max_map_count.",
}
_WRITE_REMEDIES = {
    errno.ENOSPC: "Make room there",
    errno.EDQUOT: "Make room within your quota",
    errno.EFBIG: "Make room for a file so large (see `ulimit -f`)",
    errno.ENAMETOOLONG: "Use a shorter name",
    errno.EPERM: "Get permission to write there",
    # Windows gives this also for a file that is open.
    errno.EACCES: "Get permission to write there, close any corpus or program that has it open",
}


class SystemLimitError(DataError):
    """The process has run out of descriptors or address space. Its files are not at fault."""


def raise_if_at_limit(error: OSError, action: str) -> None:
    if remedy := _LIMIT_REMEDIES.get(error.errno or 0):
        raise SystemLimitError(f"Cannot {action}: {error.strerror}. {remedy}") from error


@contextmanager
def explaining_disk_errors(folder: Path, elsewhere: str = "another path") -> Iterator[None]:
    """Explain failures to write in `folder`. Others, such as an encoder's own, pass unchanged."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.EMFILE, errno.ENFILE):
            raise_if_at_limit(error, "open another file")
        if not _arose_in(folder, error):
            raise
        remedy = _WRITE_REMEDIES.get(error.errno or 0)
        advice = f"{remedy}, or choose {elsewhere}" if remedy else f"Choose {elsewhere}"
        raise DataError(
            f"Cannot write to {str(folder)!r}: {error.strerror or error}. {advice}."
        ) from error


@contextmanager
def naming_in_errors(path: str | Path) -> Iterator[None]:
    """Add `path` to the errors of `write`, `fsync` and `close`, which name no file."""
    try:
        yield
    except OSError as error:
        error.filename = error.filename or os.fspath(path)
        raise


def _arose_in(folder: Path, error: OSError) -> bool:
    if isinstance(error.filename, str | os.PathLike):
        named, folder = Path(os.path.abspath(error.filename)), Path(os.path.abspath(folder))
        return named.is_relative_to(folder) or folder.is_relative_to(named)
    if error.errno == errno.ENOSPC:
        with suppress(OSError):
            return shutil.disk_usage(folder).free < NEARLY_FULL_BYTES
    return error.errno in (errno.EDQUOT, errno.EFBIG)
