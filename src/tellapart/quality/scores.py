"""How often a model is right."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Floats, Labels, Rows
from tellapart.core.intervals import balanced_error, design_effect, interval

CALIBRATION_BINS = 15
UNBALANCED = 1.5  # the largest class over the smallest; from here on, accuracy can hide a weak class


class ClassSize(NamedTuple):
    """How much training data one class has."""

    images: int
    groups: int


@dataclass(frozen=True)
class ClassScore:
    name: str
    images: int
    recall: float | None  # None without images of the class
    precision: float | None  # None if it was never the answer


@dataclass(frozen=True)
class Score:
    accuracy: float
    balanced_accuracy: float  # the mean of the classes' recalls
    interval: tuple[float, float]  # 95%
    images: int
    by_class: tuple[ClassScore, ...]

    @property
    def unbalanced(self) -> bool:
        sizes = [entry.images for entry in self.by_class if entry.images]
        return max(sizes) >= UNBALANCED * min(sizes)

    def weakest(self, count: int) -> list[ClassScore]:
        """The classes with mistakes, lowest recall first."""
        missed = [entry for entry in self.by_class if entry.recall is not None and entry.recall < 1]
        return sorted(missed, key=lambda entry: entry.recall or 0)[:count]


def score(labels: Labels, answers: Labels, classes: tuple[str, ...], groups: Rows | None = None) -> Score:
    """`labels` and `answers` hold positions in `classes`, and are not empty. `groups` widen the interval."""
    right = labels == answers
    counts = (np.bincount(rows, minlength=len(classes)).tolist() for rows in (labels, answers, labels[right]))
    by_class = tuple(
        ClassScore(name, images, hits / images if images else None, hits / given if given else None)
        for name, images, given, hits in zip(classes, *counts, strict=True)
    )
    effect = 1.0 if groups is None else design_effect(right, groups)
    return Score(
        accuracy=float(right.mean()),
        balanced_accuracy=1 - balanced_error(answers, labels),
        interval=interval(int(right.sum()) / effect, len(right) / effect),
        images=len(right),
        by_class=by_class,
    )


def calibration_error(confidence: Floats, right: NDArray[np.bool_]) -> float:
    """The expected gap between confidence and accuracy, over equal-width bins."""
    bins = np.ceil(confidence * CALIBRATION_BINS).astype(np.intp)
    return float(np.abs(np.bincount(bins, confidence - right.astype(np.float64))).sum() / len(right))
