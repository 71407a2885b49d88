"""Finding the temperature at which a model's confidence is how often it is right."""

from collections.abc import Callable

import numpy as np

from tellapart.core.dataset import Floats, Labels
from tellapart.core.sigmoid import Scaling, sigmoid

WIDEST = 5.0  # the log of the largest change that is tried, either way
NARROWINGS = 16  # of a golden-section search, which leave the temperature within half a percent
SUREST = 15.0  # log odds; caps what one answer that is sure and wrong can cost
MOST_VALUES = 2**20  # logits that are looked at; more would not change the answer
LEAST_SAMPLE = 1000  # images that are looked at, however many classes there are
GOLDEN = (5**0.5 - 1) / 2


def fit_temperature(logits: Floats, labels: Labels) -> float:
    """What to divide held-out N x K `logits` by, so that confidence matches accuracy.

    It minimises the log loss of the top answer's confidence alone, so a few wild logits cannot sway it.
    """
    if not len(labels):
        return 1.0
    sample_size = max(LEAST_SAMPLE, MOST_VALUES // logits.shape[1])
    rows = np.random.default_rng(0).permutation(len(labels))[:sample_size]
    logits, labels = logits[rows], labels[rows]
    right = logits.argmax(axis=1) == labels
    # Laplace's rule: a few answers that are all right do not make the model certain.
    targets = np.where(right, len(labels) + 1, 1) / (len(labels) + 2)

    ranked = np.sort(logits, axis=1).astype(np.float64)
    runner_up = ranked[:, -2]
    margin = ranked[:, -1] - runner_up
    behind = (ranked[:, :-1].T - runner_up).astype(np.float32, order="C")  # (K - 1) x N

    def loss(log_temperature: float) -> float:
        sharpness = float(np.exp(-log_temperature))
        odds = margin * sharpness - np.log(np.exp(behind * sharpness).sum(axis=0))  # log(p / (1 - p))
        odds = np.minimum(odds, SUREST)
        return float(np.mean(np.logaddexp(0, odds) - targets * odds))

    return float(np.exp(_golden_section(loss, -WIDEST, WIDEST)))


def calibrated(logits: Floats, calibration: float | Scaling) -> Floats:
    """The probabilities that the model's graph will give for these N x K logits."""
    if isinstance(calibration, Scaling):
        return sigmoid(calibration.log_odds(logits))
    weights: Floats = np.exp((logits - logits.max(axis=1, keepdims=True)) / np.float32(calibration))
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def _golden_section(loss: Callable[[float], float], low: float, high: float) -> float:
    """Where `loss` is least between `low` and `high`."""
    # SciPy's `minimize_scalar` does this too. But importing it takes 0.45 s, nearly 30 times as long as the
    # whole fit, and every run would pay that, even one that otherwise ends in 3 s.
    for _ in range(NARROWINGS):
        left = high - GOLDEN * (high - low)
        right = low + GOLDEN * (high - low)
        if loss(left) < loss(right):
            high = right
        else:
            low = left
    return (low + high) / 2
