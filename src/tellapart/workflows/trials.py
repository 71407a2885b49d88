"""Short trials of the convnet and of transfer learning, to see which suits the data."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tellapart.core.events import Note
from tellapart.core.intervals import even_error
from tellapart.core.splitting import even_sample
from tellapart.embedding import BackboneUnavailableError
from tellapart.embedding.backbone import SMALL
from tellapart.embedding.weights import PATIENCE_SECONDS, is_downloaded
from tellapart.recipes import transfer
from tellapart.recipes.contract import Examples, Run
from tellapart.recipes.convnet import recipe as convnet
from tellapart.recipes.convnet.scout import Scout, scout
from tellapart.workflows import learning
from tellapart.workflows.budget import Budget
from tellapart.workflows.material import Lesson, Material

TRIAL_IMAGES = (300, 3000)  # the least and the most in the first sample
TRIAL_PER_CLASS = 6
SLOW_TO_READ = 256  # images with a side this long are decoded once, not once for each recipe
FAR_AHEAD = 1.0  # in log odds of a right answer: a lead that a full convnet run does not make up
FULL_RUN_ERROR = 0.5  # about what share of its first look's errors a full convnet run keeps
SLOPES = (0.1, 0.35)  # transfer's error falls as a power of the number of images, between these
DOWNLOAD_SECONDS = 2 * PATIENCE_SECONDS  # a hub that never answers must still leave time for the convnet
WORTH_CHASING = 0.005  # a smaller gain does not pay for more work


@dataclass(frozen=True)
class Trial:
    """Transfer learning on a sample."""

    images: int
    error: float

    def error_with(self, images: int, slope: float) -> float:
        return self.error * (self.images / images) ** slope


@dataclass(frozen=True, eq=False)
class Findings:
    lesson: Lesson  # the convnet's
    first: Scout
    reason: str
    transfer_wins: bool = False
    trial: Trial | None = None
    backbone_unavailable: bool = False


def short_trials(
    other: transfer.Settings, material: Material, run: Run, budget: Budget | None
) -> tuple[transfer.Settings, Findings]:
    """A first look, then transfer unless that settles it. Also gives the transfer settings that fit."""
    if min(material.survey.height, material.survey.width) >= SLOW_TO_READ and not budget:
        material.lesson(transfer.preparation(material.survey, other, run.effort))  # the likely winner's form
    lesson = material.lesson(convnet.preparation(material.survey, convnet.Settings(), run.effort), rough=True)
    learning.require_time(budget, material)
    first = scout(lesson.examples, learning.timed(run, budget, material))
    seen = f"{first.accuracy:.1%} of {len(first.judged):,} held-out images"
    findings = Findings(lesson, first, f"a first look already gets {seen} right")
    if first.easy:
        return other, findings
    if budget and budget.left < DOWNLOAD_SECONDS and other.backbone is None and not is_downloaded(SMALL):
        reason = "there is no time to download transfer's backbone, which is better on photos"
        return other, replace(findings, reason=reason)
    try:
        if budget:
            other, seconds = learning.affordable_transfer(other, material, run, budget)
            if seconds > budget.left:
                reason = (
                    f"transfer, which is better on photos, needs {math.ceil(seconds - budget.left)} s more"
                )
                return other, replace(findings, reason=reason)
        count = int(np.clip(TRIAL_PER_CLASS * lesson.examples.classes, *TRIAL_IMAGES))
        trial = try_transfer(other, lesson, count, material, run)
    except BackboneUnavailableError as problem:
        run.listener(Note(f"Warning: {problem}"))
        reason = "the pretrained backbone is unavailable, so photos will score lower than they could"
        return other, replace(findings, reason=reason, backbone_unavailable=True)

    error = cautious(first.even_error, len(first.judged))
    wins = _log_odds(error) - _log_odds(trial.error) > FAR_AHEAD or trial.error < WORTH_CHASING
    if budget:  # there is no time to train both
        wins = wins or trial.error_with(len(lesson.rows), sum(SLOPES) / 2) < FULL_RUN_ERROR * error
    reason = f"pretrained features get about {1 - trial.error:.0%} from {trial.images:,} images"
    reason += f", and a short convnet run gets {seen}"
    if not len(first.judged):
        wins, reason = True, "there are too few images to learn from scratch"
    return other, Findings(lesson, first, reason, wins, trial)


def try_transfer(
    settings: transfer.Settings, lesson: Lesson, count: int, material: Material, run: Run
) -> Trial:
    """The out-of-fold error on an even sample."""
    if run.effort == "best":  # its backbone is a large download, and may not be needed
        run = replace(run, effort="normal")
    if settings.mirror is None and len(lesson.rows) > transfer.MIRROR_UP_TO[run.effort]:
        settings = replace(settings, mirror=False)  # as it will be for the whole set
    whole = lesson.examples
    rows = even_sample(np.union1d(whole.train, whole.validation), whole.labels, count)
    pixels = material.pixels(lesson.rows[rows], transfer.preparation(material.survey, settings, run.effort))
    labels, everything = whole.labels[rows], np.arange(len(rows))
    sample = Examples(pixels, labels, whole.classes, everything, everything[:0], whole.groups[rows])
    logits = transfer.fit(sample, settings, run).held_out_logits
    assert logits is not None
    error = (even_error(logits.argmax(axis=1), labels) * len(rows) + 1) / (len(rows) + 2)  # Laplace's rule
    return Trial(len(lesson.rows) if len(rows) < count else len(rows), error)


def cautious(error: float, images: int) -> float:
    """A convnet is judged on few images, so it is charged two mistakes: luck on a handful must not win."""
    return (error * images + 2) / (images + 3)


def _log_odds(share: float) -> float:
    return math.log(share / (1 - share))
