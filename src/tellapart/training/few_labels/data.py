"""What there is to learn from: the answered images, and a pool of unlabelled ones."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Labels, Rows
from tellapart.core.splitting import Split
from tellapart.imaging.neighbours import merge
from tellapart.labelling.answers import Answers
from tellapart.labelling.likeness import SAMPLE
from tellapart.recipes.contract import Examples, Run
from tellapart.training.auto import read_for
from tellapart.training.data import TrainingData, select
from tellapart.training.few_labels.describing import Description
from tellapart.training.fitting import Choice

ANSWER_WEIGHT = 5  # the most that an answer counts for, beside a guess's 1


@dataclass(frozen=True, eq=False)
class Answered:
    """The answered images, as training data. None is held out yet."""

    data: TrainingData  # images that got one answer together are one group
    folder_rows: Rows  # for each example, its row in the folder
    fair: NDArray[np.bool_]  # for each example, whether it was drawn at random
    pool: Rows  # the folder's rows that may be guessed at, in random order
    ruled_out: tuple[Rows, Labels]  # pairs of a folder's row and a class that it is not in


def read_answered(described: Description, answers: Answers, candidates: list[Choice], run: Run) -> Answered:
    """Read the images that have an answer."""
    dataset, folder_rows = described.images.labelled(answers)
    # With the whole folder's survey, a recipe asks for the same form as the features were made from.
    selection = replace(select(dataset, validation=0), survey=described.survey)
    data = read_for(candidates, selection, run, budget=None)
    folder_rows = folder_rows[data.rows]
    groups = merge(data.split.groups, answers.groups[folder_rows])
    data.first = replace(data.first, split=replace(data.split, groups=groups))

    pool = np.flatnonzero(answers.open & described.images.present)[:SAMPLE]
    return Answered(data, folder_rows, answers.fair[folder_rows], pool, _ruled_out(answers, data.classes))


def with_guesses(examples: Examples, guesses: Labels, trusted: Rows) -> Examples:
    """The examples, and then a row for each guess, of which the `trusted` ones join the training rows.

    The caller supplies the new rows' pixels or features.
    """
    split, count = examples.split, len(examples.labels)
    train = np.concatenate([split.train, count + trusted])
    groups = np.concatenate([split.groups, split.groups.max() + 1 + np.arange(len(guesses))])
    weights = np.ones(count + len(guesses), np.float32)
    weights[:count] = min(ANSWER_WEIGHT, 1 + len(trusted) // len(split.train))
    return replace(
        examples,
        labels=np.concatenate([examples.labels, guesses]),
        split=Split(train, split.validation, groups, reserved=True),
        weights=weights,
    )


def holding_out(examples: Examples, held: Rows) -> Examples:
    """The examples, with the `held` rows never to be learnt from."""
    kept = np.setdiff1d(examples.split.rows, held)
    return replace(examples, split=Split(kept, held, examples.split.groups, reserved=True))


def _ruled_out(answers: Answers, classes: tuple[str, ...]) -> tuple[Rows, Labels]:
    """`answers.ruled_out`, numbered as in `classes`, which lack any class whose images have all gone."""
    rows, labels = answers.ruled_out
    numbers = {name: number for number, name in enumerate(classes)}
    renumbered = np.array([numbers.get(name, -1) for name in answers.classes])[labels]
    return rows[renumbered >= 0], renumbered[renumbered >= 0]
