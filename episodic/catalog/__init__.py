"""Named recipes that open a data set in its published layout. See docs/catalog.md."""

# Importing registers the recipes.
from episodic.catalog import (  # noqa: F401
    generated,
    pixel_sequences,
    recognition,
    signals,
    spoken_words,
    stored_features,
    text_sequences,
)
from episodic.catalog.registry import Download, Recipe, get, recipes, register
from episodic.catalog.vision import Benchmark

__all__ = ["Benchmark", "Download", "Recipe", "get", "recipes", "register"]
