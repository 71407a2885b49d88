"""The figures that a report draws and advises on."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Floats, Labels, Rows, Skipped
from tellapart.model.card import Card
from tellapart.quality import scores


class Pair(NamedTuple):
    """Two classes that are mistaken for each other."""

    first: int
    second: int
    forward: int  # images of the first that were answered as the second; never fewer than `backward`
    backward: int

    @property
    def mistakes(self) -> int:
        return self.forward + self.backward


class Tally(NamedTuple):
    images: int
    right: int


@dataclass(frozen=True, eq=False)
class Findings:
    data: str  # its name
    card: Card
    labels: Labels  # this and the next three have a row for each image that was scored
    answers: Labels
    confidence: Floats
    verdicts: NDArray[np.str_]
    trained_on: float = 0.0  # about what share of the images the model learnt from
    skipped: tuple[Skipped, ...] = ()
    model: str | None = None  # its file's name, if it has been saved
    groups: Rows | None = None  # which of the scored images show one object
    unknown_classes: tuple[str, ...] = ()  # in the data but not in the model, and so not scored

    @cached_property
    def right(self) -> NDArray[np.bool_]:
        return self.labels == self.answers

    @cached_property
    def mistakes(self) -> int:
        return int((~self.right).sum())

    @cached_property
    def score(self) -> scores.Score:
        return scores.score(self.labels, self.answers, self.card.classes, self.groups)

    @cached_property
    def calibration_error(self) -> float:
        return scores.calibration_error(self.confidence, self.right)

    @cached_property
    def confusion(self) -> Counter[tuple[int, int]]:
        """Images by label and answer. Sparse, since there may be tens of thousands of classes."""
        return Counter(zip(self.labels.tolist(), self.answers.tolist(), strict=True))

    @cached_property
    def pairs(self) -> list[Pair]:
        """Most mistakes first."""
        pairs = []
        for (label, answer), forward in self.confusion.items():
            backward = self.confusion[answer, label]
            # Each pair is listed once, in its commoner direction.
            if forward > backward or (forward == backward and label < answer):
                pairs.append(Pair(label, answer, forward, backward))
        return sorted(pairs, key=lambda pair: (-pair.mistakes, pair.first, pair.second))

    def tally(self, verdict: str) -> Tally:
        """How many images got this verdict, and how many of those were answered rightly."""
        given = self.verdicts == verdict
        return Tally(int(given.sum()), int(self.right[given].sum()))
