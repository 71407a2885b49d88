"""A classifier on each patch of an image, for evidence too small to sway the features of the whole.

Each patch scores each class by a linear map, and the image takes the soft maximum (log-sum-exp) of its
patches' scores. Nobody says which patch holds the evidence: this is multiple-instance learning.

Defects come with few examples, so one kind of head makes two assumptions about them. A patch that is unlike
the usual ones is likelier to hold the evidence. And the rare classes have some of their evidence in common.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tellapart.core.dataset import Floats, Rows
from tellapart.core.scratch import stretches
from tellapart.model.graph import Graph
from tellapart.recipes.contract import Examples
from tellapart.recipes.head import Linear
from tellapart.recipes.logistic import LOWEST_LOGIT, sigmoid_loss, softmax_loss
from tellapart.recipes.sampling import Sampler, rarity_of

BATCH = 48  # images
USUAL_STEPS = 200
PASSES = (4, 32)  # the fewest and the most over the images; between them, there are USUAL_STEPS
WEIGHT_DECAY = 0.5
BETAS = (0.9, 0.999)  # Adam's
SURVEYED = 300  # images whose patches show how features vary
ODDNESS_WEIGHT = 3.0  # a patch twice as far from the mean counts 4 ** this times as much
SHARED_WEIGHT = 2.0  # of the evidence in common, for the rarest of classes
_FLOOR = 0.1  # of the mean variance; keeps a direction that hardly varies from being blown up
_TINY = 1e-8


@dataclass(frozen=True)
class Variant:
    whitening: float  # as in `head.py`
    rate: float
    seeks_defects: bool = False


# Plain features suit common evidence, such as spots on a leaf. Whitened ones bring out rare patches, such as
# a crack, and learn noise as readily, so they are learnt more gently.
VARIANTS = (Variant(whitening=0, rate=6e-3), Variant(whitening=0.25, rate=2e-3, seeks_defects=True))


@dataclass(frozen=True, eq=False)
class Oddness:
    """How far each patch is from the mean of all patches. It is added to the patch's scores."""

    centre: Floats
    basis: Floats

    def of(self, patches: Floats) -> Floats:
        """N x T x 1, for N x T x D patches."""
        oddness = np.empty((*patches.shape[:2], 1), np.float32)
        for part in stretches(len(patches), patches[:1].nbytes):
            components = (patches[part] - self.centre).reshape(-1, len(self.centre)) @ self.basis
            mean_square = np.square(components).mean(axis=1).reshape(-1, *oddness.shape[1:])
            oddness[part] = ODDNESS_WEIGHT * np.log(mean_square + _TINY)
        return oddness

    def write(self, graph: Graph, patches: str) -> str:
        components = graph.add("MatMul", graph.add("Sub", patches, self.centre), self.basis)
        mean_square = graph.add("ReduceMean", graph.add("Mul", components, components), np.array([2]))
        logarithm = graph.add("Log", graph.add("Add", mean_square, np.float32(_TINY)))
        return graph.add("Mul", logarithm, np.float32(ODDNESS_WEIGHT))


@dataclass(frozen=True, eq=False)
class PatchHead:
    final: Linear  # from a patch to its scores
    folds: list[tuple[Rows, Linear]]  # each fold's rows, and the fit that saw none of them
    oddness: Oddness | None

    def held_out_logits(self, rows: Rows, patches: Floats) -> Floats:
        """N x K for these rows' N x T x D `patches`. A row in a fold is answered by that fold's fit."""
        logits = np.empty((len(rows), len(self.final.bias)), np.float32)
        fits = [self.final, *(linear for _, linear in self.folds)]
        fit_of_row = np.zeros(len(rows), int)
        for number, (held, _) in enumerate(self.folds, 1):
            fit_of_row[np.isin(rows, held)] = number
        for part in stretches(len(rows), patches[:1].nbytes):
            for number, linear in enumerate(fits):
                own = fit_of_row[part] == number
                scores = linear.logits(patches[part][own])
                if self.oddness:
                    scores += self.oddness.of(patches[part][own])
                logits[part][own] = _soft_maximum(scores)[0]
        return logits

    def write(self, graph: Graph, patches: str) -> str:
        scores = graph.add("Add", graph.add("MatMul", patches, self.final.weight), self.final.bias)
        if self.oddness:
            scores = graph.add("Add", scores, self.oddness.write(graph, patches))
        return graph.add("ReduceLogSumExp", scores, np.array([1]), keepdims=0)


def steps_for(images: int) -> int:
    fewest, most = (passes * images / BATCH for passes in PASSES)
    return math.ceil(min(max(USUAL_STEPS, fewest), most))


def fit_patch_head(
    views: Sequence[Floats], examples: Examples, parts: list[Rows], variant: Variant, seed: int
) -> PatchHead:
    """Fit a patch classifier by AdamW, and beside it, on the same batches, one without each part.

    Args:
        views: N x T x D patches, a row for each example. Any further view is of the same images, mirrored.
        examples: Their labels and split. A reserved validation part is not learnt from.
        parts: The rows to answer out of fold.
        variant: How to learn.
        seed: For the order of the batches.
    """
    split, classes = examples.split, examples.classes
    learnt = split.learnable
    left_out = [] if split.reserved else parts
    # Fits x rows. The final fit is first.
    counts_in = np.ones((1 + len(left_out), len(examples.labels)), bool)
    for number, held in enumerate(left_out, 1):
        counts_in[number, held] = False
    sampler, row_weights = _balanced(examples, learnt, seed)
    centre, basis = _scaling(views[0][learnt[:: math.ceil(len(learnt) / SURVEYED)]], variant.whitening)
    loss_of = softmax_loss if examples.multi_hot is None else sigmoid_loss

    oddness = Oddness(centre, basis) if variant.seeks_defects else None
    oddness_in = [oddness.of(view) for view in views] if oddness else []
    mixing = _mixing(examples, learnt) if variant.seeks_defects else np.eye(classes, dtype=np.float32)

    # The fits stand side by side, so each batch is read once. The last row holds their biases.
    coefficients = np.zeros((len(basis) + 1, len(counts_in) * len(mixing)), np.float32)
    first_bias = -math.log(views[0].shape[1])  # so that every logit starts near 0
    adam = _Adam(coefficients)
    steps = steps_for(len(learnt))
    for step in range(steps):
        rows, view = sampler.batch(step, BATCH), step % len(views)
        patches = (views[view][rows] - centre).reshape(-1, len(centre))
        mixed = _mixed(coefficients, mixing)
        scores = (patches @ (basis @ mixed[:-1])).reshape(BATCH, -1, mixed.shape[1])
        if oddness:
            scores += oddness_in[view][rows]
        logits, shares = _soft_maximum(scores)
        logits += first_bias + mixed[-1]

        targets = examples.targets_of(rows)
        each_fit = zip(np.split(logits.T, len(counts_in)), counts_in[:, rows], strict=True)
        by_logit = np.vstack([loss_of(own, targets, row_weights[rows] * seen)[1] for own, seen in each_fit]).T
        by_score = (shares * by_logit[:, None]).reshape(len(patches), -1)
        by_mixed = np.vstack([basis.T @ (patches.T @ by_score), by_logit.sum(axis=0)])

        rate = variant.rate * (1 - step / steps)
        coefficients[:-1] *= 1 - rate * WEIGHT_DECAY
        coefficients -= rate * adam.direction(_mixed(by_mixed, mixing.T))

    fits = []
    for own in np.hsplit(_mixed(coefficients, mixing), len(counts_in)):
        weight = basis @ own[:-1]
        fits.append(Linear(weight, first_bias + own[-1] - centre @ weight))
    return PatchHead(fits[0], list(zip(left_out, fits[1:], strict=True)), oddness)


def _mixing(examples: Examples, learnt: Rows) -> Floats:
    """(K + 1) x K: each class takes its own score and, the rarer it is, more of one that they all share."""
    if examples.multi_hot is None:
        counts = np.bincount(examples.labels[learnt], minlength=examples.classes)
        rarity = 1 - counts / counts.max()
    else:
        rarity = 1 - examples.multi_hot[learnt].mean(axis=0)
    return np.vstack([np.eye(examples.classes), SHARED_WEIGHT * rarity], dtype=np.float32)


def _mixed(side_by_side: Floats, mixing: Floats) -> Floats:
    """Each fit's columns, times the matrix."""
    return (side_by_side.reshape(-1, len(mixing)) @ mixing).reshape(len(side_by_side), -1)


def _soft_maximum(scores: Floats) -> tuple[Floats, Floats]:
    """For N x T x K scores: their N x K log-sum-exp over the patches, and each patch's share in that."""
    highest = scores.max(axis=1, keepdims=True)
    shares = np.exp(np.maximum(scores - highest, LOWEST_LOGIT))
    totals = shares.sum(axis=1, keepdims=True)
    return (highest + np.log(totals))[:, 0], shares / totals


def _balanced(examples: Examples, learnt: Rows, seed: int) -> tuple[Sampler, Floats]:
    """Rare classes are drawn more often, which evens out half of the imbalance. Row weights do the rest."""
    labels, given = examples.labels[learnt], examples.weights_of(learnt)
    rarity = rarity_of(labels, given)
    row_weights = np.ones(len(examples.labels), np.float32)
    if examples.multi_hot is None:
        row_weights[learnt] = rarity / rarity.mean()
    row_weights /= BATCH
    return Sampler(learnt, seed, rarity * given), row_weights


def _scaling(patches: Floats, whitening: float) -> tuple[Floats, Floats]:
    """A centre and a basis: (patches - centre) @ basis have a variance of about 1 in each column."""
    flat = patches.reshape(-1, patches.shape[-1])
    centre, spread = flat.mean(axis=0), flat.std(axis=0)
    spread = np.maximum(spread, _FLOOR * spread.mean() + _TINY)
    if not whitening:
        return centre, np.diag(1 / spread)
    standard = (flat - centre) / spread
    variances, axes = np.linalg.eigh(standard.T @ standard / len(flat))
    gains = (variances.clip(0) + _FLOOR) ** -whitening
    return centre, axes * gains / np.sqrt(np.mean(variances * gains**2) + _TINY) / spread[:, None]


class _Adam:
    def __init__(self, like: Floats) -> None:
        self._mean, self._mean_square, self._steps = np.zeros_like(like), np.zeros_like(like), 0

    def direction(self, gradient: Floats) -> Floats:
        """The step to take, at a rate of 1."""
        self._steps += 1
        self._mean += (1 - BETAS[0]) * (gradient - self._mean)
        self._mean_square += (1 - BETAS[1]) * (gradient**2 - self._mean_square)
        mean = self._mean / (1 - BETAS[0] ** self._steps)
        mean_square = self._mean_square / (1 - BETAS[1] ** self._steps)
        return mean / (np.sqrt(mean_square) + _TINY)
