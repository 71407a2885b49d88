"""Shares of a sample, and how sure they are."""

import math

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Labels, Rows

Z_95 = 1.96
USUAL_CORRELATION = 0.5  # between two images of one group being right
USUAL_WEIGHT = 2  # how many mistakes that assumption counts as


def interval(right: float, total: float, z: float = Z_95) -> tuple[float, float]:
    """Wilson's interval, which stays sensible near 0 and 1 and for small counts."""
    centre = (right + z * z / 2) / (total + z * z)
    spread = z * math.sqrt(right * (total - right) / max(1e-9, total) + z * z / 4) / (total + z * z)
    return max(0.0, centre - spread), min(1.0, centre + spread)


def design_effect(right: NDArray[np.bool_], groups: Rows) -> float:
    """How many of these answers are worth one independent answer, at least 1.

    Six photos of one object tend to be all right or all wrong, and then tell little more than one does. That
    tendency is measured from the mistakes. With few mistakes or few groups, the usual one is assumed.
    """
    _, member, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    others = float(sizes @ sizes) / max(1, len(right)) - 1  # in an image's group, on average
    if others <= 0:
        return 1.0
    evidence = min(int(right.sum()), int((~right).sum()), len(sizes) - 1)
    measured = 0.0
    if evidence:
        deviations = right - right.mean()
        by_group = np.bincount(member, deviations)
        measured = max(0.0, float(by_group @ by_group / (deviations @ deviations)) - 1) / others
    correlation = (evidence * measured + USUAL_WEIGHT * USUAL_CORRELATION) / (evidence + USUAL_WEIGHT)
    return 1 + others * correlation


def class_weights(labels: Labels) -> NDArray[np.float64]:
    """A weight for each row. They add up to 1, and to the same for each class that is present."""
    weights = 1 / np.bincount(labels)[labels]
    return weights / weights.sum()


def balanced_error(answers: Labels, labels: Labels) -> float:
    """The mean of each class's error, so that a common class cannot hide a rare one. 0 for no images."""
    return float(class_weights(labels) @ (answers != labels)) if len(labels) else 0.0
