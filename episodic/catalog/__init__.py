"""Named recipes that open a data set in its published layout. See docs/catalog.md."""

# Importing registers the recipes.
from episodic.catalog import generated, pixel_sequences, signals, text_sequences  # noqa: F401
from episodic.catalog.registry import Download, Recipe, get, recipes, register
from episodic.catalog.vision import Benchmark

__all__ = ["Benchmark", "Download", "Recipe", "get", "recipes", "register"]
