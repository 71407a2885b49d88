"""The figures that a report draws and advises on."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Floats, Labels, MultiHot, Rows, Skipped
from tellapart.core.ranking import Curve
from tellapart.core.wording import labels_in_words
from tellapart.model.card import Card
from tellapart.model.decision import right_answers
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
    labels: Labels | MultiHot  # this and the next three have a row for each image that was scored
    answers: Labels | MultiHot
    confidence: Floats
    verdicts: NDArray[np.str_]
    trained_on: float = 0.0  # about what share of the images the model learnt from
    skipped: tuple[Skipped, ...] = ()
    model: str | None = None  # its file's name, if it has been saved
    groups: Rows | None = None  # which of the scored images show one object
    unknown_classes: tuple[str, ...] = ()  # in the data but not in the model, and so not scored
    curves: dict[str, Curve] = field(default_factory=dict)  # as in `Evaluation`

    @cached_property
    def right(self) -> NDArray[np.bool_]:
        return right_answers(self.answers, self.labels)

    @cached_property
    def mistakes(self) -> int:
        return int((~self.right).sum())

    @cached_property
    def score(self) -> scores.Score:
        return scores.score(self.labels, self.answers, self.card.classes, self.groups, self.curves)

    @cached_property
    def calibration_error(self) -> float:
        return scores.calibration_error(self.confidence, self.right)

    @cached_property
    def confusion(self) -> Counter[tuple[int, int]]:
        """Images by label and answer. Sparse, since there may be tens of thousands of classes.

        It is empty for several labels, where no one label is taken for another.
        """
        if self.card.decision.multi_label:
            return Counter()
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

    def in_words(self, labels: Labels | MultiHot, place: int) -> str:
        """One image's entry in `labels` or in `answers`."""
        if labels.ndim == 1:
            return self.card.classes[labels[place]]
        return labels_in_words(list(compress(self.card.classes, labels[place])))

    def tally(self, verdict: str) -> Tally:
        """How many images got this verdict, and how many of those were answered rightly."""
        given = self.verdicts == verdict
        return Tally(int(given.sum()), int(self.right[given].sum()))
