"""Softmax regression with an L2 penalty and a weight for each row."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tellapart.core.blas import one_blas_thread
from tellapart.core.dataset import Floats, Labels
from tellapart.core.machine import cores

RowWeights: TypeAlias = NDArray[np.floating[Any]]

LOWEST_LOGIT = -30  # below the largest; tinier probabilities only slow the processor
MEMORY = 8  # past steps that L-BFGS estimates the curvature from
MOST_STEPS = 100
TOLERANCE = 2e-3  # stop once a step gains less than this share of the loss; answers have settled by then
PART_COST = 10_000_000  # multiplications that a thread is handed at once; fewer would not repay waking it
LEAST_PART_ROWS = 256  # so that adding up the parts' gradients costs little beside computing them
_SUFFICIENT = 1e-4  # of the gain that the slope promises


def softmax_loss(logits: Floats, targets: Labels | Floats, weights: RowWeights) -> tuple[float, Floats]:
    """The weighted cross-entropy of K x N logits, and its gradient, which overwrites them.

    `targets` and `weights` are as in `fit_logistic`.
    """
    weights = weights.astype(np.float32, copy=False)
    logits -= logits.max(axis=0)
    true_cells = targets, np.arange(len(targets))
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


def fit_logistic(
    inputs: Floats, targets: Labels | Floats, weights: RowWeights, penalty: float, start: Floats
) -> tuple[Floats, list[float]]:
    """Fit softmax regression. Returns its K x D coefficients, and the loss at each step.

    Args:
        inputs: N x D, in memory or mapped from a file. The fit is quickest on uncorrelated columns.
        targets: N labels, or N x K probabilities whose rows each add up to 1.
        weights: How much each of the N rows counts. They add up to 1.
        penalty: The loss includes this times half the sum of the squared coefficients.
        start: K x D coefficients to start from: zeros, or those of a similar fit.
    """
    weights = weights.astype(np.float32, copy=False)
    # The parts do not depend on the number of threads, so neither does the result.
    rows = max(LEAST_PART_ROWS, PART_COST // start.size)
    parts = [slice(first, first + rows) for first in range(0, len(inputs), rows)]

    def part_objective(weight: Floats, part: slice) -> tuple[float, Floats]:
        loss, slope = softmax_loss(weight @ inputs[part].T, targets[part], weights[part])
        return loss, slope @ inputs[part]

    def objective(weight: Floats) -> tuple[float, Floats]:
        total, gradient = penalty / 2 * float(np.vdot(weight, weight)), penalty * weight
        each = pool.map if len(parts) > 1 else map
        for loss, part_gradient in each(partial(part_objective, weight), parts):
            total += loss
            gradient += part_gradient
        return total, gradient

    curvature = np.einsum("nd,nd->d", inputs, inputs) / (len(inputs) * len(start)) + penalty
    with one_blas_thread(), ThreadPoolExecutor(cores()) as pool:
        return _minimise(objective, start, 1 / curvature)


def _minimise(
    objective: Callable[[Floats], tuple[float, Floats]], point: Floats, reach: Floats
) -> tuple[Floats, list[float]]:
    """L-BFGS in float32. `reach` is a first guess at the inverse curvature of each column."""
    loss, gradient = objective(point)
    losses = [loss]
    past: deque[tuple[Floats, Floats, float]] = deque(maxlen=MEMORY)
    for _ in range(MOST_STEPS):
        step = _direction(gradient, past, reach)
        for _ in range(20):
            new_loss, new_gradient = objective(point + step)
            if new_loss <= loss + _SUFFICIENT * np.vdot(gradient, step):
                break
            step *= 0.3
        else:
            break
        change, gain = new_gradient - gradient, loss - new_loss
        point, loss, gradient = point + step, new_loss, new_gradient
        losses.append(loss)
        if (bend := float(np.vdot(step, change))) <= 0 or (len(past) > 1 and gain < TOLERANCE * loss):
            break
        past.append((step, change, bend))
    return point, losses


def _direction(gradient: Floats, past: deque[tuple[Floats, Floats, float]], reach: Floats) -> Floats:
    """L-BFGS's two-loop recursion."""
    direction, amounts = -gradient, []
    for step, change, bend in reversed(past):
        amounts.append(np.vdot(step, direction) / bend)
        direction -= amounts[-1] * change
    direction *= reach
    if past:
        _, change, bend = past[-1]
        direction *= bend / np.vdot(change, reach * change)
    for (step, change, bend), amount in zip(past, reversed(amounts), strict=True):
        direction += (amount - np.vdot(change, direction) / bend) * step
    return direction
