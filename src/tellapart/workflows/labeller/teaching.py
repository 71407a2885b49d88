"""A model from few answers. Guesses may teach it, but only answers ever judge it."""

import math
import time
from dataclasses import asdict, replace

import numpy as np

from tellapart.core.errors import DataError
from tellapart.core.events import Note, ignore, keeping_notes
from tellapart.core.splitting import folds
from tellapart.imaging.neighbours import merge
from tellapart.labelling.answers import Answers
from tellapart.labelling.likeness import Likeness
from tellapart.recipes.contract import Run
from tellapart.recipes.convnet import recipe as convnet
from tellapart.training.data import read_and_split, select
from tellapart.training.finishing import finish
from tellapart.training.fitting import Trained
from tellapart.workflows.labeller.describing import Description
from tellapart.workflows.labeller.pupils import ConvnetPupil, Course, TransferPupil
from tellapart.workflows.model import Model
from tellapart.workflows.summary import Summary

FOLDS = 5
CLEAR_LEAD = 2.0  # in standard errors; a trial ends early once one side is this far ahead
UPSET_LEAD = 1.0  # what a convnet needs in the end, since answers are chosen where the features are unsure


def teach(
    described: Description, likeness: Likeness, answers: Answers, run: Run, accept_rate: float
) -> Model:
    notes: list[str] = []
    report = keeping_notes(run.listener, notes)
    run, began = replace(run, listener=report), time.perf_counter()
    course = _gather(described, answers, run)
    learnt = _learn(described, likeness, course, run)
    seconds = time.perf_counter() - began - course.data.reading_seconds
    report(Note(f"Chose {learnt.recipe}: {learnt.reason}."))

    # The usual advice on a missing threshold is to hold out more, and here that would not help.
    finished = finish(learnt, replace(run, listener=ignore), accept_rate, fair=course.fair)
    file, validation = finished.file, finished.validation
    if file.card.thresholds.accept is None:
        checks = validation.images if validation else 0
        proof = f"enough spot checks to show that its surest answers are right {accept_rate:.0%} of the time"
        report(Note(f"This model never says `accept`. That takes {proof}; it has {checks:,}."))
    model = Model(file)
    model.summary = Summary(
        recipe=learnt.recipe,
        reason=learnt.reason,
        classes=course.data.classes,
        images=len(finished.hashes),
        input_size=learnt.input_size,
        skipped=(*described.images.skipped, *course.data.skipped),
        validation=validation,
        test=None,
        fit_seconds=seconds,
        settings=asdict(learnt.fitted.settings),
        notes=tuple(notes),
        backbone_unavailable=described.extractor is None,
    )
    return model


def _gather(described: Description, answers: Answers, run: Run) -> Course:
    dataset, rows = described.images.labelled(answers)
    if len(dataset.classes) < 2:
        raise DataError(
            f"Telling apart takes two classes, and {dataset.name} has {len(dataset.classes)} so far."
        )
    selection = select(dataset, validation=0)
    form = convnet.preparation(selection.survey, convnet.Settings(), run.effort)
    data = read_and_split(selection, form, run.seed, run.listener)
    rows = rows[data.rows]
    split = replace(data.split, groups=merge(data.split.groups, answers.groups[rows]))
    places = np.array([data.classes.index(name) if name in data.classes else -1 for name in answers.classes])
    odd_rows, odd_labels = answers.ruled_out[0], places[answers.ruled_out[1]]
    ruled_out = odd_rows[odd_labels >= 0], odd_labels[odd_labels >= 0]
    unlabelled = np.flatnonzero(answers.open & described.images.present)
    return Course(data, replace(data.first, split=split), rows, answers.fair[rows], unlabelled, ruled_out)


def _learn(described: Description, likeness: Likeness, course: Course, run: Run) -> Trained:
    small = ConvnetPupil(described.images, course, run)
    if described.extractor is None:
        return replace(small.graduate(), reason="the pretrained backbone is unavailable")
    examples = course.examples
    parts = [
        part
        for part in folds(examples.train, examples.labels, examples.split.groups, FOLDS, run.seed)
        if len(part)
    ]
    pretrained = TransferPupil(described, likeness, course, parts, run)

    ours, theirs, lead = np.empty(0, bool), np.empty(0, bool), 0.0
    for held in parts if len(parts) > 1 else ():
        ours = np.append(ours, small.trial(held) == examples.labels[held])
        logits = pretrained.held_out_logits[held]
        theirs = np.append(theirs, logits.any(axis=1) & (logits.argmax(axis=1) == examples.labels[held]))
        lead = (int(ours.sum()) - int(theirs.sum())) / math.sqrt(max(1, np.sum(ours != theirs)))
        if abs(lead) >= CLEAR_LEAD:
            break
    reason = (
        f"of {len(ours):,} answers that were held back, a short convnet run got {ours.sum():,} "
        f"and pretrained features got {theirs.sum():,}"
    )
    return replace(small.graduate() if lead > UPSET_LEAD else pretrained.graduate(), reason=reason)
