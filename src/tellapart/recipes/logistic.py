"""Softmax regression with an L2 penalty, in which every class counts the same whatever its size."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from tellapart.core.blas import one_blas_thread
from tellapart.core.dataset import Floats, Labels
from tellapart.core.machine import cores

MEMORY = 8  # past steps that L-BFGS estimates the curvature from
MOST_STEPS = 100
TOLERANCE = 2e-3  # stop once a step gains less than this share of the loss; answers have settled by then
PART_COST = 10_000_000  # multiplications that a thread is handed at once; fewer would not repay waking it
LEAST_PART_ROWS = 256  # so that adding up the parts' gradients costs little beside computing them
_SUFFICIENT = 1e-4  # of the gain that the slope promises


def class_shares(labels: Labels) -> Floats:
    """A weight for each row. They add up to 1, and to the same for each class that is present."""
    shares = 1 / np.bincount(labels)[labels]
    return (shares / shares.sum()).astype(np.float32)


def softmax_loss(logits: Floats, labels: Labels, shares: Floats) -> tuple[float, Floats]:
    """The weighted cross-entropy of K x N logits, and its gradient, which overwrites them."""
    truth = labels, np.arange(len(labels))
    logits -= logits.max(axis=0)
    right = logits[truth]
    np.exp(np.maximum(logits, -30, out=logits), out=logits)  # tinier numbers only slow the processor
    totals = logits.sum(axis=0)
    logits *= shares / totals
    logits[truth] -= shares
    return float(shares @ (np.log(totals) - right)), logits


def fit_logistic(inputs: Floats, labels: Labels, penalty: float, start: Floats) -> tuple[Floats, list[float]]:
    """K x D weights for N x D inputs, and the loss at each step. Quickest on uncorrelated columns."""
    shares = class_shares(labels)
    # The parts do not depend on the number of threads, so neither does the result.
    rows = max(LEAST_PART_ROWS, PART_COST // start.size)
    parts = [slice(first, first + rows) for first in range(0, len(inputs), rows)]

    def part_objective(weight: Floats, part: slice) -> tuple[float, Floats]:
        loss, slope = softmax_loss(weight @ inputs[part].T, labels[part], shares[part])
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
