"""Labels that are probably wrong, worst first."""

from dataclasses import dataclass, replace

import numpy as np

from tellapart.core.dataset import UNLABELLED, Dataset, Part, Rows
from tellapart.core.errors import TellapartError
from tellapart.core.events import Listener, Note
from tellapart.core.extras import require_training
from tellapart.quality.suspects import LEAST_IN_CLASS, can_judge, doubts

LEAST_IMAGES = 20
WEAK = 0.6  # a model that agrees with fewer labels than this misses many wrong ones


@dataclass(frozen=True)
class Suspect:
    source: str
    label: str
    suggested: str
    chance: float  # that the label is wrong


@dataclass(frozen=True)
class LabelCheck:
    recipe: str
    images: int
    agreement: float  # the share of labels that the model gave too


def find_suspects(
    dataset: Dataset, readable: Rows, copies: Rows, listener: Listener
) -> tuple[list[Suspect], LabelCheck | None]:
    """Where labels cannot be checked, a note says why. `copies` numbers the `readable` rows' pictures."""
    labelled = dataset.labels[readable] != UNLABELLED
    if not (dataset.parts[readable[labelled]] == Part.TRAIN).any():  # a test part alone may learn from itself
        dataset = replace(dataset, parts=np.full_like(dataset.parts, Part.TRAIN))
    teaching = labelled & (dataset.parts[readable] == Part.TRAIN)
    distinct = readable[teaching][np.unique(copies[teaching], return_index=True)[1]]
    if not labelled.any():
        return _left_out("there are none.", listener)
    if len(distinct) < LEAST_IMAGES or not can_judge(dataset.labels[distinct]):
        need = f"{LEAST_IMAGES} distinct training images, with {LEAST_IN_CLASS} in each of two classes"
        return _left_out(f"that takes {need}.", listener)
    try:
        require_training("that")
        listener(
            Note("Looking for wrong labels; --no-suspects skips this. First a short trial picks a recipe.")
        )
        from tellapart.training.out_of_fold import answer_out_of_fold

        opinion = answer_out_of_fold(dataset, readable, listener)
    except TellapartError as error:
        return _left_out(str(error), listener)

    agreement = float(np.mean(opinion.logits.argmax(axis=1) == opinion.labels))
    if agreement < WEAK:
        listener(
            Note(f"The model agrees with only {agreement:.0%} of the labels, so it will miss wrong ones.")
        )
    names, taught = opinion.classes, opinion.labels[dataset.parts[opinion.rows] != Part.TEST]
    suspects = [
        Suspect(
            dataset.sources[int(opinion.rows[doubt.row])],
            names[opinion.labels[doubt.row]],
            names[doubt.suggested],
            round(doubt.chance, 4),
        )
        for doubt in doubts(opinion.logits, opinion.labels, taught)
    ]
    return suspects, LabelCheck(opinion.recipe, len(opinion.rows), agreement)


def _left_out(reason: str, listener: Listener) -> tuple[list[Suspect], None]:
    listener(Note(f"Labels were not checked: {reason}"))
    return [], None
