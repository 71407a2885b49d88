"""A first run of a second or so. It shows how hard the data is, and what a longer run should attend to."""

import time
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Floats, MultiHot, Rows
from tellapart.core.events import Note, Progress
from tellapart.core.intervals import interval
from tellapart.core.machine import cores
from tellapart.core.ranking import Curve
from tellapart.core.scratch import stretches, take
from tellapart.core.splitting import Split, hold_out
from tellapart.ink.measuring import detect_ink
from tellapart.recipes.contract import Examples, Run
from tellapart.recipes.convnet.learner import ConvLearner
from tellapart.recipes.convnet.network import ConvNet, parse_layers
from tellapart.recipes.convnet.plan import PLENTY_PER_CLASS, Plan, choose_plan
from tellapart.recipes.loop import run_steps

JUDGED = 2000  # the most held-out images that it is scored on
HELD_OUT_ONE_IN = 5  # training images, if the run holds out none
EASY_ERROR = 0.03  # data is easy if the error is surely under this
OVERHEAD = 1e6  # what an image costs besides its multiplications, counted as more of them
ANSWERING_SHARE = 0.4  # of the time that it takes to learn from an image
CORE_SPEED = 2e10  # multiplications a second, on a slow processor
TRIED_BOTH_WAYS_PER_CLASS = 50  # training images, up to which it is run with and without centring
CLEAR_GAIN = 2.5  # standard errors
MIRROR_SAMPLE = 2000  # training images whose mirrors are tried
MIRROR_SAMPLE_PER_CLASS = 20  # if that makes more
MIRROR_LOSS = 0.1  # the share of its right answers that mirroring may cost
MIRROR_MARGIN = 2  # a mirrored class must be given its own label this many times as often as any other
MIRROR_PRECISION = 2 / 3  # of the way from chance to perfect, at which each of several labels must be found


@dataclass(frozen=True, eq=False)
class FirstLook:
    """A small network after its first run, and how it did on the `judged` rows."""

    learner: ConvLearner
    history: list[dict[str, float]]
    seconds: float  # of training
    examples: Examples  # with a validation part of its own if the run has none
    judged: Rows
    right: float  # the sum of their `Examples.credit`
    balanced_error: float

    @property
    def accuracy(self) -> float:
        return self.right / max(1, len(self.judged))

    @property
    def easy(self) -> bool:
        return (
            interval(self.right, len(self.judged))[0] > 1 - EASY_ERROR
            and self.balanced_error < 2 * EASY_ERROR
        )

    def has_carried_out(self, plan: Plan, examples: Examples) -> bool:
        """Whether the first look has already carried out this plan, and so can be the model.

        It may have held out some of the examples. That is no loss if the plan is too short to see them all.
        """
        sees_only_some = len(self.examples.train) >= plan.steps * plan.batch
        return plan == self.learner.plan and (self.examples is examples or sees_only_some)

    def seconds_for(self, plan: Plan) -> float:
        """About how long another plan would take on this computer."""
        own = self.learner
        each = self.seconds / (self.history[-1]["step"] * own.plan.batch)
        return plan.steps * plan.batch * each * self._cost(plan) / (OVERHEAD + own.network.cost)

    def seconds_to_answer(self, plan: Plan, run: Run) -> float:
        """For the images that follow the run. This computer's cores answer them, wherever it learnt."""
        if run.device != "cpu" or run.team:
            return run.later_images * self._cost(plan) / (CORE_SPEED * cores())
        return self.seconds_for(replace(plan, steps=1, batch=run.later_images)) * ANSWERING_SHARE

    def _cost(self, plan: Plan) -> float:
        _, height, width, channels = self.examples.pixels.shape
        layers = parse_layers(plan.layers, plan.width)
        return OVERHEAD + ConvNet(layers, (channels, height, width), self.examples.classes, 0).cost

    def doubt(self, rows: Rows, focus: float) -> Floats:
        """Weights that favour images near a boundary. Labels play no part, so wrong ones gain nothing."""
        parts = stretches(len(rows), 4 * self.examples.classes)
        margins = [self._margins(self.learner.logits(rows[part])) for part in parts]
        rank = np.argsort(np.argsort(np.concatenate(margins))) / len(rows)
        return np.exp(-focus * np.sqrt(rank)).astype(np.float32)

    def _margins(self, logits: Floats) -> Floats:
        """How far each image is from getting another answer."""
        if self.examples.multi_hot is not None:
            return np.abs(logits).min(axis=1)
        top_two = np.partition(logits, -2, axis=1)[:, -2:]
        return top_two[:, 1] - top_two[:, 0]

    def mirrorable(self) -> NDArray[np.bool_]:
        """The classes whose mirror images are shown to keep their label."""
        labels, classes = self.examples.labels, self.examples.classes
        if self.examples.multi_hot is not None:
            return np.full(classes, self._mirrors_keep_every_label(self.examples.multi_hot))
        none = np.zeros(classes, bool)
        if interval(self.right, len(self.judged))[0] < 1 / classes:
            return none
        answers = self.learner.logits(self.judged, mirror=True).argmax(axis=1)
        if np.sum(answers == labels[self.judged]) < (1 - MIRROR_LOSS) * self.right:
            return none

        rows = self._mirror_sample()
        truth, answers = labels[rows], self.learner.logits(rows, mirror=True).argmax(axis=1)
        right = truth == answers
        # For each class, how often its mirrors get the wrong label that they get most.
        mistakes, counts = np.unique(truth[~right] * classes + answers[~right], return_counts=True)
        commonest_mistake = np.zeros(classes, np.intp)
        np.maximum.at(commonest_mistake, mistakes // classes, counts)
        return np.bincount(truth[right], minlength=classes) > MIRROR_MARGIN * (commonest_mistake + 1)

    def _mirrors_keep_every_label(self, multi_hot: MultiHot) -> bool:
        """One label that mirroring changes rules it out for all, since an image without it could gain it."""
        rows = self._mirror_sample()
        logits = self.learner.logits(rows, mirror=True)
        for scores, present in zip(logits.T, multi_hot[rows].T, strict=True):
            precision, chance = Curve.of(scores, present).average_precision, present.mean()
            if precision is not None and precision - chance < MIRROR_PRECISION * (1 - chance):
                return False
        return True

    def _mirror_sample(self) -> Rows:
        size = max(MIRROR_SAMPLE, MIRROR_SAMPLE_PER_CLASS * self.examples.classes)
        return self.examples.train[:: max(1, len(self.examples.train) // size)]


def take_first_look(examples: Examples, run: Run, centre: bool | None = None) -> FirstLook:
    """`centre` says whether to crop images to their ink. By default, that is done to scarce pen strokes.

    Not all writing is plain enough to pass for those, and stray marks can mislead a crop. So with very few
    images per class the other choice is tried too, and kept if it is clearly better.
    """
    if centre is not None:
        return _look(examples, run, centre)
    per_class = len(examples.train) / examples.classes
    centre = per_class < PLENTY_PER_CLASS and detect_ink(take(examples.pixels, examples.train)) is not None
    first = _look(examples, run, centre)
    hurried = run.effort == "fast" or run.deadline is not None
    if hurried or first.easy or per_class > TRIED_BOTH_WAYS_PER_CLASS or not len(first.judged):
        return first
    other = _look(examples, run, not centre)
    before, after = (
        examples.credit(first.judged, look.learner.logits(first.judged)) for look in (first, other)
    )
    gains = after - before
    return other if gains.sum() > CLEAR_GAIN * np.linalg.norm(gains) else first


def _look(examples: Examples, run: Run, centre: bool) -> FirstLook:
    if not len(examples.validation):
        count = min(JUDGED, len(examples.train) // HELD_OUT_ONE_IN)
        groups = examples.split.groups
        train, validation = hold_out(examples.train, examples.labels, groups, count, run.seed)
        examples = replace(examples, split=Split(train, validation, groups))
    plan = choose_plan("fast", easy=True, images=len(examples.train), classes=examples.classes, centre=centre)
    marks = [time.perf_counter()]  # the clock at each report of progress

    def mark(event: Progress | Note) -> None:
        if isinstance(event, Progress):
            marks.append(time.perf_counter())
        run.listener(event)

    learner = ConvLearner(examples, plan, run)
    history = run_steps(learner, plan.steps, replace(run, listener=mark), None, "first look")
    spans = np.diff(marks)
    # The first span also holds the start-up, which is long for a GPU or several ranks.
    steady_spans = spans[1:] if len(spans) > 1 else spans
    seconds = float(steady_spans.mean() * len(spans))
    judged = examples.validation[:: max(1, len(examples.validation) // JUDGED)]
    credit = examples.credit(judged, learner.logits(judged)) if len(judged) else np.zeros(0)
    error = float(examples.credit_weights(judged) @ (1 - credit))
    return FirstLook(learner, history, seconds, examples, judged, float(credit.sum()), error)
