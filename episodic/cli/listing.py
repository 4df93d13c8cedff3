"""`episodic catalog`."""

from typing import Annotated

from typer import Argument


def catalog(name: Annotated[str | None, Argument(help="Show only this recipe.")] = None) -> None:
    """List the data sets that episodic.catalog.get opens by name, with their options."""
    from episodic.catalog.registry import recipe_named, recipes
    from episodic.cli.tables import print_table

    rows = [["name", "what", "options"]]
    for recipe in [recipe_named(name)] if name else recipes().values():
        options = [f"{option}={default!r}" for option, default in recipe.options.items()]
        options = ["root"] * bool(recipe.published) + options
        rows.append([recipe.name, recipe.summary, ", ".join(options)])
    print_table("Recipes", rows)
    if name and (published := recipe_named(name).published):
        print(f"Published at {published}")
