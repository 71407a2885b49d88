"""How well scores put the images that have a label above those that lack it, whatever the threshold."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Floats, MultiHot, Rows


class Curve(NamedTuple):
    """What is found at each threshold, from the highest score down. Equal scores are one step."""

    thresholds: Floats
    hits: Rows  # images that have the label, and score at least the threshold
    false_alarms: Rows  # images that lack it, and do too

    @classmethod
    def of(cls, scores: NDArray[Any], present: NDArray[np.bool_]) -> Curve:
        """From a score for each image, and whether it has the label."""
        order = np.argsort(-scores)
        ranked = scores[order]
        ends = np.flatnonzero(np.diff(ranked, append=-np.inf))
        hits = np.cumsum(present[order])[ends]
        return cls(ranked[ends], hits, ends + 1 - hits)

    @property
    def precision(self) -> NDArray[np.float64]:
        return self.hits / (self.hits + self.false_alarms)

    @property
    def average_precision(self) -> float | None:
        """The mean precision at which the images with the label are found. None without any."""
        if not self.hits.any():
            return None
        return float(np.diff(self.hits, prepend=0) @ self.precision / self.hits[-1])

    @property
    def auc(self) -> float | None:
        """How often an image with the label outscores one without. None unless there are both."""
        if not (self.hits.any() and self.false_alarms.any()):
            return None
        area = np.trapezoid(np.append(0, self.hits), np.append(0, self.false_alarms))
        return float(area / self.hits[-1] / self.false_alarms[-1])


def label_weights(multi_hot: MultiHot) -> NDArray[np.float64]:
    """A weight for each label of each image. They add up to 1, and to the same for each label that occurs."""
    weights = multi_hot / multi_hot.sum(axis=0).clip(min=1)
    return weights / max(1.0, weights.sum())


def precision_by_image(scores: Floats, multi_hot: MultiHot) -> NDArray[np.float64]:
    """For each image, the precision at the thresholds that just find its labels; 1 if it has none.

    Weighted by the images' `label_weights`, these add up to the mean average precision.
    """
    precisions = np.zeros(multi_hot.shape)
    for label, present in enumerate(multi_hot.T):
        curve = Curve.of(scores[:, label], present)
        steps = np.searchsorted(-curve.thresholds, -scores[present, label])
        precisions[present, label] = curve.precision[steps]
    weights = label_weights(multi_hot)
    totals = weights.sum(axis=1)
    return np.divide((weights * precisions).sum(axis=1), totals, out=np.ones(len(totals)), where=totals > 0)
