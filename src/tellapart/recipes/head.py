"""A linear classifier on fixed features, with its penalty chosen and its score taken out of fold."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tellapart.core.dataset import Floats, Labels, MultiHot, Rows
from tellapart.core.intervals import class_weights
from tellapart.core.scratch import allocate, stretches, take
from tellapart.core.sigmoid import fit_scaling
from tellapart.core.splitting import folds
from tellapart.recipes.contract import Examples
from tellapart.recipes.logistic import fit_logistic, sigmoid_loss, softmax_loss

FOLDS = 5
# For features of length 1, strongest first.
PENALTIES = tuple(10 ** (-half / 2) for half in range(5, 15))
WHITENING = 0.25  # 0 lets the strongest directions dominate; 0.5 evens all out, noise included
ENOUGH_TO_CHOOSE = 1500  # held-out rows; further folds would not change the choice of penalty
MOST_TO_CHOOSE = 10_000  # from one fold
# The input that carries the bias. It is large so that the bias goes unpenalised: otherwise centring on all
# rows would hint at the held-out labels.
_CONSTANT = 100.0
_FLOOR = 0.3  # of a typical spread or variance; keeps one that is near zero from being blown up
_TINY = 1e-6  # against dividing by zero
# What logits are multiplied by, in search of their best calibration.
_SHARPNESSES = 2 ** np.arange(-1, 6.1, 0.25, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Linear:
    weight: Floats  # D x K
    bias: Floats  # K

    def logits(self, features: Floats) -> Floats:
        return features @ self.weight + self.bias


@dataclass(frozen=True, eq=False)
class Head:
    """The classifier, and the fits of its cross-validation."""

    final: Linear
    folds: list[tuple[Rows, Linear]]  # each fold's rows, and the fit that saw none of them
    penalty: float
    losses: list[float]  # at each step of the last fit

    def held_out_logits(self, rows: Rows, features: Floats) -> Floats:
        """Logits for these rows, given their `features`. A row in a fold is answered by that fold's fit."""
        logits = allocate((len(rows), len(self.final.bias)), np.float32)
        for part in stretches(len(rows), 4 * max(features.shape[1], logits.shape[1])):
            logits[part] = self.final.logits(features[part])
            for held, linear in self.folds:
                own = np.isin(rows[part], held)
                logits[part][own] = linear.logits(features[part][own])
        return logits

    def held_out_loss(self, features: Floats, truth: Labels | MultiHot) -> float:
        """The loss on all the folds' rows, given every example's features and `Examples.truth`."""
        if not self.folds:
            return 0.0
        rows = np.concatenate([held for held, _ in self.folds])
        return _calibrated_loss(self.held_out_logits(rows, take(features, rows)).T, truth[rows])


def fit_head(
    features: Floats,
    examples: Examples,
    seed: int = 0,
    penalty: float | None = None,
    emphasis: Floats | float = 1.0,
) -> Head:
    """Fit a linear classifier. With one label for each image, rare classes count as much as common ones.

    Args:
        features: N x D, a row for each example.
        examples: Their labels, targets and split. Their weights share out each class's say among its rows.
            A reserved validation part chooses the penalty, and is not learnt from. Any other is pooled with
            the training rows, and cross-validation chooses.
        seed: For dealing the rows into folds.
        penalty: The L2 penalty, if it is not to be chosen.
        emphasis: How much each feature counts, once it is standardised.
    """
    split = examples.split
    learnt = split.learnable
    centre, basis = decorrelation(take(features, learnt), emphasis)
    inputs = _inputs(features, centre, basis)

    parts = [split.validation]
    if not split.reserved:
        parts = folds(learnt, examples.labels, split.groups, FOLDS, seed)
    fits = []
    for held in parts:
        kept = _with_weight(examples, np.setdiff1d(learnt, held))
        if len(held) and len(kept):
            fits.append(_Fold(inputs, examples, kept, held))
    if penalty is None:
        penalty = _choose_penalty(fits)

    def on_features(coefficients: Floats) -> Linear:
        weight = basis @ coefficients[:, :-1].T
        return Linear(weight, _CONSTANT * coefficients[:, -1] - centre @ weight)

    start = np.zeros((examples.classes, inputs.shape[1]), np.float32)
    for fold in fits:
        start += fold.coefficients(penalty) / len(fits)
    coefficients, losses = _fit_rows(inputs, examples, _with_weight(examples, learnt), penalty, start)
    final = on_features(coefficients)
    if split.reserved:  # the final fit never saw the held rows, so it answers them itself
        held_out_fits = [(fold.held, final) for fold in fits]
    else:
        held_out_fits = [(fold.held, on_features(fold.coefficients(penalty))) for fold in fits]
    return Head(final, held_out_fits, penalty, losses)


def _with_weight(examples: Examples, rows: Rows) -> Rows:
    """Those of the rows whose weight is above zero."""
    return rows if examples.weights is None else rows[examples.weights[rows] > 0]


def _fit_rows(
    inputs: Floats, examples: Examples, rows: Rows, penalty: float, start: Floats
) -> tuple[Floats, list[float]]:
    labels, weights = examples.labels[rows], examples.weights_of(rows)
    if examples.multi_hot is not None:
        return fit_logistic(
            take(inputs, rows), examples.targets_of(rows), weights / len(rows), penalty, start, sigmoid_loss
        )
    balanced = weights / np.bincount(labels, weights)[labels]
    return fit_logistic(
        take(inputs, rows), examples.targets_of(rows), balanced / balanced.sum(), penalty, start
    )


class _Fold:
    """Fits on the `kept` rows, to be judged on the `held` ones."""

    def __init__(self, inputs: Floats, examples: Examples, kept: Rows, held: Rows) -> None:
        self.held = held
        self._inputs, self._examples, self._kept = inputs, examples, kept
        self._by_penalty: dict[float, Floats] = {}
        self._latest = np.zeros((examples.classes, inputs.shape[1]), np.float32)
        labels = examples.labels
        of_known_classes = _with_weight(examples, held[np.isin(labels[held], labels[kept])])
        self._judged = of_known_classes[:: 1 + len(of_known_classes) // MOST_TO_CHOOSE]
        self.truth = examples.truth[self._judged]

    def coefficients(self, penalty: float) -> Floats:
        """K x inputs. Each fit starts from the one before."""
        if penalty not in self._by_penalty:
            self._latest, _ = _fit_rows(self._inputs, self._examples, self._kept, penalty, self._latest)
            self._by_penalty[penalty] = self._latest
        return self._by_penalty[penalty]

    def judged_logits(self, penalty: float) -> Floats:
        """K x rows, for the rows whose labels are `truth`."""
        return self.coefficients(penalty) @ self._inputs[self._judged].T


def _choose_penalty(fits: list[_Fold]) -> float:
    """Weaken the penalty for as long as the held-out loss falls."""
    rows_so_far = np.cumsum([len(fold.truth) for fold in fits])
    used = fits[: 1 + np.searchsorted(rows_so_far, ENOUGH_TO_CHOOSE)]
    if not any(len(fold.truth) for fold in used):
        return PENALTIES[0]
    truth: Any = np.concatenate([fold.truth for fold in used])
    best, least_loss = PENALTIES[0], np.inf
    for penalty in PENALTIES:
        loss = _calibrated_loss(np.hstack([fold.judged_logits(penalty) for fold in used]), truth)
        if loss >= least_loss:
            break
        best, least_loss = penalty, loss
    return best


def _calibrated_loss(logits: Floats, truth: Labels | MultiHot) -> float:
    """The log loss of K x N logits at their best calibration, since the model is calibrated later."""
    if truth.ndim == 1:
        return _least_softmax_loss(logits, truth.astype(np.intp, copy=False))
    log_odds = fit_scaling(logits.T, truth.astype(bool, copy=False)).log_odds(logits.T)
    return sigmoid_loss(log_odds.T, truth.astype(np.float32), np.full(len(truth), 1 / len(truth)))[0]


def _least_softmax_loss(logits: Floats, labels: Labels) -> float:
    """The loss at the best temperature.

    Half of the weight is shared by class and half by image, since mean recall and accuracy both matter.
    """
    shares = (class_weights(labels) + 1 / len(labels)) / 2
    return min(softmax_loss(logits * sharpness, labels, shares)[0] for sharpness in _SHARPNESSES)


def decorrelation(features: Floats, emphasis: Floats | float = 1.0) -> tuple[Floats, Floats]:
    """A centre and a basis: (features - centre) @ basis are partly whitened principal components.

    The strongest come last.
    """
    centre = features.mean(axis=0, dtype=np.float64).astype(np.float32)
    parts = stretches(len(features), features[:1].nbytes)
    spread = np.sqrt(sum(np.square(features[part] - centre).sum(axis=0) for part in parts) / len(features))
    spread = np.maximum(spread, _FLOOR * np.median(spread) + _TINY) / emphasis
    variances, axes = _principal_axes(features, centre, spread)
    gains = (variances + _FLOOR * variances.sum() / len(centre) + _TINY) ** -WHITENING
    gains /= np.sqrt(variances @ gains**2 + _TINY)  # to a typical length of 1
    strongest = (axes * gains)[:, -len(features) :]  # N rows span no more than N axes
    return centre, strongest / spread[:, None]


def _principal_axes(features: Floats, centre: Floats, spread: Floats) -> tuple[Floats, Floats]:
    """The variances of the standardised features along their axes, weakest first; and the axes as columns."""
    count, width = features.shape
    if 2 * count < width:  # the rows are then far quicker to work on than their covariance
        _, lengths, axes = np.linalg.svd((features - centre) / spread, full_matrices=False)
        return lengths[::-1] ** 2 / count, axes[::-1].T
    covariance = np.zeros((width, width), np.float32)
    for part in stretches(count, features[:1].nbytes):
        standard = (features[part] - centre) / spread
        covariance += standard.T @ standard / count
    return np.linalg.eigh(covariance)


def _inputs(features: Floats, centre: Floats, basis: Floats) -> Floats:
    """The features' components, and a constant for the bias."""
    inputs = allocate((len(features), basis.shape[1] + 1), np.float32)
    inputs[:, -1] = _CONSTANT
    for part in stretches(len(features), features[:1].nbytes):
        inputs[part, :-1] = (features[part] - centre) @ basis
    return inputs
