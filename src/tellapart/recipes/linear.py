"""Softmax regression on the pixels of a thumbnail: the simplest classifier that is of any use.

It needs neither a download nor PyTorch. It has no row in the table, since every recipe there is better. The
demo falls back on it, and `training/missing_recipes.py` uses it to see how much raw pixels can tell.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tellapart.core.dataset import Floats, Pixels
from tellapart.imaging.preparation import Preparation, Survey
from tellapart.model.graph import Graph, Outputs
from tellapart.recipes.contract import Effort, Examples, Fitted, Recipe, Run
from tellapart.recipes.head import Linear, fit_head

SIDE = 16  # pixels; in colour that makes as many inputs as a pretrained backbone gives, at the same cost
LEAST_VARIANCE = 1.0  # in grey levels squared; keeps a blank image from being divided by 0


@dataclass(frozen=True)
class Settings:
    """There is nothing to set. The penalty is chosen on the held-out images."""


def preparation(survey: Survey, settings: Settings, effort: Effort) -> Preparation:
    return survey.within(SIDE)


def fit(examples: Examples, settings: Settings, run: Run) -> Fitted:
    split = replace(examples.split, reserved=True)
    head = fit_head(_standardised(examples.pixels), replace(examples, split=split), run.seed)
    return Fitted(partial(_write_network, head.final), settings)


def _standardised(pixels: Pixels) -> Floats:
    """N x (C * H * W). Every image gets the same brightness and contrast."""
    rows = pixels.transpose(0, 3, 1, 2).reshape(len(pixels), -1).astype(np.float32)
    centred = rows - rows.mean(axis=1, keepdims=True)
    return centred / np.sqrt(rows.var(axis=1, keepdims=True) + LEAST_VARIANCE)


def _write_network(head: Linear, graph: Graph, pixels: str) -> Outputs:
    rows = graph.add("Flatten", pixels)
    no_gain = np.ones(len(head.weight), np.float32)
    features = graph.add("LayerNormalization", rows, no_gain, epsilon=LEAST_VARIANCE)  # as `_standardised`
    logits = graph.add("Add", graph.add("MatMul", features, head.weight), head.bias)
    return Outputs(logits, features)


RECIPE = Recipe(Settings, preparation, fit, multi_label=True)
