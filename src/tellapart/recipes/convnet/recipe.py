"""A convolutional network learnt from scratch, sized by a first look at the data."""

import math
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np
import torch

from tellapart.imaging.preparation import Preparation, Survey
from tellapart.recipes.checkpoint import Checkpoint
from tellapart.recipes.contract import Effort, Examples, Fitted, Job, Recipe, Run, ShortRun
from tellapart.recipes.convnet.first_look import FirstLook, take_first_look
from tellapart.recipes.convnet.learner import ConvLearner
from tellapart.recipes.convnet.plan import EASY, Plan, choose_plan
from tellapart.recipes.loop import as_batch, run_steps
from tellapart.recipes.settings import setting

SIDES = (24, 32)  # images keep their shape, scaled to between the squares of these in pixels
DETAILED_SIDE = 48  # the other size that `auto` tries, which is twice as slow
LARGEST_OWN_SIZE = 64  # a larger `size` that is given to `auto` is meant for a pretrained backbone
MOST_TRIAL_STEPS = 800  # in one of several folds; a longer run hardly changes which labels stand out
CUT = 4  # under a deadline, a larger network still wins with this many times fewer steps than it wants
INTEGER_COST = 4e6  # multiplications an image; a smaller network answers faster than images are decoded
RANGE_SAMPLE = 256  # images that show how large each layer's values get
WORTH_RESTARTING = 2  # times the first look's length; with less time left, the first look is the model


@dataclass(frozen=True)
class Settings:
    steps: int | None = setting(None, "batches to learn from", low=1, high=1e9)
    batch: int | None = setting(None, "images in a step", low=2, high=8192)
    rate: float | None = setting(None, "peak learning rate of the filters", low=1e-12)
    hold: float | None = setting(None, "share of the run before the rate falls", low=0, high=1)
    width: float | None = setting(None, "what the number of filters is multiplied by", low=0.1, high=8)
    augment: float | None = setting(None, "strength of random turns and shifts; 0 is none", low=0, high=3)
    flip: bool | None = setting(None, "learn from mirror images too")
    size: int | None = setting(None, "side of a square with as many pixels as the input", low=4, high=256)


def preparation(survey: Survey, settings: Settings, effort: Effort) -> Preparation:
    own = (survey.height * survey.width) ** 0.5
    scale = (settings.size or min(max(own, SIDES[0]), SIDES[1])) / own
    # Even sides, or the first layer, with its stride of 2, would never see the last row or column.
    height, width = (2 * max(1, round(side * scale / 2)) for side in (survey.height, survey.width))
    return survey.sized(height, width)


def fit(examples: Examples, settings: Settings, run: Run) -> Fitted:
    first: FirstLook = run.warm_start or take_first_look(examples, run)
    efforts = list(EASY)[: list(EASY).index(run.effort) + 1]
    plans = [
        _with(settings, choose_plan(one, first.easy, len(examples.train), examples.classes))
        for one in efforts
    ]
    left = math.inf if run.deadline is None else run.deadline - time.monotonic()
    if (first.did(plans[-1], examples) and not settings.flip) or left < WORTH_RESTARTING * first.seconds:
        return _fitted(first.learner, first.history, flip=False)
    mirrored = first.mirrorable() if settings.flip is None else np.full(examples.classes, settings.flip)

    def checkpoint_of(plan: Plan) -> Checkpoint:
        identity = {"recipe": "convnet", "flip": mirrored.tolist(), "budget": run.budget}
        return Checkpoint(examples, run, asdict(plan) | identity)

    plan = plans[-1]
    if run.deadline:
        plans = [replace(one, views=False) for one in plans]  # the time is better spent on learning
        # Each network may go on for as long as the largest would, since the deadline ends it.
        affordable = [plans[0], *(one for one in plans if first.seconds_for(one) < CUT * left)]
        begun = [one for one in plans if checkpoint_of(replace(one, steps=plan.steps)).exists()]
        plan = replace((begun or affordable)[-1], steps=plan.steps)
        run = replace(run, deadline=run.deadline - first.seconds_to_answer(plan, run))
    doubt = first.doubt(examples.train, plan.focus) if plan.focus else None
    learner, checkpoint = ConvLearner(examples, plan, run, doubt, mirrored), checkpoint_of(plan)
    history = run_steps(learner, plan.steps, run, checkpoint)
    return replace(_fitted(learner, history, flip=bool(mirrored.any())), release=checkpoint.discard)


def _with(settings: Settings, plan: Plan) -> Plan:
    given: dict[str, Any] = {k: v for k, v in asdict(settings).items() if v is not None and hasattr(plan, k)}
    return replace(plan, **given)


def _fitted(learner: ConvLearner, history: list[dict[str, float]], *, flip: bool) -> Fitted:
    plan, steps = learner.plan, int(history[-1]["step"])
    size = round(math.prod(learner.network.sides) ** 0.5)
    chosen = Settings(steps, plan.batch, plan.rate, plan.hold, plan.width, plan.augment, flip, size)
    network, examples = learner.network, learner.examples
    if network.cost > INTEGER_COST and not plan.views:  # views are for those who want every last answer
        rows = examples.train[:: math.ceil(len(examples.train) / RANGE_SAMPLE)]
        network.write_in_integers(as_batch(torch.tensor(examples.pixels[rows], device=network.head.device)))
    return Fitted(network.write_views if plan.views and plan.augment else network.write, chosen, history)


def short_run(examples: Examples, settings: Settings, run: Run) -> ShortRun:
    first = take_first_look(examples, run)
    return ShortRun(first.learner.logits, first.easy, warm_start=first)


def trial_settings(job: Job, settings: Settings) -> Settings:
    easy = job.run.warm_start is not None and job.run.warm_start.easy
    steps = choose_plan("normal", easy, job.images, job.classes).steps
    return replace(settings, steps=settings.steps or min(MOST_TRIAL_STEPS, steps))


def with_more_pixels(job: Job, settings: Settings) -> Settings | None:
    has_detail = job.survey.height * job.survey.width >= DETAILED_SIDE**2
    if has_detail and settings.size is None and job.run.effort != "fast":
        return replace(settings, size=DETAILED_SIDE)
    return None


def seconds(job: Job, settings: Settings) -> float | None:
    first: FirstLook | None = job.run.warm_start
    if first is None:
        return None
    return first.seconds_for(
        _with(settings, choose_plan(job.run.effort, first.easy, job.images, job.classes))
    )


def own_settings(given: Mapping[str, object]) -> dict[str, object]:
    """A `size` is the convnet's only if it is small, and comes with no setting of another recipe's."""
    names = {entry.name for entry in fields(Settings)}
    own = {name: value for name, value in given.items() if name in names}
    size = str(own.get("size")).strip()
    if len(own) < len(given) or (size.isdecimal() and int(size) > LARGEST_OWN_SIZE):
        own.pop("size", None)
    return own


RECIPE = Recipe(
    Settings,
    preparation,
    fit,
    own_settings=own_settings,
    join=ConvLearner.from_job,
    short_run=short_run,
    trial_settings=trial_settings,
    slower=with_more_pixels,
    seconds=seconds,
)
