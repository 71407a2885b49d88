"""The part of a model that says how far to trust an answer."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Floats
from tellapart.core.sigmoid import Scaling
from tellapart.model.decision import Decision

if TYPE_CHECKING:  # predicting needs `Thresholds`, and must not need onnx
    from tellapart.model.familiarity import Familiarity
    from tellapart.model.graph import Graph, Outputs

_FAR = 4.0  # unfamiliarity; about twice a usual threshold, and passed by one real character in a thousand
_FLATTENING = 3.0  # what each further unit adds to the temperature
_FLATTEST = 30.0  # the most that is added; more would let rounding make the classes tie
_SUREST = 80.0  # log odds; float32 holds no larger odds


@dataclass(frozen=True, eq=False)
class Trust:
    """What is baked into the graph."""

    calibration: float | Scaling  # a temperature or, for several labels, a scaling of each
    familiarity: Familiarity | None = None  # None where a summary of so few images would give them away
    decision: Decision = field(default_factory=Decision)


@dataclass(frozen=True)
class Thresholds:
    """What is kept in the metadata, as plain JSON values. None means that the data could not set it."""

    accept: float | None  # the least confidence that is accepted
    unfamiliar: float | None = None  # the most unfamiliarity that is still familiar
    accept_rate: float | None = None  # how often accepted answers should be right

    def verdicts(self, confidence: Floats, unfamiliarity: Floats) -> NDArray[np.str_]:
        sure = confidence >= (np.inf if self.accept is None else self.accept)
        strange = unfamiliarity > (np.inf if self.unfamiliar is None else self.unfamiliar)
        return np.where(strange, "unfamiliar", np.where(sure, "accept", "review"))


def add_trust(graph: Graph, pixels: str, outputs: Outputs, trust: Trust, *, ink: bool) -> tuple[str, str]:
    """The names of the probabilities, N x classes, and of the unfamiliarity, N.

    `pixels` names the network's input. A model of `ink` loses its confidence in what is clearly no character.
    """
    if isinstance(trust.calibration, Scaling):
        probabilities = _add_sigmoids(graph, outputs.logits, trust.calibration)
        if trust.familiarity:
            return probabilities, trust.familiarity.write(graph, pixels, outputs)
        doubts = graph.add("Min", probabilities, graph.add("Sub", np.float32(1), probabilities))
        return probabilities, graph.add("ReduceMax", doubts, np.array([1]), keepdims=0)

    logits = graph.add("Div", outputs.logits, np.float32(trust.calibration))
    if trust.familiarity:
        unfamiliarity = trust.familiarity.write(graph, pixels, outputs)
        if ink and not trust.decision.thresholds:  # flattening could carry a class over its threshold
            logits = _flattened(graph, logits, unfamiliarity)
        return graph.add("Softmax", logits), unfamiliarity
    probabilities = graph.add("Softmax", logits)
    confidence = graph.add("ReduceMax", probabilities, np.array([1]), keepdims=0)
    return probabilities, graph.add("Sub", np.float32(1), confidence)


def _add_sigmoids(graph: Graph, logits: str, scaling: Scaling) -> str:
    """Spelt out, since onnxruntime's own Sigmoid is too rough near 0 for a very low threshold."""
    against = graph.add("Sub", graph.add("Mul", logits, -scaling.slope), scaling.offset)
    odds_against = graph.add("Exp", graph.add("Min", against, np.float32(_SUREST)))
    return graph.add("Div", np.float32(1), graph.add("Add", odds_against, np.float32(1)))


def _flattened(graph: Graph, logits: str, unfamiliarity: str) -> str:
    """A second temperature: 1 up to `_FAR`, then rising with the unfamiliarity. It never changes a label."""
    rising = graph.add("Mul", graph.add("Sub", unfamiliarity, np.float32(_FAR)), np.float32(_FLATTENING))
    extra = graph.add("Clip", rising, np.float32(0), np.float32(_FLATTEST))
    return graph.add(
        "Div", logits, graph.add("Unsqueeze", graph.add("Add", extra, np.float32(1)), np.array([1]))
    )
