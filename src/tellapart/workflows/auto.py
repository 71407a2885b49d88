"""Choosing between a convnet and transfer learning by trying them.

Short trials settle most cases. Otherwise the convnet is trained in full, and transfer's sample then grows
for as long as it might catch up.
"""

import math
from collections.abc import Mapping
from dataclasses import fields, replace
from functools import partial

import numpy as np

from tellapart.core.errors import UsageError
from tellapart.core.events import Note
from tellapart.core.intervals import even_error
from tellapart.embedding import BackboneUnavailableError
from tellapart.recipes import transfer
from tellapart.recipes.contract import Run
from tellapart.recipes.convnet import recipe as convnet
from tellapart.recipes.convnet.scout import scout
from tellapart.recipes.settings import parse_settings
from tellapart.workflows import learning, trials
from tellapart.workflows.budget import Budget
from tellapart.workflows.finishing import Learnt, gather_evidence
from tellapart.workflows.material import Material
from tellapart.workflows.trials import Findings, short_trials, try_transfer

GROWTH = 4  # of transfer's sample, each time
CONVNET_SIZES = 64  # both recipes have a `size`; one up to this is taken to be the convnet's
LARGER_SIDE = 48  # the other input size that a convnet is tried at
LARGER_ERROR = 0.7  # the share of the errors that it must get down to, since it is twice as slow


def learner_for(given: Mapping[str, object]) -> learning.Learn:
    """A setting of transfer's applies if transfer wins. One of the convnet's picks the convnet."""
    other = [entry.name for entry in fields(transfer.Settings) if entry.name != "size"]
    size = str(given.get("size")).strip()
    large = (size.isdecimal() and int(size) > CONVNET_SIZES) or not given.keys().isdisjoint(other)
    theirs = {name: value for name, value in given.items() if name in other or (name == "size" and large)}
    ours = {name: value for name, value in given.items() if name not in theirs}
    settings = parse_settings(convnet.Settings, ours, "auto", also=other)
    if settings != convnet.Settings():
        if theirs:
            raise UsageError(f"{', '.join(given)} belong to different recipes. Choose one with --recipe.")
        return learning.learner_for("convnet", given)
    return partial(learn, parse_settings(transfer.Settings, theirs, "auto"))


def learn(other: transfer.Settings, material: Material, run: Run, budget: Budget | None) -> Learnt:
    other, findings = short_trials(other, material, run, budget)
    if findings.transfer_wins:
        return _full_transfer(other, findings, material, run)
    if findings.trial is None or budget:
        run.listener(Note(f"Chose convnet: {findings.reason}."))
        return _full_convnet(findings, material, run, budget)

    ours = _full_convnet(findings, material, run, None)
    findings = _contest(ours, other, findings, material, run)
    if findings.transfer_wins:
        theirs = _full_transfer(other, findings, material, run)
        return replace(theirs, fitted=replace(theirs.fitted, release=ours.fitted.release))
    run.listener(Note(f"Chose convnet: {findings.reason}."))
    return replace(ours, reason=findings.reason)


def _full_transfer(settings: transfer.Settings, findings: Findings, material: Material, run: Run) -> Learnt:
    assert findings.trial
    sample = findings.trial.images
    if len(findings.lesson.rows) >= GROWTH * sample:  # enough images for a smaller input to repay its trial

        def error_of(smaller: transfer.Settings) -> float:
            return try_transfer(smaller, findings.lesson, sample, material, run).error

        settings = transfer.choose_size(material.survey, settings, run.effort, error_of)
    size = transfer.backbone(material.survey, settings, run.effort).size
    run.listener(Note(f"Chose transfer, at {size} pixels: {findings.reason}."))
    try:
        learnt = learning.learn("transfer", settings, material, run, None)
    except BackboneUnavailableError as problem:  # only `best` needs one that the trial did not
        run.listener(Note(f"Warning: {problem} Using the smaller backbone instead."))
        learnt = learning.learn("transfer", settings, material, replace(run, effort="normal"), None)
    return replace(learnt, reason=findings.reason)


def _full_convnet(findings: Findings, material: Material, run: Run, budget: Budget | None) -> Learnt:
    lesson, first = material.lesson(findings.lesson.preparation), findings.first
    has_detail = material.survey.height * material.survey.width >= LARGER_SIDE**2
    if has_detail and not (first.easy or budget or run.effort == "fast"):
        form = convnet.preparation(material.survey, convnet.Settings(size=LARGER_SIDE), run.effort)
        larger = material.lesson(form)
        second = scout(larger.examples, run)
        before, after = (len(look.judged) - look.right for look in (first, second))
        if after < min(LARGER_ERROR * before, before - 2 * math.sqrt(before)):
            run.listener(Note(f"Chose {LARGER_SIDE} pixels: a short run then gets {second.accuracy:.1%}."))
            lesson, first = larger, second
    fitted = convnet.fit_after(
        first, lesson.examples, convnet.Settings(), learning.timed(run, budget, material)
    )
    return Learnt("convnet", lesson, fitted, findings.reason, findings.backbone_unavailable)


def _contest(
    ours: Learnt, other: transfer.Settings, findings: Findings, material: Material, run: Run
) -> Findings:
    """A finished convnet against transfer on ever larger samples."""
    held, first = gather_evidence(ours.lesson, ours.fitted).held_out, findings.first
    if len(held.labels):
        error = trials.cautious(even_error(held.logits.argmax(axis=1), held.labels), len(held.labels))
    else:
        error = trials.FULL_RUN_ERROR * trials.cautious(first.even_error, len(first.judged))
    total, trial, slope = len(ours.lesson.rows), findings.trial, max(trials.SLOPES)
    assert trial
    while trial.error >= error > trial.error_with(total, slope) + trials.WORTH_CHASING:
        earlier, trial = trial, try_transfer(other, ours.lesson, GROWTH * trial.images, material, run)
        measured = math.log(earlier.error / trial.error, trial.images / earlier.images)
        slope = float(np.clip(measured, *trials.SLOPES))
    reason = (
        f"a convnet gets about {1 - error:.1%} of held-out images right, "
        f"and pretrained features get {1 - trial.error:.1%} from {trial.images:,} images"
    )
    return replace(findings, reason=reason, transfer_wins=trial.error < error, trial=trial)
