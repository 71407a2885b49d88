"""A second head for the fine-tuned network, fitted to the end on plain images, and added to the first.

The network's own head learnt from altered views, a few steps at a time. The two err differently.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch

from tellapart.core.dataset import Floats, Pixels, Rows
from tellapart.core.scratch import take
from tellapart.model.graph import Graph, Outputs
from tellapart.recipes.contract import Examples
from tellapart.recipes.head import Linear, fit_head
from tellapart.recipes.loop import as_batch
from tellapart.recipes.mobile.network import MobileNet
from tellapart.recipes.threads import Threads

BATCH = 16
PENALTY = 3e-4  # suits most data. Folds cannot choose one, since the network has seen their labels


@dataclass(frozen=True, eq=False)
class Student:
    """All that was learnt."""

    network: MobileNet
    multi_label: bool
    second_head: Linear | None = None  # on each feature's mean and maximum over the cells
    own_scale: float = 1.0  # gives the network's own logits the spread of the second head's

    def write(self, graph: Graph, pixels: str) -> Outputs:
        logits, cells, features = self.network.write(graph, pixels)
        if self.second_head:
            pools = [graph.add(pool, cells) for pool in ("GlobalAveragePool", "GlobalMaxPool")]
            pooled = graph.add("Concat", *(graph.add("Flatten", pool) for pool in pools), axis=1)
            second = graph.add("Gemm", pooled, self.second_head.weight, self.second_head.bias)
            logits = graph.add("Add", graph.add("Mul", logits, np.float32(self.own_scale)), second)
        if not self.multi_label:  # their mean wanders in training, and unfamiliarity reads the best of them
            logits = graph.add("Sub", logits, graph.add("ReduceMean", logits, np.array([1])))
        return Outputs(logits, features)


def with_second_head(student: Student, examples: Examples, rows: Rows, seed: int) -> Student:
    """The student, with a second head that is fitted on these rows."""
    own, pooled = _look_at(student.network, take(examples.pixels, rows))
    head = fit_plain_head(pooled, examples, rows, seed)
    bias = head.bias
    if not student.multi_label:  # it evened out all of the imbalance, and the first head only half
        counts = np.bincount(examples.labels[rows], minlength=examples.classes)
        bias = (bias + 0.5 * np.log(counts.clip(min=1))).astype(np.float32)
    scale = 1 / _spread(head.logits(pooled))
    return replace(student, second_head=Linear(scale * head.weight, scale * bias), own_scale=1 / _spread(own))


def fit_plain_head(features: Floats, examples: Examples, rows: Rows, seed: int) -> Linear:
    """A linear classifier on the features of these rows, without cross-validation."""
    chosen = examples.labels_only(rows)
    no_folds = replace(chosen, split=replace(chosen.split, reserved=True))
    return fit_head(features, no_folds, seed, PENALTY).final


def mean_features(network: MobileNet, pixels: Pixels) -> Floats:
    """N x D: the mean of each image's cells."""
    _, pooled = _look_at(network, pixels)
    return pooled[:, : len(network.head)]


@torch.no_grad()
def _look_at(network: MobileNet, pixels: Pixels) -> tuple[Floats, Floats]:
    """The network's own logits for these images, and the mean and then the maximum of their cells."""
    network.eval()
    logits = np.empty((len(pixels), len(network.head_bias)), np.float32)
    pooled = np.empty((len(pixels), 2 * len(network.head)), np.float32)
    with Threads() as threads:
        for start in range(0, len(pixels), BATCH):
            threads.adjust()
            part = slice(start, start + BATCH)
            cells = network.cells(as_batch(torch.from_numpy(pixels[part].copy()).to(network.head.device)))
            logits[part] = network.guesses(cells).logits.numpy(force=True)
            pooled[part] = torch.cat([cells.mean((2, 3)), cells.amax((2, 3))], dim=1).numpy(force=True)
    return logits, pooled


def _spread(logits: Floats) -> float:
    return float(logits.std(axis=0).mean()) + 1e-6
