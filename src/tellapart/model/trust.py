"""The part of a model that says how far to trust an answer."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Floats

if TYPE_CHECKING:
    from tellapart.model.graph import Graph, Outputs


@dataclass(frozen=True, eq=False)
class Trust:
    """What is baked into the graph."""

    temperature: float


@dataclass(frozen=True)
class Thresholds:
    """What is kept in the metadata, as plain JSON values."""

    accept: float | None  # the least confidence that is accepted; None accepts nothing

    def verdicts(self, confidence: Floats, unfamiliarity: Floats) -> NDArray[np.str_]:
        return np.where(confidence >= (self.accept or np.inf), "accept", "review")


def add_trust(graph: "Graph", pixels: str, outputs: "Outputs", trust: Trust) -> tuple[str, str]:
    """The names of the probabilities, N x classes, and the unfamiliarity, N. `pixels` is the network's input."""
    probabilities = graph.add("Softmax", graph.add("Div", outputs.logits, np.float32(trust.temperature)))
    top = graph.add("ReduceMax", probabilities, np.array([1]), keepdims=0)
    return probabilities, graph.add("Sub", np.float32(1), top)
