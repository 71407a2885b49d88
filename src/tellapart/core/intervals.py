"""Shares of a sample, and how sure they are."""

import math

import numpy as np

from tellapart.core.dataset import Labels

Z_95 = 1.96


def interval(right: int, total: int, z: float = Z_95) -> tuple[float, float]:
    """Wilson's interval, which stays sensible near 0 and 1 and for small counts."""
    centre = (right + z * z / 2) / (total + z * z)
    spread = z * math.sqrt(right * (total - right) / max(1, total) + z * z / 4) / (total + z * z)
    return max(0.0, centre - spread), min(1.0, centre + spread)


def even_error(answers: Labels, labels: Labels) -> float:
    """The mean of each class's error, so that a common class cannot hide a rare one. 0 for no images."""
    return float(np.average(answers != labels, weights=1 / np.bincount(labels)[labels])) if len(labels) else 0
