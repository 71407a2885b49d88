"""Running the recipe that the user named."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from tellapart.recipes.contract import Run
from tellapart.recipes.settings import parse_settings
from tellapart.recipes.table import recipe_named
from tellapart.workflows.budget import Budget
from tellapart.workflows.finishing import Learnt
from tellapart.workflows.material import Material


def learner_for(name: str, given: Mapping[str, object]) -> Callable[[Material, Run, Budget | None], Learnt]:
    """Imports the recipe and checks its settings now, so that neither waits for the images to be read."""
    name = "convnet" if name == "auto" else name
    return partial(learn, name, parse_settings(recipe_named(name).Settings, given, name))


def learn(name: str, settings: Any, material: Material, run: Run, budget: Budget | None) -> Learnt:
    recipe = recipe_named(name)
    lesson = material.lesson(recipe.preparation(material.survey, settings, run.effort))
    return Learnt(name, lesson, recipe.fit(lesson.examples, settings, run))
