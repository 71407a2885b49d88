"""How often a model is right."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Floats, Labels, MultiHot, Rows
from tellapart.core.intervals import design_effect, interval
from tellapart.core.ranking import Curve
from tellapart.model.decision import Decision, having, right_answers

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
    false_alarms: float | None = None  # the share of all other images that were given it
    f1: float | None = None
    # These need its probabilities, which are kept for the classes that `traded_classes` names.
    auc: float | None = None
    average_precision: float | None = None


@dataclass(frozen=True)
class Score:
    accuracy: float  # a list of labels counts only if all of it is right
    balanced_accuracy: float  # the mean of the classes' recalls
    interval: tuple[float, float]  # 95%
    images: int
    by_class: tuple[ClassScore, ...]
    f1: float | None = None  # the mean over the classes that occur
    auc: float | None = None  # of two classes, or the mean over several labels
    mean_average_precision: float | None = None  # only for several labels
    multi_label: bool = False

    @property
    def unbalanced(self) -> bool:
        sizes = [entry.images for entry in self.by_class if entry.images]
        return bool(sizes) and max(sizes) >= UNBALANCED * min(sizes)

    def weakest(self, count: int) -> list[ClassScore]:
        """The classes with mistakes, lowest recall first."""
        missed = [entry for entry in self.by_class if entry.recall is not None and entry.recall < 1]
        return sorted(missed, key=lambda entry: entry.recall or 0)[:count]


def score(
    labels: Labels | MultiHot,
    answers: Labels | MultiHot,
    classes: tuple[str, ...],
    groups: Rows | None = None,
    curves: Mapping[str, Curve] | None = None,
) -> Score:
    """`labels` and `answers` refer to `classes`, and are not empty. `groups` widen the interval."""
    right, multi_label = right_answers(answers, labels), labels.ndim == 2
    if multi_label:
        counts = [marks.sum(axis=0) for marks in (labels, answers, labels & answers)]
    else:
        counts = [np.bincount(rows, minlength=len(classes)) for rows in (labels, answers, labels[right])]
    by_class = tuple(
        _class_score(name, len(right), images, given, hits, (curves or {}).get(name))
        for name, images, given, hits in zip(classes, *(each.tolist() for each in counts), strict=True)
    )
    effect = 1.0 if groups is None else design_effect(right, groups)
    return Score(
        accuracy=float(right.mean()),
        balanced_accuracy=_mean([entry.recall for entry in by_class]) or 0.0,
        interval=interval(int(right.sum()) / effect, len(right) / effect),
        images=len(right),
        by_class=by_class,
        f1=_mean([entry.f1 for entry in by_class]),
        auc=_mean([entry.auc for entry in by_class]) if multi_label or len(classes) == 2 else None,
        mean_average_precision=_mean([entry.average_precision for entry in by_class])
        if multi_label
        else None,
        multi_label=multi_label,
    )


def _class_score(
    name: str, total: int, images: int, given: int, hits: int, curve: Curve | None
) -> ClassScore:
    """Of `total` images, `images` have the class, `given` were answered with it, and `hits` are both."""
    return ClassScore(
        name,
        images,
        recall=hits / images if images else None,
        precision=hits / given if given else None,
        false_alarms=(given - hits) / (total - images) if total > images else None,
        f1=2 * hits / (images + given) if images else None,
        auc=curve.auc if curve else None,
        average_precision=curve.average_precision if curve else None,
    )


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None


def traded_classes(decision: Decision, classes: int) -> list[int]:
    """The classes that trade recall against false alarms: both of two, or those that have a threshold."""
    if classes == 2:
        return [0, 1]
    return [label for label, threshold in enumerate(decision.thresholds) if threshold is not None]


def curves_of(
    probabilities: Floats, labels: Labels | MultiHot, traded: list[int], classes: tuple[str, ...]
) -> dict[str, Curve]:
    """The curve of each `traded` class, from a column of `probabilities` for each of them."""
    if labels.ndim == 1 and len(classes) == 2:  # odds keep apart the images whose probability rounds to 1
        logs = np.log(probabilities + np.finfo(np.float32).tiny)
        probabilities = logs - logs[:, ::-1]
    return {
        classes[label]: Curve.of(column, having(labels, label))
        for label, column in zip(traded, probabilities.T, strict=True)
    }


def calibration_error(confidence: Floats, right: NDArray[np.bool_]) -> float:
    """The expected gap between confidence and accuracy, over equal-width bins."""
    bins = np.ceil(confidence * CALIBRATION_BINS).astype(np.intp)
    return float(np.abs(np.bincount(bins, confidence - right.astype(np.float64))).sum() / len(right))
