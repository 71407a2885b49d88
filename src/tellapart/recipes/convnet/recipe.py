"""A convolutional network learnt from scratch, sized by a first look at the data."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np
import torch

from tellapart.imaging.preparation import Preparation, Survey
from tellapart.model.graph import Network
from tellapart.recipes.checkpoint import Checkpoint
from tellapart.recipes.contract import Effort, Examples, Fitted, Job, Recipe, Run, ShortRun
from tellapart.recipes.convnet.first_look import FirstLook, take_first_look
from tellapart.recipes.convnet.held_out import further_plan, learn_held_out
from tellapart.recipes.convnet.learner import ConvLearner
from tellapart.recipes.convnet.plan import EASY, Plan, choose_plan, plan_for_few_labels
from tellapart.recipes.held_out import Responder
from tellapart.recipes.loop import as_batch, run_steps
from tellapart.recipes.search_space import Range, RunLength, SearchSpace, passes_in_steps, steps_for
from tellapart.recipes.settings import setting

SIDES = (24, 32)  # images keep their shape, scaled to between the squares of these in pixels
DETAILED_SIDE = 48  # the other size that `auto` tries, which is twice as slow
LARGEST_OWN_SIZE = 64  # a larger `size` that is given to `auto` is meant for a pretrained backbone
MOST_TRIAL_STEPS = 800  # in one of several folds; a longer run hardly changes which labels stand out
# Under a deadline, a larger network still wins with this many times fewer steps than it wants.
MOST_SHORTFALL = 4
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
    centre: bool | None = setting(None, "crop each image to its ink")
    size: int | None = setting(None, "side of a square with as many pixels as the input", low=4, high=256)


def preparation(survey: Survey, settings: Settings, effort: Effort) -> Preparation:
    own = (survey.height * survey.width) ** 0.5
    scale = (settings.size or min(max(own, SIDES[0]), SIDES[1])) / own
    # Even sides, or the first layer, with its stride of 2, would never see the last row or column.
    height, width = (2 * max(1, round(side * scale / 2)) for side in (survey.height, survey.width))
    return survey.sized(height, width)


def fit(examples: Examples, settings: Settings, run: Run) -> Fitted:
    if run.few_labels:  # they are too few for a first look to judge by
        return _fit_few_labels(examples, settings, plan_for_few_labels(run.few_labels), run)

    first: FirstLook = run.warm_start or take_first_look(examples, run, settings.centre)
    plans = _plans_up_to(run.effort, first, examples, settings)
    plan = plans[-1]
    seconds_left = run.seconds_left()
    already_done = first.has_carried_out(plan, examples) and not settings.flip
    if already_done or seconds_left < WORTH_RESTARTING * first.seconds:
        return _fitted(first.learner, first.history, flip=False)

    mirrored = first.mirrorable() if settings.flip is None else np.full(examples.classes, settings.flip)

    def checkpoint_of(plan: Plan) -> Checkpoint:
        identity = {"recipe": "convnet", "flip": mirrored.tolist(), "budget": run.budget}
        return Checkpoint(examples, run, asdict(plan) | identity)

    if run.deadline:
        plan = _plan_for_deadline(plans, first, seconds_left, checkpoint_of)
        run = replace(run, deadline=run.deadline - first.seconds_to_answer(plan, run))
    doubt = first.doubt(examples.train, plan.focus) if plan.focus else None
    learner, checkpoint = ConvLearner(examples, plan, run, doubt, mirrored), checkpoint_of(plan)
    history = run_steps(learner, plan.steps, run, checkpoint)
    fitted = replace(_fitted(learner, history, flip=bool(mirrored.any())), release=checkpoint.discard)

    further = further_plan(plan, examples.split)
    is_trial = not run.resumable
    if further is None or is_trial or first.easy or first.seconds_for(further) > run.seconds_left():
        return fitted
    further_checkpoint = checkpoint_of(further)
    network = _network_of(learn_held_out(learner, further, run, further_checkpoint))

    def release() -> None:
        checkpoint.discard()
        further_checkpoint.discard()

    respond = Responder(examples, earlier=fitted.network, final=network)
    return replace(fitted, network=network, respond=respond, release=release)


def _fit_few_labels(examples: Examples, settings: Settings, plan: Plan, run: Run) -> Fitted:
    plan, flip = _overridden(plan, settings), bool(settings.flip)
    learner = ConvLearner(examples, plan, run, mirrored=np.full(examples.classes, flip))
    return _fitted(learner, run_steps(learner, plan.steps, run, checkpoint=None), flip=flip)


def _plans_up_to(effort: Effort, first: FirstLook, examples: Examples, settings: Settings) -> list[Plan]:
    """The plan of each effort, from the least up to this one."""
    efforts = list(EASY)
    images, centre = len(examples.train), first.learner.plan.centre
    return [
        _overridden(choose_plan(one, first.easy, images, examples.classes, centre), settings)
        for one in efforts[: efforts.index(effort) + 1]
    ]


def _plan_for_deadline(
    plans: list[Plan], first: FirstLook, seconds_left: float, checkpoint_of: Callable[[Plan], Checkpoint]
) -> Plan:
    """The plan that an earlier run began, or else the largest that there is nearly time for."""
    chosen, begun = None, None
    for plan in plans:
        # Any network may take as many steps as the largest, since the deadline ends it. The time that views
        # would take is better spent on learning.
        open_ended = replace(plan, steps=plans[-1].steps, views=False)
        if chosen is None or first.seconds_for(plan) < MOST_SHORTFALL * seconds_left:
            chosen = open_ended
        if checkpoint_of(open_ended).exists():
            begun = open_ended
    assert chosen
    return begun or chosen


def _overridden(plan: Plan, settings: Settings) -> Plan:
    """The plan, with whatever the user has set in place of its own values."""
    given: dict[str, Any] = {
        name: value for name, value in asdict(settings).items() if value is not None and hasattr(plan, name)
    }
    return replace(plan, **given)


def _settings_of(plan: Plan) -> Settings:
    return Settings(plan.steps, plan.batch, plan.rate, plan.hold, plan.width, plan.augment)


def _fitted(learner: ConvLearner, history: list[dict[str, float]], *, flip: bool) -> Fitted:
    plan, steps = learner.plan, int(history[-1]["step"])
    size = round(math.prod(learner.network.sides) ** 0.5)
    chosen = replace(_settings_of(plan), steps=steps, flip=flip, centre=plan.centre, size=size)
    return Fitted(_network_of(learner), chosen, history)


def _network_of(learner: ConvLearner) -> Network:
    plan, network, examples = learner.plan, learner.network, learner.examples
    if network.cost > INTEGER_COST and not plan.views:  # views are for those who want every last answer
        rows = examples.train[:: math.ceil(len(examples.train) / RANGE_SAMPLE)]
        network.write_in_integers(as_batch(torch.tensor(examples.pixels[rows], device=network.head.device)))
    return partial(network.write, views=plan.views and plan.augment > 0)


def short_run(examples: Examples, settings: Settings, run: Run) -> ShortRun:
    first = take_first_look(examples, run, settings.centre)
    return ShortRun(first.learner.logits, first.easy, warm_start=first)


def trial_settings(job: Job, settings: Settings) -> Settings:
    steps = _usual_plan(job, "normal").steps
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
    return first.seconds_for(_overridden(_usual_plan(job, job.run.effort), settings))


def usual_settings(job: Job, settings: Settings) -> Settings:
    plan = _overridden(_usual_plan(job, job.run.effort), settings)
    return replace(_settings_of(plan), flip=settings.flip, centre=settings.centre, size=settings.size)


def _usual_plan(job: Job, effort: Effort) -> Plan:
    """Data counts as hard unless a first look has found it easy."""
    first: FirstLook | None = job.run.warm_start
    if first is None:
        return choose_plan(effort, easy=False, images=job.images, classes=job.classes)
    return choose_plan(effort, first.easy, job.images, job.classes, first.learner.plan.centre)


def own_settings(given: Mapping[str, object]) -> dict[str, object]:
    """A `size` is the convnet's only if it is small, and comes with no setting of another recipe's."""
    names = {entry.name for entry in fields(Settings)}
    own = {name: value for name, value in given.items() if name in names}
    size = str(own.get("size")).strip()
    if len(own) < len(given) or (size.isdecimal() and int(size) > LARGEST_OWN_SIZE):
        own.pop("size", None)
    return own


SEARCH_SPACE = SearchSpace(
    {
        "rate": Range(0.02, 0.6),
        "hold": Range(0, 0.8, log=False),
        "batch": Range(32, 512, unit=8),
        "width": Range(0.5, 2),
        "augment": Range(0, 1.5, log=False),
    },
    RunLength(steps_for, passes_in_steps, most_passes=100),
)

RECIPE = Recipe(
    Settings,
    preparation,
    fit,
    multi_label=True,
    own_settings=own_settings,
    join=ConvLearner.from_job,
    short_run=short_run,
    trial_settings=trial_settings,
    slower=with_more_pixels,
    search_space=SEARCH_SPACE,
    usual_settings=usual_settings,
    seconds=seconds,
)
