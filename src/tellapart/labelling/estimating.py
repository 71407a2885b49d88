"""How often the guesses are right, going by the spot checks."""

import math
import threading
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from tellapart.core.dataset import UNLABELLED
from tellapart.core.intervals import interval
from tellapart.labelling.answers import Answers
from tellapart.labelling.likeness import Likeness
from tellapart.labelling.spreading import Spreader

WITHHELD_SHARE = 0.1  # of the answers at a time; more would make the estimate run low, and less is slower


@dataclass(frozen=True)
class Estimate:
    """How often the guesses are right: `accuracy`, with its 95% interval, from `checks` spot checks."""

    accuracy: float
    low: float  # the 95% interval
    high: float
    checks: int  # the random questions that it rests on


class Estimator:
    """Cross-validation: each fold of the spot checks is guessed at from all the other answers."""

    def __init__(self, likeness: Likeness) -> None:
        self._spreaders: dict[int, Spreader] = defaultdict(lambda: Spreader(likeness))  # one for each fold
        self._lock = threading.Lock()

    def estimate(self, answers: Answers) -> Estimate | None:
        """None if there are no spot checks."""
        checks = np.flatnonzero(answers.drawn)
        if not len(checks):
            return None
        questions = len(np.unique(answers.groups[answers.labels != UNLABELLED]))
        folds = min(len(checks), math.ceil(len(checks) / questions / WITHHELD_SHARE))
        right = 0
        with self._lock:
            for fold in range(folds):
                held, known = checks[fold::folds], answers.labels.copy()
                known[held] = UNLABELLED
                shares = self._spreaders[fold].shares(known, len(answers.classes), answers.ruled_out)[:, held]
                right += int(np.sum((shares.argmax(axis=0) == answers.labels[held]) & shares.any(axis=0)))
        return Estimate(right / len(checks), *interval(right, len(checks)), len(checks))
