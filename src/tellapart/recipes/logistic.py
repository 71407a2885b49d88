"""Logistic regression, for one label or for several, with an L2 penalty and a weight for each row."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tellapart.core.blas import one_blas_thread
from tellapart.core.dataset import Floats, Labels
from tellapart.core.machine import cores

type RowWeights = NDArray[np.floating[Any]]
type Loss = Callable[[Floats, Labels | Floats, RowWeights], tuple[float, Floats]]

LOWEST_LOGIT = -30  # below the largest; tinier probabilities only slow the processor
MEMORY = 8  # past steps that L-BFGS estimates the curvature from
LEAST_STEPS = 3  # the first may gain little only because the curvature is not known yet
MOST_STEPS = 100
TOLERANCE = 2e-3  # stop once a step gains less than this share of the loss; answers have settled by then
PART_COST = 10_000_000  # multiplications that a thread is handed at once; fewer would not repay waking it
LEAST_PART_ROWS = 256  # so that adding up the parts' gradients costs little beside computing them


def softmax_loss(logits: Floats, targets: Labels | Floats, weights: RowWeights) -> tuple[float, Floats]:
    """The weighted cross-entropy of K x N logits, and its gradient, which overwrites them.

    `targets` and `weights` are as in `fit_logistic`.
    """
    weights = weights.astype(np.float32, copy=False)
    logits -= logits.max(axis=0)
    true_cells: Any = targets, np.arange(len(targets))  # used only for labels
    has_labels = targets.ndim == 1
    true_logits = logits[true_cells] if has_labels else np.einsum("kn,nk->n", logits, targets)

    np.maximum(logits, LOWEST_LOGIT, out=logits)
    exponentials = np.exp(logits, out=logits)
    totals = exponentials.sum(axis=0)
    loss = float(weights @ (np.log(totals) - true_logits))

    # The gradient is weights * (probabilities - targets).
    gradient = np.multiply(exponentials, weights / totals, out=exponentials)
    if has_labels:
        gradient[true_cells] -= weights
    else:
        gradient -= targets.T * weights
    return loss, gradient


def sigmoid_loss(logits: Floats, targets: Labels | Floats, weights: RowWeights) -> tuple[float, Floats]:
    """Like `softmax_loss`, where each label is a question of its own. A row's loss is the sum over them."""
    weights = weights.astype(np.float32, copy=False)
    small = np.exp(np.maximum(-np.abs(logits), LOWEST_LOGIT))
    losses = np.maximum(logits, 0) + np.log1p(small) - logits * targets.T
    probabilities = np.where(logits > 0, 1, small) / (1 + small)
    return float(losses.sum(axis=0) @ weights), (probabilities - targets.T) * weights


def fit_logistic(
    inputs: Floats,
    targets: Labels | Floats,
    weights: RowWeights,
    penalty: float,
    start: Floats,
    loss_of: Loss = softmax_loss,
) -> tuple[Floats, list[float]]:
    """Fit the regression. Returns its K x D coefficients, and the loss at each step.

    Args:
        inputs: N x D, in memory or mapped from a file. The fit is quickest on uncorrelated columns.
        targets: N labels, or N x K probabilities.
        weights: How much each of the N rows counts. They add up to 1.
        penalty: The loss includes this times half the sum of the squared coefficients.
        start: K x D coefficients to start from: zeros, or those of a similar fit.
        loss_of: `softmax_loss` or, where a row may have several labels, `sigmoid_loss`.
    """
    from scipy.optimize import minimize  # before `one_blas_thread`, which must find SciPy's BLAS too

    weights = weights.astype(np.float32, copy=False)
    # The parts do not depend on the number of threads, so neither does the result.
    rows = max(LEAST_PART_ROWS, PART_COST // start.size)
    parts = [slice(first, first + rows) for first in range(0, len(inputs), rows)]

    def part_objective(coefficients: Floats, part: slice) -> tuple[float, Floats]:
        logits = coefficients @ inputs[part].T
        loss, logit_gradient = loss_of(logits, targets[part], weights[part])
        return loss, logit_gradient @ inputs[part]

    def objective(coefficients: Floats) -> tuple[float, Floats]:
        loss = penalty / 2 * float(np.vdot(coefficients, coefficients))
        gradient = penalty * coefficients
        each = pool.map if len(parts) > 1 else map
        for part_loss, part_gradient in each(partial(part_objective, coefficients), parts):
            loss += part_loss
            gradient += part_gradient
        return loss, gradient

    # The optimiser works on coefficients that are scaled to an equal curvature, which saves it many steps.
    curvature = np.einsum("nd,nd->d", inputs, inputs) / (len(inputs) * len(start)) + penalty
    scale = 1 / np.sqrt(curvature)
    losses: list[float] = []

    def unscaled(point: NDArray[np.float64]) -> Floats:
        return (point.reshape(start.shape) * scale).astype(np.float32)

    def scaled_objective(point: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        loss, gradient = objective(unscaled(point))
        if not losses:
            losses.append(loss)  # at the start
        return loss, (gradient * scale).ravel().astype(np.float64)

    def stop_once_settled(intermediate_result: Any) -> None:  # SciPy looks for this very name
        loss = float(intermediate_result.fun)
        gain = losses[-1] - loss
        losses.append(loss)
        if len(losses) > LEAST_STEPS and gain < TOLERANCE * loss:
            raise StopIteration

    with one_blas_thread(), ThreadPoolExecutor(cores()) as pool:
        result = minimize(
            scaled_objective,
            (start / scale).ravel().astype(np.float64),
            method="L-BFGS-B",
            jac=True,
            callback=stop_once_settled,
            options={"maxcor": MEMORY, "maxiter": MOST_STEPS, "ftol": 0, "gtol": 0},
        )
    return unscaled(result.x), losses
