"""From probabilities to an answer: the likeliest class, unless thresholds say otherwise."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from tellapart.core.dataset import Floats, Labels, MultiHot

if TYPE_CHECKING:  # predicting needs `Decision`, and must not need onnx
    from tellapart.model.graph import Graph


@dataclass(frozen=True)
class Decision:
    """The rule that a model answers by. It is kept in the metadata, as plain JSON values.

    With `multi_label`, an image has every label whose probability reaches its threshold. Otherwise one class
    may have a threshold: it is the answer if it reaches that, and if not, the likeliest other class is.
    """

    multi_label: bool = False
    thresholds: tuple[float | None, ...] = ()  # one for each class, if any has one

    def answers(self, probabilities: Floats) -> Labels | MultiHot:
        """A class for each image or, with `multi_label`, which labels each has."""
        if self.multi_label:
            return probabilities >= np.array(self.thresholds, np.float32)
        if not self.thresholds:
            return probabilities.argmax(axis=1)
        favoured, threshold = self._favoured
        ranks = probabilities.copy()
        ranks[:, favoured] = np.where(probabilities[:, favoured] >= threshold, np.inf, -np.inf)
        return ranks.argmax(axis=1)

    def confidence(self, probabilities: Floats, answers: Labels | MultiHot) -> Floats:
        """The probability that each answer is right. A list of labels is right only if all of it is."""
        if self.multi_label:
            return np.where(answers, probabilities, 1 - probabilities).prod(axis=1)
        return probabilities[np.arange(len(answers)), answers]

    def write(self, graph: Graph, probabilities: str) -> str:
        """`answers` as nodes, for a rule with thresholds: N x classes, with 1 where a class is chosen."""
        from onnx import TensorProto

        if self.multi_label:
            chosen = graph.add("GreaterOrEqual", probabilities, np.array(self.thresholds, np.float32))
            return graph.add("Cast", chosen, to=TensorProto.FLOAT)
        favoured, threshold = self._favoured
        places = np.arange(len(self.thresholds))
        # The favoured class moves above or below every probability.
        shift = (2 * (places == favoured)).astype(np.float32)
        shifts = graph.add("Where", graph.add("GreaterOrEqual", probabilities, threshold), shift, -shift)
        best = graph.add("ArgMax", graph.add("Add", probabilities, shifts), axis=1)
        return graph.add("Cast", graph.add("Equal", best, places), to=TensorProto.FLOAT)

    @property
    def _favoured(self) -> tuple[int, np.float32]:
        """The one class that has a threshold, and that threshold."""
        return next((place, np.float32(at)) for place, at in enumerate(self.thresholds) if at is not None)


def right_answers(answers: Labels | MultiHot, truth: Labels | MultiHot) -> MultiHot:
    """Whether each image's answer is wholly right."""
    same = answers == truth
    return same if same.ndim == 1 else same.all(axis=1)


def having(labels: Labels | MultiHot, label: int) -> MultiHot:
    """Whether each image has this one, among true labels or among answers."""
    return labels == label if labels.ndim == 1 else labels[:, label].astype(bool, copy=False)
