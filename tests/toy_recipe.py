"""A whole recipe in one module: an image gets the class whose mean image is nearest."""

from dataclasses import dataclass

import numpy as np

from tellapart.model.graph import Outputs
from tellapart.recipes.contract import Fitted, Recipe
from tellapart.recipes.settings import setting


@dataclass(frozen=True)
class Settings:
    side: int = setting(8, "the side that images are shrunk to", low=1, high=32)


def preparation(survey, settings, effort):
    return survey.sized(settings.side, settings.side, channels=1)


def fit(examples, settings, run):
    rows = examples.pixels[examples.train].reshape(len(examples.train), -1) / np.float32(255)
    targets = examples.targets_of(examples.train)
    if examples.targets is None:
        targets = np.eye(examples.classes, dtype=np.float32)[targets]
    weights = targets.T * examples.weights_of(examples.train)  # classes x rows
    means = weights @ rows / weights.sum(axis=1, keepdims=True).clip(1e-6)

    def network(graph, pixels):
        features = graph.add("Div", graph.add("Flatten", pixels), np.float32(255))
        return Outputs(graph.add("Gemm", features, 2 * means, -(means**2).sum(axis=1), transB=1), features)

    return Fitted(network, settings)


RECIPE = Recipe(Settings, preparation, fit)
