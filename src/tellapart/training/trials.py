"""Trying recipes cheaply. Every trial is judged on the same held-out images, by the same measure.

The measure is the class-balanced error: one minus the mean recall or, for several labels, the mean average
precision. A recipe is tried either by a short run on all the training images, or by a full run on a sample
of them.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tellapart.core.dataset import Floats, Rows
from tellapart.core.splitting import Split, even_sample
from tellapart.recipes.contract import Examples, Run, ShortRun
from tellapart.training.budget import Budget
from tellapart.training.comparison import Answers, Comparison
from tellapart.training.data import TrainingData
from tellapart.training.fitting import Choice, Trained, fit, require_time, respond, with_deadline
from tellapart.training.split import with_validation

JUDGED = 600  # held-out images; each costs a pretrained backbone as much as a training image
JUDGED_PER_CLASS = 5
LEAST_SAMPLE = 300
MOST_FIRST_SAMPLE = 3000
SAMPLE_PER_CLASS = 6
GROWTH = 4  # of a sample, each time

# Error falls as a power of the number of images. These are the least, the usual and the most.
FLAT_SLOPE = 0.1
USUAL_SLOPE = 0.225
STEEP_SLOPE = 0.35
FULL_RUN_GAIN = 1.0  # what a full run may add to a short one, in log odds of a right answer


@dataclass(frozen=True, eq=False)
class Trial:
    """How one recipe did."""

    choice: Choice
    answers: Answers  # for the judged images
    error: float
    images: int  # that it learnt from
    short_run: ShortRun | None = None  # if it was tried by one
    examples: Examples | None = None  # of that short run
    trained: Trained | None = None  # if a full run has followed it
    slope: float = STEEP_SLOPE  # of a sample's learning curve: as measured, or else the most hopeful


class Trials:
    """Runs and compares trials on one set of training data."""

    def __init__(self, data: TrainingData, run: Run, budget: Budget | None) -> None:
        self.data, self.job = data, data.selection.job(run)
        self.split = with_validation(data.split, data.first.labels, run.seed)
        self._run, self._budget, self._labels = run, budget, data.first.labels

    @cached_property
    def judged(self) -> Rows:
        count = max(JUDGED, JUDGED_PER_CLASS * len(self.data.classes))
        return even_sample(self.split.validation, self._labels, count)

    @cached_property
    def comparison(self) -> Comparison:
        return Comparison(self.data.first, self.judged)

    def first(self, choice: Choice) -> Trial:
        """The cheapest trial that says something."""
        if choice.recipe.short_run:
            return self._short_run(choice)
        count = int(np.clip(SAMPLE_PER_CLASS * len(self.data.classes), LEAST_SAMPLE, MOST_FIRST_SAMPLE))
        return self._on_sample(choice, count)

    def next(self, trial: Trial) -> Trial:
        """A full run after a short one, or a larger sample after a smaller."""
        if trial.short_run:
            trained = self.full_run(trial, self.split)
            answers = self._answers(lambda: respond(trained.fitted, trained.examples, self.judged).logits)
            return replace(trial, answers=answers, error=self.comparison.error(answers), trained=trained)
        larger = self._on_sample(trial.choice, GROWTH * trial.images)
        measured = math.log(trial.error / larger.error, larger.images / trial.images)
        return replace(larger, slope=float(np.clip(measured, FLAT_SLOPE, STEEP_SLOPE)))

    def is_last(self, trial: Trial) -> bool:
        """Whether the recipe has had all its steps and all the images."""
        if trial.short_run:
            return trial.trained is not None
        return trial.images >= len(self.split.train)

    def hoped_error(self, trial: Trial, slope: float | None = None) -> float:
        """About the least that the recipe's error could come down to."""
        if self.is_last(trial):
            return trial.error
        if trial.short_run:
            odds = trial.error / (1 - trial.error) / math.exp(FULL_RUN_GAIN)
            return odds / (1 + odds)
        return trial.error * (trial.images / len(self.split.train)) ** (slope or trial.slope)

    def mistakes(self, trial: Trial) -> float:
        """How many held-out images a short run gets wrong. It is cheap, so it answers them all."""
        assert trial.short_run
        rows = self.split.validation
        return float(np.sum(1 - self.data.first.credit(rows, trial.short_run.logits(rows))))

    def full_run(self, trial: Trial, split: Split) -> Trained:
        """Train the trial's recipe in earnest, carrying on from its short run if it had one."""
        examples, form = trial.examples, trial.choice.form(self.job)
        if examples is None or self.data.can_shrink_to(form):
            examples = self.data.examples(form)
        if examples.split is not split:
            examples = replace(examples, split=split)
        run = replace(self._run, warm_start=trial.short_run and trial.short_run.warm_start)
        return fit(trial.choice, self.data, run, self._budget, examples)

    def _short_run(self, choice: Choice) -> Trial:
        assert choice.recipe.short_run
        examples = self.data.examples(choice.form(self.job), rough=True)
        if examples.split is not self.split:
            examples = replace(examples, split=self.split)
        require_time(self._budget, self.data)
        run = with_deadline(self._run, self._budget, self.data)
        short_run = choice.recipe.short_run(examples, choice.settings, run)
        answers = self._answers(lambda: short_run.logits(self.judged))
        return Trial(
            choice, answers, self.comparison.error(answers), len(self.split.train), short_run, examples
        )

    def _on_sample(self, choice: Choice, count: int) -> Trial:
        tried = replace(choice, settings=choice.recipe.trial_settings(self.job, choice.settings))
        sample = even_sample(self.split.train, self._labels, count)
        rows = np.concatenate([sample, self.judged])
        learnt, judged = np.split(np.arange(len(rows)), [len(sample)])
        split = Split(learnt, judged, self.split.groups[rows], reserved=True)
        pixels = self.data.pixels(rows, tried.form(self.job))
        labels, multi_hot = self._labels[rows], self.data.first.multi_hot
        if multi_hot is not None:
            multi_hot = multi_hot[rows]
        examples = Examples(pixels, labels, len(self.data.classes), split, multi_hot=multi_hot)
        fitted = choice.recipe.fit(examples, tried.settings, replace(self._run, resumable=False))
        answers = self._answers(lambda: respond(fitted, examples, judged).logits)
        return Trial(choice, answers, self.comparison.error(answers), len(sample))

    def _answers(self, logits: Callable[[], Floats]) -> Answers:
        """From the logits of the judged images, which are not asked for if there are none."""
        return self.comparison.answers_in(logits()) if len(self.judged) else self.judged
