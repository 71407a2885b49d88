"""The recipes by name. Each is imported when it is asked for, since some bring in PyTorch."""

from importlib import import_module
from typing import cast

from tellapart.recipes.contract import Recipe

RECIPES = {
    "convnet": "tellapart.recipes.convnet.recipe",
    "transfer": "tellapart.recipes.transfer",
    "mlp": "tellapart.recipes.mlp",
    "lenet": "tellapart.recipes.lenet",
}


def recipe_named(name: str) -> Recipe:
    return cast(Recipe, import_module(RECIPES[name]))
