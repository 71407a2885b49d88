"""Running one recipe, within a time budget if there is one."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from tellapart.quality.trust import TRAINING_SAMPLE
from tellapart.recipes.contract import Run
from tellapart.recipes.settings import parse_settings
from tellapart.recipes.table import recipe_named
from tellapart.workflows.budget import LEAST_LEARNING_SECONDS, Budget
from tellapart.workflows.finishing import Learnt
from tellapart.workflows.material import VALIDATION_RANGE, Material

if TYPE_CHECKING:
    from tellapart.recipes.transfer import Settings as TransferSettings

Learn = Callable[[Material, Run, Budget | None], Learnt]

# What is kept back from a budget for calibrating, scoring and saving.
FINISHING_SECONDS = 1.0
FINISHING_SHARE = 0.02
SCORING_SECONDS = 3e-5  # for each test image, besides reading it, if the network is small
TRANSFER_FINISHING_SECONDS = 3.0  # the head, and writing a large file
TRANSFER_MARGIN = 1.1  # embedding cannot be cut short, so its estimate is padded


def learner_for(name: str, given: Mapping[str, object]) -> Learn:
    """Imports the recipe and checks its settings now, so that neither waits for the images to be read."""
    return partial(learn, name, parse_settings(recipe_named(name).Settings, given, name))


def learn(name: str, settings: Any, material: Material, run: Run, budget: Budget | None) -> Learnt:
    recipe = recipe_named(name)
    if name == "transfer":
        settings = _ready_transfer(settings, material, run, budget)
    lesson = material.lesson(recipe.preparation(material.survey, settings, run.effort))
    require_time(budget, material)
    return Learnt(name, lesson, recipe.fit(lesson.examples, settings, timed(run, budget, material)))


def require_time(budget: Budget | None, material: Material) -> None:
    if budget:
        budget.require(_finishing_seconds(budget, material) + LEAST_LEARNING_SECONDS)


def timed(run: Run, budget: Budget | None, material: Material) -> Run:
    """The run, with the deadline that leaves time for what follows it."""
    if budget is None:
        return run
    return replace(
        run,
        budget=budget.seconds,
        later_images=budget.test_images + min(material.images, TRAINING_SAMPLE + max(VALIDATION_RANGE)),
        deadline=time.monotonic() + budget.left - _finishing_seconds(budget, material),
    )


def _finishing_seconds(budget: Budget, material: Material) -> float:
    testing = budget.test_images * (SCORING_SECONDS + material.seconds_per_image)
    return FINISHING_SECONDS + FINISHING_SHARE * budget.seconds + testing


def _ready_transfer(
    settings: "TransferSettings", material: Material, run: Run, budget: Budget | None
) -> "TransferSettings":
    """Fail for want of time or of the backbone now, rather than after reading the images."""
    from tellapart.embedding.weights import find_weights
    from tellapart.recipes import transfer

    if budget:
        settings, seconds = affordable_transfer(settings, material, run, budget)
        budget.require(seconds)
    else:
        find_weights(transfer.backbone(material.survey, settings, run.effort).name, run.listener)
    return settings


def affordable_transfer(
    settings: "TransferSettings", material: Material, run: Run, budget: Budget
) -> tuple["TransferSettings", float]:
    """The strongest settings that fit the budget, or else the cheapest; and the seconds that they need."""
    from tellapart.recipes import transfer

    scoring = replace(run, device="cpu", team=None)  # the saved model scores the test images
    reading = material.time_reading(transfer.preparation(material.survey, settings, run.effort))
    affordable = None
    for rung in transfer.ladder(material.survey, settings, run.effort, run.listener):
        work = sum(
            images * (reading + transfer.seconds_per_image(material.survey, rung, where))
            for images, where in ((material.images, run), (budget.test_images, scoring))
        )
        seconds = TRANSFER_MARGIN * work + TRANSFER_FINISHING_SECONDS
        if seconds > budget.left:
            return affordable or (rung, seconds)
        affordable = rung, seconds
    assert affordable
    return affordable
