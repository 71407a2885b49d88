"""Finding what there is to search in a recipe."""

from tellapart.core.errors import UsageError
from tellapart.recipes.search_space import SearchSpace, space_from_bounds
from tellapart.recipes.table import RECIPES, recipe_named


def searchable_space(name: str) -> SearchSpace:
    """The named recipe's search space. Raises `UsageError` for an unknown recipe or an empty space."""
    if name not in RECIPES:
        choices = [other for other, row in RECIPES.items() if row.installed and space_of(other).ranges]
        raise UsageError(f"Cannot tune the recipe {name!r}. Choose from: {', '.join(choices)}.")
    space = space_of(name)
    if not space.ranges:
        raise UsageError(
            f"{name} has nothing to search, since it chooses its own settings. "
            f"For more accuracy, use train --recipe {name} --effort best."
        )
    return space


def space_of(name: str) -> SearchSpace:
    """The space that the recipe declares, or else the one that its settings' bounds give."""
    recipe = recipe_named(name)
    return recipe.search_space or space_from_bounds(recipe.Settings)
