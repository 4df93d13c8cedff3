"""Register recipes by name, and find the files that they need."""

import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any, TypeVar

from episodic.errors import DataError, EpisodicError, listed, unknown
from episodic.store.problems import SKIP_REMEDY

RecipeFunction = TypeVar("RecipeFunction", bound=Callable[..., Any])

# Archives unpack into a folder or two of their own.
SEARCH_DEPTH = 3


@dataclass(frozen=True)
class Download:
    """The folder that a data set was put in, and where it is `published`."""

    root: Path
    published: str

    def look_for(self, *names: str, folders: bool = True) -> Path | None:
        """Return the first of `names` that is the root itself, or lies a few folders below it."""
        for name in names:
            if self.root.match(name) and (self.root.is_file() or (folders and self.root.is_dir())):
                return self.root
            for depth in range(SEARCH_DEPTH):
                found = sorted(self.root.glob("[!._]*/" * depth + name))
                found = [path for path in found if folders or path.is_file()]
                if len(found) > 1:
                    raise DataError(
                        f"{name!r} could be any of {listed([*map(str, found)])}. Pass the folder "
                        "that holds the right one as root."
                    )
                if found:
                    return found[0]
        return None

    def find(self, *names: str, folders: bool = True) -> Path:
        """Like `look_for`, but raise an error that says what is missing and where to get it."""
        if found := self.look_for(*names, folders=folders):
            return found
        raise self.missing(" or ".join(map(repr, names)))

    def splits(self, **names: list[str]) -> tuple[dict[str, Path], dict[str, DataError]]:
        """Return the file of each split that has one, and for the others what is missing."""
        found, absent = {}, {}
        for split, alternatives in names.items():
            if path := self.look_for(*alternatives):
                found[split] = path
            else:
                absent[split] = self.missing(" or ".join(map(repr, alternatives)))
        if not found:
            raise next(iter(absent.values()))
        return found, absent

    def missing(self, what: str) -> DataError:
        return DataError(
            f"Expected {what} in or below {str(self.root)!r}. It is published at {self.published}"
        )


@dataclass(frozen=True)
class Recipe:
    """One entry of the catalogue. Its options are the keyword arguments of `make`."""

    name: str
    make: Callable[..., Any]
    published: str | None

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.make) or "").partition("\n")[0]

    @property
    def options(self) -> dict[str, Any]:
        """Each option with its default. Those of a function named by `passes_to` are included."""
        functions = self.make, *getattr(self.make, "passes_to", ())
        return {
            name: parameter.default
            for function in functions
            for name, parameter in inspect.signature(function).parameters.items()
            if parameter.default is not parameter.empty
        }

    def check_option(self, option: str, value: object) -> None:
        """Refuse an unknown option, or a value that is not a flag or a number like its default."""
        if option not in self.options:
            raise EpisodicError(f"{self.name}: {unknown('option', option, self.options)}")
        default_type = type(self.options[option])
        if default_type is bool and not isinstance(value, bool):
            raise EpisodicError(f"{self.name}: {option} must be True or False, not {value!r}.")
        is_number = isinstance(value, Real | None) and not isinstance(value, bool)
        if default_type in (int, float) and not is_number:
            raise EpisodicError(f"{self.name}: {option} must be a number, not {value!r}.")


_RECIPES: dict[str, Recipe] = {}


def register(name: str, published: str | None = None) -> Callable[[RecipeFunction], RecipeFunction]:
    """Add the decorated function to the catalogue. Its options all need defaults.

    If it reads files, say where they are `published`. It then gets a `Download` first.
    """

    if not isinstance(name, str):
        raise EpisodicError('A recipe needs a name, as in @register("mine").')

    def add(make: RecipeFunction) -> RecipeFunction:
        parameters = inspect.signature(make).parameters.values()
        needed = [p.name for p in parameters if p.default is p.empty and p.kind != p.VAR_KEYWORD]
        if len(needed) != (published is not None):
            raise EpisodicError(
                f"{name} needs {listed(needed) or 'nothing'}. Give every option a default. A "
                "recipe that reads files takes them first, and is registered with published=."
            )
        # A module may register a name again, as when a notebook's cell is run twice.
        if name in _RECIPES and _RECIPES[name].make.__module__ != make.__module__:
            raise EpisodicError(f"The catalogue has a {name!r} already. Choose another name.")
        _RECIPES[name] = Recipe(name, make, published)
        return make

    return add


def passing_to(*functions: Callable[..., Any]) -> Callable[[RecipeFunction], RecipeFunction]:
    """Say that a recipe's `**options` are those of `functions`."""

    def mark(make: RecipeFunction) -> RecipeFunction:
        make.passes_to = functions  # type: ignore[attr-defined]
        return make

    return mark


def recipes() -> dict[str, Recipe]:
    """Return every recipe by name."""
    return dict(sorted(_RECIPES.items()))


def recipe_named(name: str) -> Recipe:
    if name not in _RECIPES:
        raise EpisodicError(unknown("recipe", name, sorted(_RECIPES)))
    return _RECIPES[name]


def get(name: str, root: str | os.PathLike[str] | None = None, **options: Any) -> Any:
    """Return a data set by name. `root` is the folder that its files were put in."""
    recipe = recipe_named(name)
    for option, value in options.items():
        recipe.check_option(option, value)
    if recipe.published is None:
        if root is not None:
            raise EpisodicError(f"{name} is generated and reads no files. Leave out root.")
        return recipe.make(**options)
    if root is None:
        raise EpisodicError(
            f"{name} needs root=, the folder with its files. They are published at "
            f"{recipe.published}"
        )
    try:
        return recipe.make(
            Download(Path(root).expanduser().absolute(), recipe.published), **options
        )
    except DataError as error:  # A published benchmark is whole, so skipping is no remedy here.
        error.args = (str(error).replace(SKIP_REMEDY, "Mend them, or copy them again."),)
        raise
