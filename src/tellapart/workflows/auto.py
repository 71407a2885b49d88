"""Choosing between a convnet and transfer learning by trying them.

1. A first look with a small convnet. If that already makes few mistakes, nothing could do much better.
2. Pretrained features on a sample. If they are far ahead, they win, and the sample's embeddings are reused.
3. Otherwise the convnet is trained in full. The sample then grows for as long as transfer might catch up.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np

from tellapart.core.events import Note
from tellapart.core.splitting import even_sample
from tellapart.embedding import BackboneUnavailableError
from tellapart.recipes import transfer
from tellapart.recipes.contract import Examples, Run
from tellapart.recipes.convnet import recipe as convnet
from tellapart.recipes.convnet.scout import Scout, scout
from tellapart.recipes.settings import parse_settings
from tellapart.workflows import learning
from tellapart.workflows.budget import Budget
from tellapart.workflows.finishing import Learnt, gather_evidence
from tellapart.workflows.material import Lesson, Material

TRIAL_IMAGES = (300, 3000)  # the least and the most in the first sample
TRIAL_PER_CLASS = 6
GROWTH = 4  # of the sample, each time
FAR_AHEAD = (
    1.0  # in log odds of a right answer: more than a full run gains on a first look, beyond transfer's
)
FULL_RUN_ERROR = 0.5  # about what share of its first look's errors a full convnet run keeps
# Error falls about as a power of the number of images. Until it is measured, hope for the steepest.
SLOPES = (0.1, 0.35)
WORTH_CHASING = 0.005  # a smaller gain does not pay for embedding more images
LARGER_SIDE = 48  # the other input size that a convnet is tried at
LARGER_ERROR = 0.7  # the share of the errors that it must get down to, since it is twice as slow


@dataclass(frozen=True)
class Trial:
    images: int
    error: float


@dataclass(frozen=True, eq=False)
class Verdict:
    """What the short trials found."""

    lesson: Lesson  # the convnet's
    first: Scout
    reason: str
    transfer_wins: bool = False
    trial: Trial | None = None
    backbone_unavailable: bool = False


def learner_for(given: Mapping[str, object]) -> learning.Learn:
    """A setting that only transfer has applies if transfer wins. One that only the convnet has picks it."""
    own, other = ({entry.name for entry in fields(kind)} for kind in (convnet.Settings, transfer.Settings))
    ours = {name: value for name, value in given.items() if name not in other - own}
    theirs = {name: value for name, value in given.items() if name in other}
    settings = parse_settings(convnet.Settings, ours, "auto", also=sorted(other - own))
    if ours.keys() - other:
        return learning.learner_for("convnet", given)
    return partial(learn, settings, parse_settings(transfer.Settings, theirs, "auto"))


def learn(
    own: convnet.Settings, other: transfer.Settings, material: Material, run: Run, budget: Budget | None
) -> Learnt:
    other, verdict = short_trials(own, other, material, run, budget)
    if verdict.transfer_wins:
        run.listener(Note(f"Chose transfer: {verdict.reason}."))
        return replace(learning.learn("transfer", other, material, run, None), reason=verdict.reason)
    if verdict.trial is None or budget:
        run.listener(Note(f"Chose convnet: {verdict.reason}."))
        return _full_convnet(own, verdict, material, run, budget)
    return _contest(_full_convnet(own, verdict, material, run, None), other, verdict, material, run)


def short_trials(
    own: convnet.Settings, other: transfer.Settings, material: Material, run: Run, budget: Budget | None
) -> tuple[transfer.Settings, Verdict]:
    """The first two steps. Also gives transfer's settings, which a budget may have cut down."""
    lesson = material.lesson(convnet.preparation(material.survey, own, run.effort))
    learning.require_time(budget, material)
    first = scout(lesson.examples, learning.timed(run, budget, material))
    seen = f"{first.accuracy:.1%} of {len(first.judged):,} held-out images"
    verdict = Verdict(lesson, first, f"a first look already gets {seen} right")
    if first.easy:
        return other, verdict
    try:
        if budget:
            other, seconds = learning.affordable_transfer(other, material, run, budget)
            if seconds > budget.left:
                reason = f"transfer, which is better on photos, needs {seconds - budget.left:.0f} s more"
                return other, replace(verdict, reason=reason)
        count = int(np.clip(TRIAL_PER_CLASS * lesson.examples.classes, *TRIAL_IMAGES))
        trial = _try_transfer(other, lesson, count, material, run)
    except BackboneUnavailableError as problem:
        run.listener(Note(f"Warning: {problem}"))
        reason = "the pretrained backbone is unavailable, so photos will score lower than they could"
        return other, replace(verdict, reason=reason, backbone_unavailable=True)

    error = _smoothed(1 - first.accuracy, len(first.judged))
    wins = _log_odds(error) - _log_odds(trial.error) > FAR_AHEAD or trial.error < WORTH_CHASING
    if budget or not len(first.judged):  # no time, or no images, for a contest
        wins = wins or _projected(trial, len(lesson.rows), sum(SLOPES) / 2) < FULL_RUN_ERROR * error
        wins = wins or not len(first.judged)
    reason = f"pretrained features get about {1 - trial.error:.0%} from {trial.images:,} images"
    return other, Verdict(lesson, first, f"{reason}, and a short convnet run gets {seen}", wins, trial)


def _full_convnet(
    settings: convnet.Settings, verdict: Verdict, material: Material, run: Run, budget: Budget | None
) -> Learnt:
    lesson, first, reason = verdict.lesson, verdict.first, verdict.reason
    has_detail = material.survey.height * material.survey.width >= LARGER_SIDE**2
    if has_detail and not (first.easy or settings.size or budget or run.effort == "fast"):
        larger = material.lesson(
            convnet.preparation(material.survey, replace(settings, size=LARGER_SIDE), run.effort)
        )
        second = scout(larger.examples, run)
        errors = [len(look.judged) - look.right for look in (first, second)]
        if errors[1] < min(LARGER_ERROR * errors[0], errors[0] - 2 * math.sqrt(errors[0])):
            run.listener(
                Note(f"Chose an input of {LARGER_SIDE} pixels: a short run gets {second.accuracy:.1%}.")
            )
            lesson, first = larger, second
    fitted = convnet.fit_after(first, lesson.examples, settings, learning.timed(run, budget, material))
    return Learnt("convnet", lesson, fitted, reason, verdict.backbone_unavailable)


def _contest(
    ours: Learnt, other: transfer.Settings, verdict: Verdict, material: Material, run: Run
) -> Learnt:
    examples, total, trial, slope = ours.lesson.examples, len(ours.lesson.rows), verdict.trial, SLOPES[1]
    assert trial
    if len(examples.validation):
        held = gather_evidence(ours.lesson, ours.fitted).held_out
        wrong = held.logits.argmax(axis=1) != held.labels
        error = _smoothed(float(wrong.mean()), len(wrong))
    else:
        error = FULL_RUN_ERROR * _smoothed(1 - verdict.first.accuracy, len(verdict.first.judged))
    while (
        error <= trial.error
        and trial.images < total
        and _projected(trial, total, slope) < error - WORTH_CHASING
    ):
        earlier, trial = trial, _try_transfer(other, ours.lesson, GROWTH * trial.images, material, run)
        slope = float(np.clip(math.log(earlier.error / trial.error, trial.images / earlier.images), *SLOPES))

    name = "transfer" if trial.error < error else "convnet"
    reason = (
        f"a convnet gets about {1 - error:.1%} of held-out images right, "
        f"and pretrained features get {1 - trial.error:.1%} from {trial.images:,} images"
    )
    run.listener(Note(f"Chose {name}: {reason}."))
    if name == "convnet":
        return replace(ours, reason=reason)
    theirs = learning.learn("transfer", other, material, run, None)
    return replace(theirs, fitted=replace(theirs.fitted, release=ours.fitted.release), reason=reason)


def _try_transfer(
    settings: transfer.Settings, lesson: Lesson, count: int, material: Material, run: Run
) -> Trial:
    """The out-of-fold error on an even sample, with each class weighed by its size in the whole."""
    whole = lesson.examples
    rows = even_sample(np.union1d(whole.train, whole.validation), whole.labels, count)
    pixels = material.pixels(lesson.rows[rows], transfer.preparation(material.survey, settings, run.effort))
    labels, everything = whole.labels[rows], np.arange(len(rows))
    sample = Examples(pixels, labels, whole.classes, everything, everything[:0], whole.groups[rows])
    logits = transfer.fit(sample, settings, run).held_out_logits
    assert logits is not None
    weights = np.bincount(whole.labels)[labels] / np.bincount(labels)[labels]
    error = float(np.average(logits.argmax(axis=1) != labels, weights=weights))
    return Trial(len(lesson.rows) if len(rows) < count else len(rows), _smoothed(error, len(rows)))


def _projected(trial: Trial, images: int, slope: float) -> float:
    return trial.error * (trial.images / images) ** slope


def _smoothed(error: float, images: int) -> float:
    """Laplace's rule: a clean sheet on a few images does not mean no errors."""
    return (error * images + 1) / (images + 2)


def _log_odds(share: float) -> float:
    return math.log(share / (1 - share))
