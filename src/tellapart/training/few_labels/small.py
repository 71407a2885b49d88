"""A small model from the answers, by the contest that `train --small` holds."""

from dataclasses import fields, replace

import numpy as np
from numpy.typing import NDArray

from tellapart import formats
from tellapart.core.dataset import Part, Rows
from tellapart.labelling.answers import Answers
from tellapart.recipes.contract import Run
from tellapart.training.auto import train_best
from tellapart.training.candidates import candidates_for
from tellapart.training.data import select
from tellapart.training.few_labels.data import read_answered
from tellapart.training.few_labels.describing import Description
from tellapart.training.fitting import Choice, Trained


def train_small(described: Description, answers: Answers, run: Run) -> tuple[Trained, Rows]:
    """The model, and each of its examples' rows in the folder. A recipe may use the unlabelled images too."""
    images, backbone = described.images, described.choice.settings.backbone
    candidates = [_taught_by(backbone, choice) for choice in candidates_for("auto", {}, small=True)]
    answered = read_answered(described, answers, candidates, run)  # this finds their groups
    rows, examples, classes = answered.folder_rows, answered.data.first, answered.data.classes
    both = np.concatenate([rows, answered.pool])
    labels = [classes[label] for label in examples.labels] + [""] * len(answered.pool)
    dataset = formats.from_memory(images.paths(both), labels)

    parts = dataset.parts.copy()
    parts[np.flatnonzero(_to_score_on(answers, rows))] = Part.VALIDATION
    groups = np.unique(examples.split.groups, return_inverse=True)[1]
    groups = np.concatenate([groups, len(rows) + np.arange(len(answered.pool))])
    dataset = replace(dataset, name=images.folder.name, parts=parts, groups=groups)
    selection = replace(select(dataset), skipped=answered.data.skipped)  # the pool lacks labels, by no fault
    whole_run = replace(run, resumable=True)  # it takes minutes, and goes on to learn its held-out images
    trained = train_best(candidates, selection, whole_run, budget=None)
    return trained, both[trained.data.rows]


def _taught_by(backbone: str | None, choice: Choice) -> Choice:
    """A recipe that has a teacher takes the backbone that the user chose for the labeller."""
    if "backbone" not in {entry.name for entry in fields(choice.settings)}:
        return choice
    return replace(choice, settings=replace(choice.settings, backbone=backbone))


def _to_score_on(answers: Answers, rows: Rows) -> NDArray[np.bool_]:
    """Which of the labelled rows to hold out: those that can prove an accuracy, if they can be spared.

    If they are most of the rows, none is marked, and the usual split holds out a share of them.
    """
    fair, labels = answers.fair[rows], answers.labels[rows]
    if 2 * fair.sum() >= len(rows):
        return np.zeros(len(rows), bool)
    return fair & np.isin(labels, labels[~fair])
