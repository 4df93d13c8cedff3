"""Named recipes that open a data set in its published layout. See docs/catalog.md."""

from episodic.catalog import vision  # noqa: F401  Importing registers the recipes.
from episodic.catalog.registry import Download, Recipe, get, recipes, register
from episodic.catalog.vision import Benchmark

__all__ = ["Benchmark", "Download", "Recipe", "get", "recipes", "register"]
