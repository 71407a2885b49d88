"""A linear classifier on fixed features, with its penalty chosen and its score taken out of fold."""

from dataclasses import dataclass

import numpy as np

from tellapart.core.dataset import Floats, Labels, Rows
from tellapart.core.splitting import folds
from tellapart.imaging.scratch import allocate, stretches, take
from tellapart.recipes.logistic import class_shares, fit_logistic, softmax_loss

FOLDS = 5
# For features of length 1, strongest first. Each fit starts from the one before.
PENALTIES = tuple(10 ** (-half / 2) for half in range(5, 15))
WHITENING = 0.25  # 0 lets the strongest directions dominate; 0.5 evens all out, noise included
ENOUGH_TO_CHOOSE = 1500  # held-out rows; further folds would not change the choice of penalty
MOST_TO_CHOOSE = 10_000  # from one fold
# The input that carries the bias. It is large so that the bias goes unpenalised: otherwise centring on all
# rows would hint at the held-out labels.
_CONSTANT = 100.0
_SHARPNESSES = 2 ** np.arange(-1, 6.1, 0.25, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Head:
    weight: Floats  # D x K
    bias: Floats  # K
    held_out_logits: Floats  # N x K, each row by a fit that saw neither it nor its group
    penalty: float
    losses: list[float]  # at each step of the last fit, which starts from the folds' mean

    def logits(self, features: Floats) -> Floats:
        return features @ self.weight + self.bias

    def held_out_loss(self, labels: Labels) -> float:
        return _calibrated_loss(self.held_out_logits.T, labels)


def fit_head(
    features: Floats,
    labels: Labels,
    classes: int,
    groups: Rows,
    seed: int = 0,
    penalty: float | None = None,
    emphasis: Floats | float = 1.0,
) -> Head:
    """Learn from every row of N x D `features`. Rare classes count as much as common ones.

    `emphasis` says how much each feature counts once it is standardised.
    """
    inputs, centre, basis = _decorrelate(features, emphasis)
    rows = np.arange(len(labels))
    splits = [
        _Split(inputs, labels, classes, held)
        for held in folds(rows, labels, groups, FOLDS, seed)
        if 0 < len(held) < len(rows)
    ]
    if penalty is None:
        penalty = _choose_penalty(splits)
    held_out = allocate((len(rows), classes), np.float32)
    held_out[:] = 0
    start = np.zeros((classes, inputs.shape[1]), np.float32)
    for split in splits:
        for part in stretches(len(split.held), 4 * max(classes, inputs.shape[1])):
            held_out[split.held[part]] = split.logits(penalty, split.held[part]).T
        start += split.weights[penalty] / len(splits)
    weight, losses = fit_logistic(inputs, labels, penalty, start)
    direct = basis @ weight[:, :-1].T
    return Head(direct, _CONSTANT * weight[:, -1] - centre @ direct, held_out, penalty, losses)


class _Split:
    """One fold: fits on the other rows, and answers for its own."""

    def __init__(self, inputs: Floats, labels: Labels, classes: int, held: Rows) -> None:
        self.held = held
        self.weights: dict[float, Floats] = {}
        self._inputs = inputs
        self._kept = np.setdiff1d(np.arange(len(labels)), held)
        self._known = labels[self._kept]
        self._latest = np.zeros((classes, inputs.shape[1]), np.float32)
        fair = held[np.isin(labels[held], self._known)]  # rows whose class the fit has met
        self.judged = fair[:: 1 + len(fair) // MOST_TO_CHOOSE]
        self.truth = labels[self.judged]

    def logits(self, penalty: float, rows: Rows) -> Floats:
        """K x rows."""
        if penalty not in self.weights:
            self._latest, _ = fit_logistic(take(self._inputs, self._kept), self._known, penalty, self._latest)
            self.weights[penalty] = self._latest
        return self.weights[penalty] @ self._inputs[rows].T


def _choose_penalty(splits: list[_Split]) -> float:
    """Weaken the penalty for as long as the held-out loss falls."""
    judged = np.cumsum([len(split.truth) for split in splits])
    judges = splits[: 1 + np.searchsorted(judged, ENOUGH_TO_CHOOSE)]
    if not any(len(split.truth) for split in judges):
        return PENALTIES[0]
    truth = np.concatenate([split.truth for split in judges])
    best, least = PENALTIES[0], np.inf
    for penalty in PENALTIES:
        logits = np.hstack([split.logits(penalty, split.judged) for split in judges])
        if (loss := _calibrated_loss(logits, truth)) >= least:
            break
        best, least = penalty, loss
    return best


def _calibrated_loss(logits: Floats, labels: Labels) -> float:
    """Of K x N logits. Calibration comes later, so a fit is not blamed for being too timid."""
    shares = class_shares(labels)
    return min(softmax_loss(logits * sharpness, labels, shares)[0] for sharpness in _SHARPNESSES)


def _decorrelate(features: Floats, emphasis: Floats | float) -> tuple[Floats, Floats, Floats]:
    """Partly whitened principal components and a constant: [(features - centre) @ basis, constant]."""
    centre = features.mean(axis=0, dtype=np.float64).astype(np.float32)
    parts = stretches(len(features), features[:1].nbytes)
    covariance = np.zeros((len(centre), len(centre)), np.float32)
    for part in parts:
        centred = features[part] - centre
        covariance += centred.T @ centred / len(features)
    spread = np.sqrt(covariance.diagonal())
    # The floor keeps a feature that hardly varies here from being blown up in other images.
    spread = np.maximum(spread, 0.3 * np.median(spread) + 1e-6) / emphasis
    variances, axes = np.linalg.eigh(covariance / np.outer(spread, spread))
    gains = (variances + 0.3 * variances.mean() + 1e-6) ** -WHITENING
    gains /= np.sqrt(variances @ gains**2 + 1e-6)  # to a typical length of 1
    basis = (axes * gains)[:, -len(features) :] / spread[:, None]
    inputs = allocate((len(features), basis.shape[1] + 1), np.float32)
    inputs[:, -1] = _CONSTANT
    for part in parts:
        inputs[part, :-1] = (features[part] - centre) @ basis
    return inputs, centre, basis
