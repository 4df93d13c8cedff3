"""`episodic catalog`."""

from click import argument


@argument("name", required=False)
def catalog(name: str | None) -> None:
    """List the data sets that episodic.catalog.get opens by name, or only NAME, with options."""
    from episodic.catalog.registry import recipe_named, recipes
    from episodic.cli.tables import print_table

    rows = [["name", "what", "options"]]
    for recipe in [recipe_named(name)] if name else recipes().values():
        options = [f"{option}={default!r}" for option, default in recipe.options.items()]
        if recipe.published:
            options.insert(0, "root")
        rows.append([recipe.name, recipe.summary, ", ".join(options)])
    print_table("Recipes", rows)
    if name and (published := recipe_named(name).published):
        print(f"Published at {published}")
