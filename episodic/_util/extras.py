"""Import the libraries that only some users install."""

from importlib import import_module
from typing import Any

from episodic.errors import EpisodicError


class MissingExtraError(EpisodicError):
    """A library is not installed. That is no fault of the data."""


def optional(module: str, extra: str) -> Any:
    """Return `module`, or say which of our extras brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs the {extra!r} extra of episodic-sampler ({error}). "
            f'In the clone: pip install ".[{extra}]"'
        ) from error
