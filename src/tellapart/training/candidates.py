"""Which recipes a run may choose from, and with which settings."""

from collections.abc import Mapping
from dataclasses import fields

from tellapart.core.errors import UsageError
from tellapart.recipes.contract import Recipe
from tellapart.recipes.settings import parse_settings
from tellapart.recipes.table import RECIPES, automatic_recipes, recipe_named, small_recipes
from tellapart.training.fitting import Choice
from tellapart.training.missing_recipes import refuse_their_settings


def candidates_for(asked: str, given: Mapping[str, object], *, small: bool = False) -> list[Choice]:
    """The named recipe or, for `auto`, the recipes to try. Each has its share of the settings given."""
    if asked != "auto":
        return [_named(asked, given, small)]
    if small:
        return _share_settings(small_recipes(), given)
    refuse_their_settings(given)
    return _share_settings(automatic_recipes(), given)


def _named(name: str, given: Mapping[str, object], small: bool) -> Choice:
    if name not in RECIPES:
        raise UsageError(f"There is no recipe {name!r}. Choose from: auto, {', '.join(RECIPES)}.")
    if small and not RECIPES[name].small:
        raise UsageError(f"--small does not go with the {name} recipe. Leave out one of them.")
    recipe = recipe_named(name)
    return Choice(name, recipe, parse_settings(recipe.Settings, given, name))


def _share_settings(recipes: Mapping[str, Recipe], given: Mapping[str, object]) -> list[Choice]:
    """A pretrained recipe's settings apply if it wins. Any other recipe's settings select it."""
    names = list(
        dict.fromkeys(entry.name for recipe in recipes.values() for entry in fields(recipe.Settings))
    )
    unclaimed, shares = dict(given), {}
    for name, recipe in recipes.items():  # a setting whose name is shared goes to the first that claims it
        shares[name] = _own_settings(recipe, unclaimed)
        unclaimed = {key: value for key, value in unclaimed.items() if key not in shares[name]}
    choices = [
        Choice(name, recipe, parse_settings(recipe.Settings, unclaimed | shares[name], "auto", also=names))
        for name, recipe in recipes.items()
    ]
    changed = [choice for choice in choices if choice.settings != choice.recipe.Settings()]
    if all(choice.recipe.pretrained for choice in changed):
        return choices
    if len(changed) > 1:
        raise UsageError(f"{', '.join(given)} belong to different recipes. Choose one with --recipe.")
    return changed


def _own_settings(recipe: Recipe, given: Mapping[str, object]) -> dict[str, object]:
    if recipe.own_settings:
        return recipe.own_settings(given)
    names = {entry.name for entry in fields(recipe.Settings)}
    return {name: value for name, value in given.items() if name in names}
