"""Choosing each threshold on held-out images: for the best F1, or for the recall that the user asks for."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Floats, Labels, MultiHot, Rows
from tellapart.core.ranking import Curve
from tellapart.core.wording import counted
from tellapart.model.decision import Decision, having

DOUBT = 0.05  # the chance that a promised recall is not truly reached
EVEN_ODDS = 0.5  # the threshold of a label that held-out images do not show to be learnt
LEAST_THRESHOLD = 0.1  # unless `--recall` asks for less
CHANCE_AUC = 0.5
ROUNDING_MARGIN = 1e-4  # of a threshold, since runtimes round differently


@dataclass(frozen=True)
class OperatingPoint:
    """The threshold that `--recall` set for one class, and what it does to held-out images.

    Attributes:
        name: The class.
        wanted: The share of it that the user asked to find.
        assured: The share that is found at the least, with 95% certainty.
        threshold: The probability from which the class is answered.
        images: How many held-out images have the class.
        groups: How many independent images those are worth.
        recall: The share of them that is found. `usual_recall` is that without `--recall`.
        false_alarms: The share of all other images that is given the class. `usual_false_alarms` likewise.
    """

    name: str
    wanted: float
    assured: float
    threshold: float
    images: int
    groups: int
    recall: float
    false_alarms: float
    usual_recall: float
    usual_false_alarms: float

    @property
    def promised(self) -> bool:
        return self.assured >= self.wanted


def choose_decision(
    probabilities: Floats,
    truth: Labels | MultiHot,
    groups: Rows,
    classes: tuple[str, ...],
    recall: Mapping[str, float],
) -> tuple[Decision, list[OperatingPoint], list[str]]:
    """From held-out images: the rule to answer by, a point for each class in `recall`, and warnings."""
    multi_label = truth.ndim == 2
    usual = Decision()
    if multi_label:
        best = (_best_for_f1(probabilities[:, label], having(truth, label)) for label in range(len(classes)))
        usual = Decision(True, tuple(best))
    thresholds = list(usual.thresholds or [None] * len(classes))
    points, notes = [], []
    for name, wanted in recall.items():
        if name not in classes or not having(truth, classes.index(name)).any():
            notes.append(f"Warning: --recall is not applied to {name}, since no held-out image has it.")
            continue
        label = classes.index(name)
        usual_answers = having(usual.answers(probabilities), label)
        point = _point(name, wanted, probabilities[:, label], having(truth, label), groups, usual_answers)
        thresholds[label] = point.threshold
        points.append(point)
        if not point.promised:
            notes.append(_too_few_note(point))
    return Decision(multi_label, tuple(thresholds)) if points else usual, points, notes


def fewest_groups(share: float) -> int:
    """How many independent images must all be found, to promise this share."""
    return math.ceil(math.log(DOUBT) / math.log(share))


def independent_images(groups: Rows) -> float:
    """How many independent images these are worth, if a group's are all found or all missed together."""
    sizes = np.unique(groups, return_counts=True)[1]
    return len(groups) ** 2 / max(1, int(sizes @ sizes))


def _best_for_f1(probabilities: Floats, present: NDArray[np.bool_]) -> float:
    """Half of the best F1, which is the best threshold for calibrated probabilities (Lipton et al., 2014).

    It varies far less than the place where a few images happen to peak. But a label that was hardly
    learnt has its best F1 when nearly every image is given it, which would spoil every answer.
    """
    if not present.any():
        return EVEN_ODDS
    curve = Curve.of(probabilities, present)
    if curve.auc is None or curve.auc <= CHANCE_AUC:
        return EVEN_ODDS
    f1 = 2 * curve.hits / (curve.hits + curve.false_alarms + present.sum())
    return float(np.float32(max(f1.max() / 2, LEAST_THRESHOLD)))


def _point(
    name: str,
    wanted: float,
    probabilities: Floats,
    present: NDArray[np.bool_],
    groups: Rows,
    usual_answers: NDArray[np.bool_],
) -> OperatingPoint:
    """The highest threshold that surely finds the `wanted` share, or else one that misses no image."""
    from scipy.special import betaincinv

    lowest_first = np.sort(probabilities[present])
    worth = independent_images(groups[present])
    # For each number of misses, the lower end of Clopper and Pearson's interval.
    missed = np.arange(len(lowest_first)) * worth / len(lowest_first)
    assured = betaincinv(worth - missed, missed + 1, DOUBT)
    misses = max(0, int(np.sum(assured >= wanted)) - 1)
    highest = float(lowest_first[misses]) * (1 - ROUNDING_MARGIN)
    threshold = float(np.float32(_lowered_for_free(highest, probabilities[~present])))
    answers = probabilities >= threshold
    others = max(1, int(np.sum(~present)))
    return OperatingPoint(
        name=name,
        wanted=wanted,
        assured=float(assured[misses]),
        threshold=threshold,
        images=len(lowest_first),
        groups=int(worth),
        recall=float(answers[present].mean()),
        false_alarms=int(answers[~present].sum()) / others,
        usual_recall=float(usual_answers[present].mean()),
        usual_false_alarms=int(usual_answers[~present].sum()) / others,
    )


def _lowered_for_free(threshold: float, others: Floats) -> float:
    """Halfway to the next of the `others`, since a threshold far above them misses images for nothing."""
    next_lower = float(others[others < threshold].max(initial=0))
    return min(threshold, max(EVEN_ODDS, (threshold + next_lower) / 2))


def _too_few_note(point: OperatingPoint) -> str:
    held = counted(point.images, "held-out image")
    if point.groups < point.images:
        held += f", worth {point.groups:,} since they come in groups,"
    return (
        f"Warning: the data is too small to promise {100 * point.wanted:g}% recall of {point.name}. "
        f"Its {held} can show {math.floor(1000 * point.assured) / 10:g}% at best, and it takes "
        f"{fewest_groups(point.wanted):,} independent ones. The threshold is set to miss none of them. Add "
        "images of it, to val/ if there is one, or ask for less."
    )
