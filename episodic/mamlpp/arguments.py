"""Read a MAML++ experiment's `args`, without changing them."""

from collections.abc import Mapping
from typing import Any

from episodic.errors import EpisodicError, one_of, whole_number

_REQUIRED: Any = object()


class Arguments:
    """The attributes or keys of `args`. One that is None counts as absent."""

    def __init__(self, args: Any) -> None:
        self._args = args

    def get(self, name: str, default: Any = _REQUIRED) -> Any:
        args = self._args
        value = args.get(name) if isinstance(args, Mapping) else getattr(args, name, None)
        if value is None and default is _REQUIRED:
            raise EpisodicError(f"args has no {name}, which is needed here. Add it.")
        return default if value is None else value

    def number(self, name: str, default: Any = _REQUIRED, *, least: int | None = 1) -> int:
        return whole_number(f"args.{name}", self.get(name, default), least=least)

    def flag(self, name: str, default: bool = False) -> bool:
        return self.word(name, ("true", "false", "1", "0"), str(default)) in ("true", "1")

    def word(self, name: str, choices: tuple[str, ...], default: str) -> str:
        word = str(self.get(name, default)).strip().lower()
        one_of(f"args.{name}", word, choices)
        return word
