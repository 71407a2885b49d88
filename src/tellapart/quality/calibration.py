"""Finding the temperature at which a model's confidence is how often it is right."""

import numpy as np

from tellapart.core.dataset import Floats, Labels

WIDEST = 5.0  # the log of the largest change that is tried, either way
NARROWINGS = 16  # of a golden-section search, which leave the temperature within half a percent
SUREST = 15.0  # log odds; caps what one answer that is sure and wrong can cost
MOST_VALUES = 1 << 20  # logits that are looked at; more would not change the answer


def fit_temperature(logits: Floats, labels: Labels) -> float:
    """Minimises the log loss of the top answer's confidence, so a few wild logits cannot sway it."""
    if not len(labels):
        return 1.0
    rows = np.random.default_rng(0).permutation(len(labels))[: max(1000, MOST_VALUES // logits.shape[1])]
    logits, labels = logits[rows], labels[rows]
    # Laplace's rule: a few answers that are all right do not make the model certain.
    targets = (len(labels) * (logits.argmax(axis=1) == labels) + 1) / (len(labels) + 2)
    ranked = np.sort(logits, axis=1).astype(np.float64)
    margin = ranked[:, -1] - ranked[:, -2]
    behind = (ranked[:, :-1] - ranked[:, -2:-1]).T.astype(np.float32, order="C")

    def loss(log_temperature: float) -> float:
        sharpness = float(np.exp(-log_temperature))
        odds = margin * sharpness - np.log(np.exp(behind * sharpness).sum(axis=0))  # log(p / (1 - p))
        odds = np.minimum(odds, SUREST)
        return float(np.mean(np.logaddexp(0, odds) - targets * odds))

    low, high, golden = -WIDEST, WIDEST, (5**0.5 - 1) / 2
    for _ in range(NARROWINGS):
        left, right = high - golden * (high - low), low + golden * (high - low)
        low, high = (low, right) if loss(left) < loss(right) else (left, high)
    return float(np.exp((low + high) / 2))


def confidence_at(logits: Floats, temperature: float) -> Floats:
    return 1 / np.exp((logits - logits.max(axis=1, keepdims=True)) / temperature).sum(axis=1)
