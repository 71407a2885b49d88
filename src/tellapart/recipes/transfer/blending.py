"""Adding up several classifiers' logits, each weighed by how much it helps on held-out images."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Floats, Rows
from tellapart.core.intervals import class_weights
from tellapart.core.splitting import count_groups
from tellapart.model.graph import Graph
from tellapart.recipes.contract import Examples
from tellapart.recipes.logistic import sigmoid_loss, softmax_loss

# The weights without evidence: the first classifier's, then each other's. They pull as one image would.
USUAL_WEIGHTS = (1.0, 0.3)


@dataclass(frozen=True, eq=False)
class Blend:
    weights: Floats  # one for each classifier
    bias: Floats  # K

    def logits(self, sources: Sequence[Floats]) -> Floats:
        return sum((weight * logits for weight, logits in zip(self.weights, sources, strict=True)), self.bias)

    def write(self, graph: Graph, sources: Sequence[str]) -> str:
        total = graph.constant(self.bias)
        for weight, logits in zip(self.weights, sources, strict=True):
            total = graph.add("Add", graph.add("Mul", logits, weight), total)
        return total


def fit_blend(sources: Sequence[Floats], examples: Examples, rows: Rows) -> Blend:
    """The blend with the least log loss on these rows. Each source is N x K logits, made out of fold.

    One more weight says how far common classes are favoured. With one label for each image, half of the loss
    is shared by class and half by image, since mean recall and accuracy both matter.
    """
    from scipy.optimize import minimize

    fair = _known_when_held_out(examples, rows)
    rows, sources = rows[fair], [logits[fair] for logits in sources]
    usual = np.array([USUAL_WEIGHTS[0], *[USUAL_WEIGHTS[1]] * (len(sources) - 1), 0])
    if not len(rows):
        return Blend(usual[:-1].astype(np.float32), np.zeros(examples.classes, np.float32))
    row_weights = np.full(len(rows), 1 / len(rows))
    if examples.multi_hot is None:
        loss_of, centres = softmax_loss, np.zeros((len(sources), examples.classes))
        prior = np.log(np.bincount(examples.labels[examples.train], minlength=examples.classes) + 1)
        # The rows cannot show what a class that they lack would lose, so it counts as one of the usual size.
        is_held_out = np.isin(np.arange(examples.classes), examples.labels[rows])
        prior[~is_held_out] = prior[is_held_out].mean()
        row_weights = (class_weights(examples.labels[rows]) + row_weights) / 2
    else:
        loss_of, centres = sigmoid_loss, np.mean(sources, axis=1)
        present = examples.multi_hot[examples.train].sum(axis=0)
        prior = np.log((present + 1) / (len(examples.train) - present + 1))
    terms = [(logits - centre).T for logits, centre in zip(sources, centres, strict=True)]
    stacked = np.array([*terms, np.broadcast_to(prior[:, None], terms[0].shape)], np.float32)  # M x K x N
    targets = examples.targets_of(rows)

    def objective(weights: NDArray[Any]) -> tuple[float, NDArray[Any]]:
        loss, by_logit = loss_of(np.tensordot(weights.astype(np.float32), stacked, 1), targets, row_weights)
        pull = (weights - usual) / len(rows)
        return loss + pull @ (weights - usual) / 2, np.tensordot(stacked, by_logit, 2) + pull

    bounds = [(0, None)] * len(sources) + [(None, None)]
    weights = minimize(objective, usual, method="L-BFGS-B", jac=True, bounds=bounds).x
    bias = weights[-1] * prior - weights[:-1] @ centres
    return Blend(weights[:-1].astype(np.float32), bias.astype(np.float32))


def _known_when_held_out(examples: Examples, rows: Rows) -> NDArray[np.bool_]:
    """Which rows were answered by a fit that knew their class. One without a class's only group does not."""
    split = examples.split
    if split.reserved or examples.multi_hot is not None:
        return np.ones(len(rows), bool)
    groups_of_class = count_groups(examples.labels[split.rows], split.groups[split.rows], examples.classes)
    return groups_of_class[examples.labels[rows]] > 1
