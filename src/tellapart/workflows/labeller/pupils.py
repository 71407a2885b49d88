"""Two ways to learn from few answers and many unlabelled images."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from tellapart import formats
from tellapart.core.dataset import UNLABELLED, Floats, Labels, Pixels, Rows
from tellapart.core.events import Progress
from tellapart.core.splitting import Split, hold_out
from tellapart.imaging.batches import prepare
from tellapart.labelling.collection import Collection
from tellapart.labelling.likeness import SAMPLE, Likeness
from tellapart.labelling.spreading import Spreader
from tellapart.recipes.contract import Examples, Fitted, Responses, Run
from tellapart.recipes.convnet import recipe as convnet
from tellapart.recipes.convnet.learner import ConvLearner
from tellapart.recipes.convnet.plan import Plan
from tellapart.recipes.head import Head, fit_head
from tellapart.recipes.loop import run_steps
from tellapart.recipes.transfer import write_network
from tellapart.training.data import TrainingData
from tellapart.training.fitting import Trained
from tellapart.workflows.labeller.describing import Description

PENALTY = 3e-4
LEAST_SHARE = 0.4  # of the flow that reaches an image, for its guess to be learnt from
ANSWER_WEIGHT = 5  # beside a guess's 1

# With few images, strong augmentation stands in for the missing ones.
FIRST = Plan("16k6s 32k3m 64k3 64k3", 400, batch=32, augment=1.4)
LATER = replace(FIRST, steps=600, batch=64, augment=1.2)
PASSES = 20  # over the answers, if that takes more steps than the plan's
MOST_STEPS = 4000
TRIAL_PASSES = 160  # at most, so that a handful of answers is soon tried
TRUSTED = (0.5, 0.8)  # in each round, the share of each class's guesses that is learnt from
HELD_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Course:
    data: TrainingData  # the answered images
    examples: Examples  # in the convnet's form, with each answer's images in one group
    rows: Rows  # each example's row in the folder
    fair: NDArray[np.bool_]  # for each example
    unlabelled: Rows  # rows of the folder, in random order
    ruled_out: tuple[Rows, Labels]


class TransferPupil:
    """Answers spread over the graph of neighbours, and a linear head learns from the result."""

    def __init__(
        self, described: Description, likeness: Likeness, course: Course, folds: list[Rows], run: Run
    ) -> None:
        self._described, self._course, self._spreader = described, course, Spreader(likeness)
        examples = course.examples
        self.held_out_logits = np.zeros((len(course.rows), examples.classes), np.float32)
        for done, held in enumerate(folds):
            run.listener(Progress("trying pretrained features", done, len(folds)))
            if len(kept := np.setdiff1d(examples.train, held)):
                head = self._fit(kept)
                # An answer whose class the others lack would only make the calibration timid. It keeps zeros.
                held = held[np.isin(examples.labels[held], examples.labels[kept]) | course.fair[held]]
                self.held_out_logits[held] = head.final.logits(described.features[course.rows[held]])

    def graduate(self) -> Trained:
        described, course, extractor = self._described, self._course, self._described.extractor
        assert extractor
        head = self._fit(course.examples.train)

        def respond(rows: Rows, pixels: Pixels | None) -> Responses:
            return Responses(self.held_out_logits[rows], described.features[course.rows[rows]])

        fitted = Fitted(
            partial(write_network, extractor, head.final, False),
            replace(described.settings, penalty=head.penalty),
            backbone=extractor.credit,
            cross_validated=True,
            respond=respond,
        )
        examples = replace(course.examples, pixels=course.data.examples(described.form).pixels)
        side = described.settings.size
        assert side
        return Trained("transfer", course.data, described.form, examples, fitted, (side, side))

    def _fit(self, kept: Rows) -> Head:
        course, features, extractor = self._course, self._described.features, self._described.extractor
        assert extractor
        examples, guessed = course.examples, course.unlabelled[:SAMPLE]
        labels = np.full(len(features), UNLABELLED)
        labels[course.rows[kept]] = examples.labels[kept]
        shares = self._spreader.shares(labels, examples.classes, course.ruled_out)[:, guessed]
        labels[guessed] = shares.argmax(axis=0)
        guessed = guessed[shares.max(axis=0) >= LEAST_SHARE]
        repeats = min(ANSWER_WEIGHT, 1 + len(guessed) // len(kept))
        rows = np.concatenate([course.rows[kept].repeat(repeats), guessed])
        # With one group there are no folds, which would only score the guesses.
        everything = np.arange(len(rows))
        one, emphasis = Split(everything, everything[:0], np.zeros_like(rows)), extractor.emphasis
        return fit_head(
            features[rows], labels[rows], examples.classes, one, penalty=PENALTY, emphasis=emphasis
        )


class ConvnetPupil:
    """A convnet learns from the answers, and then afresh from the answers and its own surest guesses."""

    def __init__(self, images: Collection, course: Course, run: Run) -> None:
        self._images, self._course, self._run = images, course, run

    def trial(self, held: Rows) -> Labels:
        examples = self._course.examples
        kept = _training_on(examples, np.setdiff1d(examples.train, held))
        plan = replace(FIRST, steps=min(FIRST.steps, 1 + TRIAL_PASSES * len(kept.train) // FIRST.batch))
        return self._fit(kept, plan, len(kept.train), "trying a convnet")[0].logits(held).argmax(axis=1)

    def graduate(self) -> Trained:
        data, given = self._course.data, self._split()
        unlabelled = formats.from_memory(self._images.paths(self._course.unlabelled[:SAMPLE]))
        pixels = prepare(unlabelled, np.arange(len(unlabelled)), data.form, self._run.listener).pixels
        pool = len(given.pixels) + np.arange(len(pixels))
        examples = replace(given, pixels=np.concatenate([given.pixels, pixels]))
        answers = len(given.train)
        learner, history = self._fit(examples, FIRST if len(pool) else LATER, answers, "training")
        for share in TRUSTED if len(pool) else ():
            logits = learner.logits(pool)
            labels = np.concatenate([given.labels, logits.argmax(axis=1)])
            train = np.concatenate([given.train, pool[_surest(logits, share)]])
            more = _training_on(replace(examples, labels=labels), train)
            learner, history = self._fit(more, LATER, answers, "training on guesses")
        plan = learner.plan
        settings = convnet.Settings(
            plan.steps, plan.batch, plan.rate, plan.hold, plan.width, plan.augment, False
        )
        fitted = Fitted(learner.network.write, settings, history)
        return Trained("convnet", data, data.form, given, fitted, (data.form.height, data.form.width))

    def _split(self) -> Examples:
        """Holds out a share of the answers to calibrate on, and every spot check that can be spared."""
        examples, fair = self._course.examples, self._course.fair
        rows, labels, groups = examples.train, examples.labels, examples.split.groups
        _, held = hold_out(rows, labels, groups, round(HELD_SHARE * len(rows)), self._run.seed)
        if 2 * fair.sum() < len(rows):
            wider = np.isin(groups, groups[np.union1d(held, rows[fair])])
            emptied = np.setdiff1d(labels, labels[~wider])
            held = rows[wider & ~np.isin(groups, groups[np.isin(labels, emptied)])]
        return replace(examples, split=Split(np.setdiff1d(rows, held), held, groups))

    def _fit(
        self, examples: Examples, plan: Plan, answers: int, stage: str
    ) -> tuple[ConvLearner, list[dict[str, float]]]:
        """The first `answers` of the training rows are a person's."""
        plan = replace(plan, steps=int(np.clip(PASSES * answers // plan.batch, plan.steps, MOST_STEPS)))
        weights = np.where(np.arange(len(examples.train)) < answers, ANSWER_WEIGHT, 1).astype(np.float32)
        learner = ConvLearner(examples, plan, self._run, weights)
        return learner, run_steps(learner, plan.steps, self._run, None, stage)


def _training_on(examples: Examples, rows: Rows) -> Examples:
    return replace(examples, split=replace(examples.split, train=rows))


def _surest(logits: Floats, share: float) -> Rows:
    """That share of each class's rows, so that easy classes do not crowd out the rest."""
    labels, top = logits.argmax(axis=1), np.sort(logits, axis=1)
    order = np.lexsort((top[:, -2] - top[:, -1], labels))
    rank = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    return order[rank < share * np.bincount(labels)[labels[order]]]
