"""Turning each label's logit into a probability of its own, and calibrating that by Platt's method."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Floats, MultiHot

NEWTON_STEPS = 12
# Pulls each slope towards 1, as about one image would. It decides only where a label has next to no images.
SLOPE_PULL = 1.0
LEAST_SLOPE = 0.01  # calibration never turns a ranking over
LONGEST_STEP = 2.0  # in log odds, so that Newton's method cannot overshoot


def sigmoid(logits: NDArray[Any]) -> NDArray[Any]:
    return np.exp(-np.logaddexp(0, -logits))


class Scaling(NamedTuple):
    """A slope and an offset for each label, which turn its logits into calibrated log odds."""

    slope: Floats
    offset: Floats

    def log_odds(self, logits: Floats) -> Floats:
        return logits * self.slope + self.offset


def fit_scaling(logits: Floats, multi_hot: MultiHot) -> Scaling:
    """The scaling with the least log loss on these held-out N x K logits.

    A label that none of the images has, or that all have, keeps its logits as they are.
    """
    slope, offset = np.ones(logits.shape[1], np.float32), np.zeros(logits.shape[1], np.float32)
    varies = multi_hot.any(axis=0) & ~multi_hot.all(axis=0)
    if varies.any():
        slope[varies], offset[varies] = _by_newtons_method(logits[:, varies], multi_hot[:, varies])
    return Scaling(slope, offset)


def _by_newtons_method(logits: Floats, multi_hot: MultiHot) -> Scaling:
    images, labels = logits.shape
    # Laplace's rule: a few images that are all told apart do not make the model certain.
    positives = multi_hot.sum(axis=0)
    targets = np.where(multi_hot, (positives + 1) / (positives + 2), 1 / (images - positives + 2))

    # On standardised logits, one bound on a step suits every label.
    centre, spread = logits.mean(axis=0, dtype=np.float64), logits.std(axis=0, dtype=np.float64) + 1e-6
    inputs = (logits - centre) / spread
    pull = SLOPE_PULL / np.maximum(spread, 1) ** 2
    share = targets.mean(axis=0)
    slope, offset = np.zeros(labels), np.log(share / (1 - share))
    for _ in range(NEWTON_STEPS):
        probabilities = sigmoid(inputs * slope + offset)
        errors, curvature = probabilities - targets, probabilities * (1 - probabilities)
        by_slope, by_offset = (errors * inputs).sum(axis=0) + pull * (slope - spread), errors.sum(axis=0)
        # The Hessian of each label is [[a, b], [b, c]].
        a = (curvature * inputs**2).sum(axis=0) + pull
        b = (curvature * inputs).sum(axis=0)
        c = curvature.sum(axis=0) + 1e-9
        step = np.stack([c * by_slope - b * by_offset, a * by_offset - b * by_slope]) / (a * c - b * b)
        step /= np.maximum(1, np.abs(step).max(axis=0) / LONGEST_STEP)
        slope, offset = np.maximum(slope - step[0], LEAST_SLOPE * spread), offset - step[1]
    return Scaling((slope / spread).astype(np.float32), (offset - slope * centre / spread).astype(np.float32))
