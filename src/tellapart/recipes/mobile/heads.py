"""A second head for the fine-tuned network, fitted to the end on plain images, and its blend with the first.

The network's own head learnt from altered views, a few steps at a time. The two err differently.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch

from tellapart.core.dataset import Floats, Rows
from tellapart.model.graph import Graph, Outputs
from tellapart.recipes.contract import Examples
from tellapart.recipes.head import Linear, fit_head
from tellapart.recipes.loop import as_batch
from tellapart.recipes.mobile.network import MobileNet
from tellapart.recipes.threads import Threads
from tellapart.recipes.transfer.blending import Blend, fit_blend

BATCH = 16
LEAST_WEIGHT = 0.5  # so that a few unlucky validation images cannot silence both heads
PENALTY = 3e-4  # suits most data. Folds cannot choose one, since the network has seen their labels


@dataclass(frozen=True, eq=False)
class Student:
    """All that was learnt."""

    network: MobileNet
    multi_label: bool
    second_head: Linear | None = None  # on each feature's mean and maximum over the cells
    own_scale: float = 1.0  # gives the network's own logits the spread of the second head's
    blend: Blend | None = None  # of the two heads' sum

    def logits(self, examples: Examples, rows: Rows) -> Floats:
        """The two heads' sum."""
        assert self.second_head
        own, pooled = look_at(self.network, examples, rows)
        return self.own_scale * own + self.second_head.logits(pooled)

    def write(self, graph: Graph, pixels: str) -> Outputs:
        logits, cells, features = self.network.write(graph, pixels)
        if self.second_head and self.blend:
            pools = [graph.add(pool, cells) for pool in ("GlobalAveragePool", "GlobalMaxPool")]
            pooled = graph.add("Concat", *(graph.add("Flatten", pool) for pool in pools), axis=1)
            second = graph.add("Gemm", pooled, self.second_head.weight, self.second_head.bias)
            both = graph.add("Add", graph.add("Mul", logits, np.float32(self.own_scale)), second)
            logits = self.blend.write(graph, [both])
        if not self.multi_label:  # their mean wanders in training, and unfamiliarity reads the best of them
            logits = graph.add("Sub", logits, graph.add("ReduceMean", logits, np.array([1])))
        return Outputs(logits, features)


def with_second_head(student: Student, examples: Examples, rows: Rows, seed: int) -> Student:
    """Fit it on these rows. A blend that the student has is kept; otherwise the validation rows set one."""
    own, pooled = look_at(student.network, examples, rows)
    head = fit_plain_head(pooled, examples, rows, seed)
    scale = 1 / _spread(head.logits(pooled))
    head = Linear(scale * head.weight, scale * head.bias)
    student = replace(student, second_head=head, own_scale=1 / _spread(own))
    if student.blend:
        return student
    held = examples.validation
    blend = fit_blend([student.logits(examples, held)], examples, held)
    return replace(student, blend=replace(blend, weights=blend.weights.clip(min=LEAST_WEIGHT)))


def fit_plain_head(features: Floats, examples: Examples, rows: Rows, seed: int) -> Linear:
    """A linear classifier on the features of these rows, without cross-validation."""
    chosen = examples.only(rows)
    return fit_head(
        features, replace(chosen, split=replace(chosen.split, reserved=True)), seed, PENALTY
    ).final


@torch.no_grad()
def look_at(network: MobileNet, examples: Examples, rows: Rows) -> tuple[Floats, Floats]:
    """The network's own logits for these rows, and the mean and then the maximum of its cells."""
    network.eval()
    logits = np.empty((len(rows), examples.classes), np.float32)
    pooled = np.empty((len(rows), 2 * len(network.head)), np.float32)
    with Threads() as threads:
        for start in range(0, len(rows), BATCH):
            threads.adjust()
            part = slice(start, start + BATCH)
            images = torch.tensor(examples.pixels[rows[part]], device=network.head.device)
            cells = network.cells(as_batch(images))
            logits[part] = network.guesses(cells).logits.numpy(force=True)
            pooled[part] = torch.cat([cells.mean((2, 3)), cells.amax((2, 3))], dim=1).numpy(force=True)
    return logits, pooled


def _spread(logits: Floats) -> float:
    return float(logits.std(axis=0).mean()) + 1e-6
