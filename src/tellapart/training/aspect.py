"""Noticing when the shape of a picture tells its class, which stretching it to one size would hide.

Padding keeps the shape, but spends pixels on the margins, and lets a model lean on which way a camera was
held. So it is used only when the shapes would put right many of the stretched model's held-out mistakes.
"""

import math
from dataclasses import replace

import numpy as np

from tellapart.core.dataset import Floats, Labels, Rows
from tellapart.core.intervals import balanced_error
from tellapart.core.splitting import even_sample, folds
from tellapart.imaging.batches import shapes_of
from tellapart.quality.calibration import fit_temperature
from tellapart.training.data import TrainingData
from tellapart.training.fitting import Trained, respond

FIRST_LOOK = 50  # images; if these all have one shape, no more headers are read
MOST_JUDGED = 1000
BINS = 8  # of aspect ratio, with about as many images in each
STEP = 0.05  # in the log of the aspect ratio; a smaller difference would hardly show in a padded picture
LEAST_MENDED = 0.25  # the share of the mistakes that shapes must put right
SURE = 3.0  # standard errors by which the answers that shapes put right must outnumber those they spoil


def shape_matters(trained: Trained) -> bool:
    """Whether knowing each held-out picture's aspect ratio would clearly improve the answers."""
    examples, split = trained.examples, trained.examples.split
    if isinstance(trained.data.selection.dataset.originals, np.ndarray) or examples.multi_hot is not None:
        return False
    if len(np.unique(_aspects(trained.data, _held_out(trained, FIRST_LOOK)))) < 2:
        return False

    rows = _held_out(trained, MOST_JUDGED)
    labels, logits = examples.labels[rows], respond(trained.fitted, examples, rows).logits
    evidence = _evidence(_aspects(trained.data, rows), labels, split.groups[rows], examples.classes)
    right_before = logits.argmax(axis=1) == labels
    right_after = (logits / fit_temperature(logits, labels) + evidence).argmax(axis=1) == labels
    mended, spoilt = np.sum(right_after & ~right_before), np.sum(right_before & ~right_after)
    return bool(
        mended - spoilt > max(LEAST_MENDED * np.sum(~right_before), SURE * math.sqrt(mended + spoilt))
    )


def padded(data: TrainingData) -> TrainingData:
    """The same images and split, read again into a square without being stretched."""
    survey = data.selection.survey
    longer = max(survey.height, survey.width)
    survey = replace(survey, height=longer, width=longer, padded=True)
    side = math.isqrt(data.form.height * data.form.width)
    form = survey.sized(side, side)
    examples = data.examples(form)
    return replace(data, selection=replace(data.selection, survey=survey), form=form, first=examples)


def held_out_error(trained: Trained) -> float:
    """One minus the mean recall."""
    rows = _held_out(trained, MOST_JUDGED)
    answers = respond(trained.fitted, trained.examples, rows).logits.argmax(axis=1)
    return balanced_error(answers, trained.examples.labels[rows])


def _held_out(trained: Trained, most: int) -> Rows:
    return even_sample(trained.held_out, trained.examples.labels, most)


def _aspects(data: TrainingData, places: Rows) -> Labels:
    """The log of each example's width over its height, in whole steps."""
    shapes = shapes_of(data.selection.dataset, data.rows[places]).values()
    return np.array([round(math.log(width / height) / STEP) for height, width, _ in shapes])


def _evidence(aspects: Labels, labels: Labels, groups: Rows, classes: int) -> Floats:
    """N x classes: the log of how often each class has that row's shape, counted among other groups' rows."""
    edges = np.unique(np.quantile(aspects, np.arange(1, BINS) / BINS, method="lower"))
    bins = np.searchsorted(edges, aspects)
    rows = np.arange(len(labels))
    evidence = np.zeros((len(rows), classes), np.float32)
    for judged in folds(rows, labels, groups, 5, seed=0):
        counted = np.delete(rows, judged)
        counts = np.full((len(edges) + 1, classes), 1 / BINS)  # a shape not yet seen is still possible
        np.add.at(counts, (bins[counted], labels[counted]), 1)
        evidence[judged] = np.log(counts / counts.sum(axis=0))[bins[judged]]
    return evidence
