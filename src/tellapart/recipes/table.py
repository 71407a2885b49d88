"""The recipes by name. Each is imported when it is asked for, since some bring in PyTorch."""

from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec

from tellapart.core.errors import MissingExtraError
from tellapart.recipes.contract import Recipe


@dataclass(frozen=True)
class Row:
    module: str  # defines `RECIPE`
    needs: tuple[str, ...] = ()  # modules that only the `train` extra installs
    automatic: bool = False  # whether `auto` tries it
    small: bool = False  # whether `--small` tries it: its models are under 10 MB, and run at video rate

    @property
    def installed(self) -> bool:
        return all(map(find_spec, self.needs))


# `auto` tries its recipes in this order, so the quickest to try comes first.
RECIPES = {
    "convnet": Row("tellapart.recipes.convnet.recipe", needs=("torch",), automatic=True, small=True),
    "transfer": Row("tellapart.recipes.transfer.recipe", automatic=True),
    "mobile": Row("tellapart.recipes.mobile.recipe", needs=("torch", "timm", "onnxscript"), small=True),
    "mlp": Row("tellapart.recipes.mlp", needs=("numba",)),
    "lenet": Row("tellapart.recipes.lenet", needs=("torch",)),
}

FEATURE_RECIPE = "transfer"  # the labeller compares images by what its `open_extractor` gives


def recipe_named(name: str) -> Recipe:
    """Import the recipe. Raises `MissingExtraError` if what it needs is not installed."""
    if not RECIPES[name].installed:
        raise MissingExtraError(f"The {name} recipe", "train")
    return import_module(RECIPES[name].module).RECIPE


def automatic_recipes() -> dict[str, Recipe]:
    """The recipes that `auto` chooses from in this installation."""
    return {name: recipe_named(name) for name, row in RECIPES.items() if row.automatic and row.installed}


def small_recipes() -> dict[str, Recipe]:
    """The recipes that `--small` chooses from. Raises `MissingExtraError` if they are not installed."""
    rows = {name: row for name, row in RECIPES.items() if row.small}
    if not all(row.installed for row in rows.values()):
        raise MissingExtraError("A small model", "train")
    return {name: recipe_named(name) for name in rows}
