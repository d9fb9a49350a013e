"""Finds the recipe for a program: one that is shipped, with what the user's config adds to it."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from handrail.config.files import read_config
from handrail.config.schema import overlay
from handrail.core.errors import ConfigError
from handrail.core.recipes import RecipeSettings
from handrail.core.settings import Settings
from handrail.core.wording import did_you_mean, listed

SHIPPED = Path(__file__).with_name("recipes")


def choose_recipe(name: str, settings: Settings, must_exist: bool) -> RecipeSettings:
    """For a program that has none, the recipe is empty."""
    shipped = {file.stem: file for file in SHIPPED.glob("*.toml")}
    if must_exist and name not in (known := sorted({*shipped, *settings.recipes})):
        raise ConfigError(
            f"There is no recipe {name!r}.{did_you_mean(name, known)} The recipes are {listed(known)}. "
            "Add another as [recipes.NAME] in the config."
        )
    recipe = RecipeSettings()
    if name in shipped:
        file = read_config(str(shipped[name]))
        recipe = overlay(Settings(), {"recipes": {name: file.table}}, file.path).recipes[name]
    return _extended(recipe, settings.recipes.get(name, RecipeSettings()))


def _extended(recipe: RecipeSettings, more: RecipeSettings) -> RecipeSettings:
    def joined(old: Any, new: Any) -> Any:
        return old + new if isinstance(old, tuple) else {**old, **new} if hasattr(old, "keys") else new or old

    names = (each.name for each in fields(recipe))
    return replace(recipe, **{name: joined(getattr(recipe, name), getattr(more, name)) for name in names})
