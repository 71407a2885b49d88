"""The one rule by which recipes are compared: the least error wins, and pretrained features win a tie."""

from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

import numpy as np

from tellapart.core.dataset import Labels, Rows
from tellapart.core.intervals import balanced_error, class_weights
from tellapart.ink.measuring import detect_ink
from tellapart.recipes.contract import Examples
from tellapart.training.fitting import Choice

TIE = 1.28  # standard errors; a smaller lead than this is luck more than one time in ten


class Result(Protocol):
    """How one recipe did on the judged images."""

    @property
    def choice(self) -> Choice: ...

    @property
    def answers(self) -> Labels: ...

    @property
    def error(self) -> float: ...


class Comparison:
    """Compares recipes by their answers for the `judged` rows of the examples, which none has learnt from."""

    def __init__(self, examples: Examples, judged: Rows) -> None:
        self._pixels = examples.pixels
        self._truth = examples.labels[judged]
        self._groups = examples.split.groups[judged]

    def error(self, answers: Labels) -> float:
        """One minus the mean recall. It is smoothed, so that a few images never give exactly 0 or 1."""
        count = len(self._truth)
        return (balanced_error(answers, self._truth) * count + 1) / (count + 2)

    def standard_error(self, one: Result, other: Result) -> float:
        """Of the difference between two errors. Images of one group tend to be right together."""
        weights = class_weights(self._truth)
        differences = (one.answers == self._truth).astype(float) - (other.answers == self._truth)
        deviations = weights * (differences - weights @ differences)
        groups = np.unique(self._groups, return_inverse=True)[1]
        return float(np.linalg.norm(np.bincount(groups, deviations)))

    def leader[AnyResult: Result](self, results: Sequence[AnyResult]) -> AnyResult:
        """The result with the least error, or a pretrained recipe's if that ties with it."""
        if not len(self._truth):
            return max(results, key=lambda result: result.choice.recipe.pretrained)
        best = min(results, key=lambda result: result.error)
        tied = [result for result in results if result.error <= best.error + self.tie_margin(result, best)]
        return max(tied, key=self.wins_ties)

    def wins_ties(self, result: Result) -> bool:
        """Pretrained features cope better with a new camera or light. Pen strokes are redrawn instead."""
        return result.choice.recipe.pretrained and not self.is_ink

    def tie_margin(self, result: Result, leader: Result) -> float:
        """How much more error than the leader's this result may have, and still win."""
        if result is leader or not self.wins_ties(result) or self.wins_ties(leader):
            return 0.0
        return TIE * self.standard_error(result, leader)

    @cached_property
    def is_ink(self) -> bool:
        """Whether the images are pen strokes on a plain ground."""
        return detect_ink(self._pixels) is not None
