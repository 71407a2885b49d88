"""The one rule by which recipes are compared: the least error wins, and pretrained features win a tie."""

from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Floats, Labels, Rows
from tellapart.ink.measuring import detect_ink
from tellapart.recipes.contract import Examples
from tellapart.training.fitting import Choice

TIE = 1.28  # standard errors; a smaller lead than this is luck more than one time in ten

type Answers = Labels | Floats  # a class for each image or, where it may have several labels, their logits


class Result(Protocol):
    """How one recipe did on the judged images."""

    @property
    def choice(self) -> Choice: ...

    @property
    def answers(self) -> Answers: ...

    @property
    def error(self) -> float: ...


class Comparison:
    """Compares recipes by their answers for the `judged` rows of the examples, which none has learnt from."""

    def __init__(self, examples: Examples, judged: Rows) -> None:
        self._examples, self._judged = examples, judged
        self._weights = examples.credit_weights(judged)
        self._groups = examples.split.groups[judged]

    @property
    def measure(self) -> str:
        """The name of what `score` gives."""
        return "mean recall" if self._examples.multi_hot is None else "mean average precision"

    def answers_in(self, logits: Floats) -> Answers:
        return logits.argmax(axis=1) if self._examples.multi_hot is None else logits

    def score(self, answers: Answers) -> float:
        """From 0 to 1. Every class counts the same."""
        return 1 - float(self._weights @ (1 - self._credit(answers)))

    def error(self, answers: Answers) -> float:
        """One minus the score. It is smoothed, so that a few images never give exactly 0 or 1."""
        count = len(self._judged)
        return ((1 - self.score(answers)) * count + 1) / (count + 2)

    def _credit(self, answers: Answers) -> NDArray[np.float64]:
        if answers.ndim == 1:
            return (answers == self._examples.labels[self._judged]).astype(np.float64)
        return self._examples.credit(self._judged, answers.astype(np.float32, copy=False))

    def standard_error(self, one: Result, other: Result) -> float:
        """Of the difference between two errors. Images of one group tend to be right together."""
        weights, differences = self._weights, self._credit(one.answers) - self._credit(other.answers)
        deviations = weights * (differences - weights @ differences)
        groups = np.unique(self._groups, return_inverse=True)[1]
        return float(np.linalg.norm(np.bincount(groups, deviations)))

    def leader[AnyResult: Result](self, results: Sequence[AnyResult]) -> AnyResult:
        """The result with the least error, or a pretrained recipe's if that ties with it."""
        if not len(self._judged):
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
        return detect_ink(self._examples.pixels) is not None
