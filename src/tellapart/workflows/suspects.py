"""Labels that are probably wrong, worst first."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from tellapart.core.dataset import UNLABELLED, Dataset, Part, Rows
from tellapart.core.errors import TellapartError
from tellapart.core.events import Listener, Note
from tellapart.core.sigmoid import fit_scaling
from tellapart.core.wording import labels_in_words, percent
from tellapart.quality.suspects import LEAST_IN_CLASS, can_judge, doubted_marks, doubts

if TYPE_CHECKING:
    from tellapart.training.out_of_fold import OutOfFold

LEAST_IMAGES = 20
WEAK_AGREEMENT = 0.6  # a model that agrees with fewer labels than this misses many wrong ones


@dataclass(frozen=True)
class Suspect:
    """An image whose label is probably wrong. For several labels, `label` and `suggested` name them all."""

    source: str
    label: str
    suggested: str
    chance: float  # that the label is wrong


@dataclass(frozen=True)
class LabelCheck:
    """The model that checked the labels."""

    recipe: str
    images: int
    agreement: float  # the share of labels that the model gave too


def find_suspects(
    dataset: Dataset, readable: Rows, copies: Rows, listener: Listener
) -> tuple[list[Suspect], LabelCheck | None]:
    """The images whose label a model that never saw them disputes, and how that model did.

    Args:
        dataset: The images and their labels.
        readable: The rows whose images can be read.
        copies: A number for each of those rows. Copies of one picture share theirs.
        listener: Gets progress and, where labels cannot be checked, a note that says why.
    """
    labelled = dataset.labels[readable] != UNLABELLED
    if not labelled.any():
        return _left_out("there are none.", listener)
    if not (dataset.parts[readable[labelled]] == Part.TRAIN).any():  # a test part alone may learn from itself
        dataset = replace(dataset, parts=np.full_like(dataset.parts, Part.TRAIN))
    learnable = labelled & (dataset.parts[readable] == Part.TRAIN)
    _, first_copies = np.unique(copies[learnable], return_index=True)
    distinct = readable[learnable][first_copies]
    if len(distinct) < LEAST_IMAGES or not can_judge(dataset.labels[distinct]):
        need = f"{LEAST_IMAGES} distinct training images, with {LEAST_IN_CLASS} in each of two classes"
        return _left_out(f"that takes {need}.", listener)

    from tellapart.training.out_of_fold import answer_out_of_fold

    listener(Note("Looking for wrong labels; --no-suspects skips this."))
    try:
        answers = answer_out_of_fold(dataset, readable, listener)
    except TellapartError as error:
        return _left_out(str(error), listener)

    judge = _judge_classes if dataset.multi_hot is None else _judge_label_sets
    suspects, agreement = judge(dataset, answers)
    if agreement < WEAK_AGREEMENT:
        share = percent(agreement, 0)
        listener(Note(f"The model agrees with only {share} of the labels, so it will miss wrong ones."))
    return suspects, LabelCheck(answers.recipe, len(answers.rows), agreement)


def _judge_classes(dataset: Dataset, answers: OutOfFold) -> tuple[list[Suspect], float]:
    """The suspects, and the share of the images on which the model agrees."""
    labels = answers.truth.astype(np.intp, copy=False)
    learnt_labels = labels[dataset.parts[answers.rows] != Part.TEST]
    suspects = [
        Suspect(
            source=dataset.sources[int(answers.rows[doubt.row])],
            label=answers.classes[labels[doubt.row]],
            suggested=answers.classes[doubt.suggested],
            chance=round(doubt.chance, 4),
        )
        for doubt in doubts(answers.logits, labels, learnt_labels)
    ]
    return suspects, float(np.mean(answers.logits.argmax(axis=1) == labels))


def _judge_label_sets(dataset: Dataset, answers: OutOfFold) -> tuple[list[Suspect], float]:
    """The same for several labels. Each suspect has one label too many or too few."""
    multi_hot = answers.truth.astype(bool, copy=False)
    suspects = []
    for doubt in doubted_marks(answers.logits, multi_hot):
        given = multi_hot[doubt.row]
        mended = given ^ (np.arange(len(given)) == doubt.suggested)
        label, suggested = (labels_in_words(list(compress(answers.classes, own))) for own in (given, mended))
        source = dataset.sources[int(answers.rows[doubt.row])]
        suspects.append(Suspect(source, label, suggested, round(doubt.chance, 4)))
    likely = fit_scaling(answers.logits, multi_hot).log_odds(answers.logits) > 0
    return suspects, float(np.mean((likely == multi_hot).all(axis=1)))


def _left_out(reason: str, listener: Listener) -> tuple[list[Suspect], None]:
    listener(Note(f"Labels were not checked: {reason}"))
    return [], None
