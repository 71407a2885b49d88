"""A small model from the answers, by the contest that `train --small` holds."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tellapart import formats
from tellapart.core.dataset import Part, Rows
from tellapart.formats.building import label_texts
from tellapart.imaging.neighbours import merge
from tellapart.labelling.answers import Answers
from tellapart.labelling.collection import Collection
from tellapart.labelling.likeness import SAMPLE
from tellapart.recipes.contract import Run
from tellapart.training.auto import train_best
from tellapart.training.candidates import candidates_for
from tellapart.training.data import select
from tellapart.training.fitting import Trained


def train_small(images: Collection, answers: Answers, run: Run) -> tuple[Trained, Rows]:
    """The model, and each of its examples' rows in the folder. A recipe may use the unlabelled images too."""
    candidates = candidates_for("auto", {}, small=True)
    labelled, rows = images.labelled(answers)
    pool = np.flatnonzero(answers.open & images.present)[:SAMPLE]
    both = np.concatenate([rows, pool])
    dataset = formats.from_memory(images.paths(both), label_texts(labelled) + [""] * len(pool))

    groups = answers.groups[both]
    if labelled.groups is not None:
        groups = merge(groups, np.concatenate([labelled.groups, len(rows) + np.arange(len(pool))]))
    parts = dataset.parts.copy()
    parts[np.flatnonzero(_to_score_on(answers, rows))] = Part.VALIDATION
    dataset = replace(
        dataset, name=labelled.name, parts=parts, groups=np.unique(groups, return_inverse=True)[1]
    )
    selection = replace(select(dataset), skipped=())  # the pool has no labels, and that is no fault
    trained = train_best(candidates, selection, run, budget=None)
    return trained, both[trained.data.rows]


def _to_score_on(answers: Answers, rows: Rows) -> NDArray[np.bool_]:
    """Which of the labelled rows to hold out: those that can prove an accuracy, if they can be spared.

    If they are most of the rows, none is marked, and the usual split holds out a share of them.
    """
    fair, labels = answers.fair[rows], answers.labels[rows]
    if 2 * fair.sum() >= len(rows):
        return np.zeros(len(rows), bool)
    return fair & np.isin(labels, labels[~fair])
