"""A linear classifier on fixed features, with its penalty chosen and its score taken out of fold."""

from dataclasses import dataclass

import numpy as np

from tellapart.core.dataset import Floats, Labels, Rows
from tellapart.core.intervals import class_weights
from tellapart.core.scratch import allocate, stretches, take
from tellapart.core.splitting import Split, folds
from tellapart.recipes.logistic import fit_logistic, softmax_loss

FOLDS = 5
# For features of length 1, strongest first.
PENALTIES = tuple(10 ** (-half / 2) for half in range(5, 15))
WHITENING = 0.25  # 0 lets the strongest directions dominate; 0.5 evens all out, noise included
ENOUGH_TO_CHOOSE = 1500  # held-out rows; further folds would not change the choice of penalty
MOST_TO_CHOOSE = 10_000  # from one fold
# The input that carries the bias. It is large so that the bias goes unpenalised: otherwise centring on all
# rows would hint at the held-out labels.
_CONSTANT = 100.0
_SHARPNESSES = 2 ** np.arange(-1, 6.1, 0.25, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Linear:
    weight: Floats  # D x K
    bias: Floats  # K

    def logits(self, features: Floats) -> Floats:
        return features @ self.weight + self.bias


@dataclass(frozen=True, eq=False)
class Head:
    final: Linear
    folds: list[tuple[Rows, Linear]]  # each fold's rows, and the fit that saw none of them
    penalty: float
    losses: list[float]  # at each step of the last fit

    def held_out_logits(self, rows: Rows, features: Floats) -> Floats:
        """For `features` of these rows, each by a fit that saw neither it nor its group, if there is one."""
        logits = allocate((len(rows), len(self.final.bias)), np.float32)
        for part in stretches(len(rows), 4 * max(features.shape[1], logits.shape[1])):
            logits[part] = self.final.logits(features[part])
            for held, linear in self.folds:
                own = np.isin(rows[part], held)
                logits[part][own] = linear.logits(features[part][own])
        return logits

    def held_out_loss(self, features: Floats, labels: Labels) -> float:
        """Over the folds, given every row's features and label."""
        if not self.folds:
            return 0.0
        rows = np.concatenate([held for held, _ in self.folds])
        return _calibrated_loss(self.held_out_logits(rows, take(features, rows)).T, labels[rows])


def fit_head(
    features: Floats,
    labels: Labels,
    classes: int,
    split: Split,
    seed: int = 0,
    penalty: float | None = None,
    emphasis: Floats | float = 1.0,
) -> Head:
    """Learn from N x D `features`. Rare classes count as much as common ones.

    A reserved validation part chooses the penalty, and is not learnt from. Any other is pooled with the
    training rows, and cross-validation chooses. `emphasis` weighs each feature once it is standardised.
    """
    learnt = split.train if split.reserved else split.rows
    centre, basis = _decorrelation(take(features, learnt), emphasis)
    inputs = _inputs(features, centre, basis)
    if split.reserved:
        parts = [split.validation]
    else:
        parts = [part for part in folds(learnt, labels, split.groups, FOLDS, seed) if len(part) < len(learnt)]
    fits = [_Fold(inputs, labels, classes, np.setdiff1d(learnt, part), part) for part in parts if len(part)]
    if penalty is None:
        penalty = _choose_penalty(fits)

    def on_features(weight: Floats) -> Linear:
        direct = basis @ weight[:, :-1].T
        return Linear(direct, _CONSTANT * weight[:, -1] - centre @ direct)

    start = np.zeros((classes, inputs.shape[1]), np.float32)
    for fold in fits:
        start += fold.weights(penalty) / len(fits)
    known = labels[learnt]
    weight, losses = fit_logistic(take(inputs, learnt), known, class_weights(known), penalty, start)
    final = on_features(weight)
    by_fold = [(fold.held, final if split.reserved else on_features(fold.weights(penalty))) for fold in fits]
    return Head(final, by_fold, penalty, losses)


class _Fold:
    """Fits on the `kept` rows, to be judged on the `held` ones."""

    def __init__(self, inputs: Floats, labels: Labels, classes: int, kept: Rows, held: Rows) -> None:
        self.held = held
        self._inputs, self._kept, self._known = inputs, kept, labels[kept]
        self._weights: dict[float, Floats] = {}
        self._latest = np.zeros((classes, inputs.shape[1]), np.float32)
        fair = held[np.isin(labels[held], self._known)]  # rows whose class the fit has met
        self._judged = fair[:: 1 + len(fair) // MOST_TO_CHOOSE]
        self.truth = labels[self._judged]

    def weights(self, penalty: float) -> Floats:
        """K x inputs. Each fit starts from the one before."""
        if penalty not in self._weights:
            inputs, row_weights = take(self._inputs, self._kept), class_weights(self._known)
            self._latest, _ = fit_logistic(inputs, self._known, row_weights, penalty, self._latest)
            self._weights[penalty] = self._latest
        return self._weights[penalty]

    def judged_logits(self, penalty: float) -> Floats:
        """K x rows, for the rows whose labels are `truth`."""
        return self.weights(penalty) @ self._inputs[self._judged].T


def _choose_penalty(fits: list[_Fold]) -> float:
    """Weaken the penalty for as long as the held-out loss falls."""
    judged = np.cumsum([len(fold.truth) for fold in fits])
    judges = fits[: 1 + np.searchsorted(judged, ENOUGH_TO_CHOOSE)]
    if not any(len(fold.truth) for fold in judges):
        return PENALTIES[0]
    truth = np.concatenate([fold.truth for fold in judges])
    best, least = PENALTIES[0], np.inf
    for penalty in PENALTIES:
        logits = np.hstack([fold.judged_logits(penalty) for fold in judges])
        if (loss := _calibrated_loss(logits, truth)) >= least:
            break
        best, least = penalty, loss
    return best


def _calibrated_loss(logits: Floats, labels: Labels) -> float:
    """Of K x N logits. Calibration comes later, so a fit is not blamed for being too timid.

    Half of the weight is shared by class and half by image, since mean recall and accuracy both matter.
    """
    shares = (class_weights(labels) + 1 / len(labels)) / 2
    return min(softmax_loss(logits * sharpness, labels, shares)[0] for sharpness in _SHARPNESSES)


def _decorrelation(features: Floats, emphasis: Floats | float) -> tuple[Floats, Floats]:
    """A centre and a basis: (features - centre) @ basis are partly whitened principal components."""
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
    return centre, (axes * gains)[:, -len(features) :] / spread[:, None]


def _inputs(features: Floats, centre: Floats, basis: Floats) -> Floats:
    """The features' components, and a constant for the bias."""
    inputs = allocate((len(features), basis.shape[1] + 1), np.float32)
    inputs[:, -1] = _CONSTANT
    for part in stretches(len(features), features[:1].nbytes):
        inputs[part, :-1] = (features[part] - centre) @ basis
    return inputs
