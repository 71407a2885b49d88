"""Running one recipe, within a time budget if there is one."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tellapart.core.dataset import Floats, Pixels, Rows
from tellapart.core.scratch import allocate, stretches, take
from tellapart.imaging.preparation import Preparation
from tellapart.model.assembly import bare_graph
from tellapart.model.runner import Runner
from tellapart.quality.trust import TRAINING_SAMPLE
from tellapart.recipes.contract import Examples, Fitted, Job, Recipe, Responses, Run
from tellapart.training.budget import LEAST_LEARNING_SECONDS, Budget
from tellapart.training.data import Selection, TrainingData, read_and_split
from tellapart.training.split import MOST_VALIDATION

# What is kept back from a budget for calibrating, scoring and saving.
FINISHING_SECONDS = 1.0
FINISHING_SHARE = 0.02
SCORING_SECONDS = 3e-5  # for each test image, besides reading it, if the network is small
LARGE_FINISHING_SECONDS = 3.0  # for a recipe with a ladder, whose model is a large file
DOWNLOAD_SHARE = 0.5  # of the time left, that a silent hub may waste
ESTIMATE_MARGIN = 1.1  # such a recipe cannot be cut short, so its estimate is padded


@dataclass(frozen=True)
class Choice:
    """A recipe with its settings."""

    name: str
    recipe: Recipe
    settings: Any

    def form(self, job: Job) -> Preparation:
        return self.recipe.preparation(job.survey, self.settings, job.run.effort)

    def input_size(self, job: Job) -> tuple[int, int]:
        """The height and width that the network sees."""
        if self.recipe.input_size:
            return self.recipe.input_size(job, self.settings)
        form = self.form(job)
        return form.height, form.width


@dataclass(frozen=True, eq=False)
class Trained:
    """A fitted network, with all that went into it."""

    recipe: str
    data: TrainingData
    form: Preparation
    examples: Examples  # in that form
    fitted: Fitted
    input_size: tuple[int, int]
    reason: str | None = None  # why the recipe was chosen
    backbone_unavailable: bool = False

    @property
    def held_out(self) -> Rows:
        """The examples that are answered by a fit that did not learn from them."""
        split = self.examples.split
        return split.rows if self.fitted.cross_validated else split.validation


def train_named(choice: Choice, selection: Selection, run: Run, budget: Budget | None) -> Trained:
    """Train the recipe that the user named. It fails for want of time or a download before reading."""
    if budget and choice.recipe.ladder:
        choice, seconds = affordable(choice, selection, run, budget)
        budget.require(seconds)
    job = selection.job(run)
    choice.recipe.download(job, choice.settings)
    return fit(choice, read_and_split(selection, choice.form(job), run.seed, run.listener), run, budget)


def fit(
    choice: Choice, data: TrainingData, run: Run, budget: Budget | None, examples: Examples | None = None
) -> Trained:
    """Fit on all the training data, or on `examples` that are already in the recipe's form."""
    job = data.selection.job(run)
    examples = data.with_unlabelled(examples or data.examples(choice.form(job)), choice.form(job))
    has_thresholds = data.selection.multi_label or bool(data.selection.recall)
    if has_thresholds and not choice.recipe.open_extractor:
        # A threshold holds only for the network that it was set on, so that may not go on to learn the
        # held-out images. Heads on fixed features are alike enough to share one.
        examples = replace(examples, split=replace(examples.split, reserved=True))
    if not choice.recipe.ladder:
        require_time(budget, data)
    fitted = choice.recipe.fit(examples, choice.settings, with_deadline(run, budget, data))
    return Trained(choice.name, data, choice.form(job), examples, fitted, choice.input_size(job))


def respond(fitted: Fitted, examples: Examples, rows: Rows, pixels: Pixels | None = None) -> Responses:
    """The network's outputs for some of its examples, or for other `pixels` in their place."""
    if fitted.respond:
        return fitted.respond(rows, pixels)
    if pixels is None:
        pixels = take(examples.pixels, rows)
    runner = Runner(bare_graph(fitted.network, Preparation(*pixels.shape[1:])))
    # The outputs can take more room than the images.
    outputs: list[Floats] = [allocate((len(rows), one.shape[1]), np.float32) for one in runner(pixels[:1])]
    parts = stretches(len(rows), sum(output[:1].nbytes for output in outputs))
    for part, results in zip(parts, runner.stream(pixels[part] for part in parts), strict=True):
        for output, result in zip(outputs, results, strict=True):
            output[part] = result
    return Responses(*outputs)


def require_time(budget: Budget | None, data: TrainingData) -> None:
    if budget:
        budget.require(_finishing_seconds(budget, data) + LEAST_LEARNING_SECONDS)


def with_deadline(run: Run, budget: Budget | None, data: TrainingData) -> Run:
    """The run, with the deadline that leaves time for what follows it."""
    if budget is None:
        return run
    return replace(
        run,
        budget=budget.seconds,
        later_images=budget.test_images + min(len(data.rows), TRAINING_SAMPLE + MOST_VALIDATION),
        deadline=time.monotonic() + budget.left - _finishing_seconds(budget, data),
    )


def affordable(choice: Choice, selection: Selection, run: Run, budget: Budget) -> tuple[Choice, float]:
    """The highest rung of a recipe's ladder that fits the budget, or else the lowest; and its seconds."""
    assert choice.recipe.ladder
    learning = selection.job(run)
    impatient = replace(run, deadline=time.monotonic() + DOWNLOAD_SHARE * budget.left)
    choice.recipe.download(selection.job(impatient), choice.recipe.trial_settings(learning, choice.settings))
    # The saved model scores the test images, on this computer's processor.
    scoring = replace(learning, images=budget.test_images, run=replace(run, device="cpu", team=None))
    reading = selection.time_reading(choice.form(learning)) * (learning.images + scoring.images)
    best = None
    for settings in choice.recipe.ladder(learning, choice.settings):
        work = sum(choice.recipe.seconds(job, settings) or 0 for job in (learning, scoring))
        rung = (
            replace(choice, settings=settings),
            ESTIMATE_MARGIN * (reading + work) + LARGE_FINISHING_SECONDS,
        )
        if rung[1] > budget.left:
            return best or rung
        best = rung
    assert best
    return best


def _finishing_seconds(budget: Budget, data: TrainingData) -> float:
    testing = budget.test_images * (SCORING_SECONDS + data.seconds_per_image)
    return FINISHING_SECONDS + FINISHING_SHARE * budget.seconds + testing
