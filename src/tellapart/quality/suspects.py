"""Telling which labels are probably wrong, from answers by models that never saw those images.

A label is taken to be the true class, except in an unknown share of cases where it is any other. That
share and the answers' temperature are fitted together. Bayes' rule then gives each label's chance of being
wrong, so a model that is often unsure accuses few.
"""

from dataclasses import dataclass

import numpy as np

from tellapart.core.dataset import Floats, Labels, MultiHot, Rows
from tellapart.core.sigmoid import fit_scaling, sigmoid
from tellapart.core.splitting import folds

LEAST_IN_CLASS = 4  # a class with fewer images is hardly learnt without one of them, so all would look wrong
LEAST_CHANCE = 0.15  # of being wrong, for a label to be worth a look
USUAL_WRONG = 0.05  # the share expected beforehand; few images or a weak model cannot settle it
FOLDS = 10
SHRINKAGE = 2.0  # in mean variances; less trusts the classes' shape more, which takes more images
MOST_VALUES = 2**19  # logits that the fit looks at; more would not change it
LEAST_SAMPLE = 1000  # images that it looks at, however many classes there are
LOWEST_LOGIT = -30  # below the largest; tinier weights only slow the processor
_SHARPNESSES = 2 ** np.arange(-6, 5.1, 0.25)  # for logits of spread 1
_WRONG_SHARES = np.geomspace(0.002, 0.4, 24)


@dataclass(frozen=True)
class Doubt:
    row: int
    suggested: int  # the likeliest other class
    chance: float  # that the label is wrong


def can_judge(labels: Labels) -> bool:
    """Whether at least two classes are large enough for their labels to be checked."""
    return bool(np.count_nonzero(np.bincount(labels) >= LEAST_IN_CLASS) > 1)


def steadied(logits: Floats, features: Floats, labels: Labels, groups: Rows, learnt: Rows) -> Floats:
    """A head's held-out `logits`, averaged with those of a linear discriminant on the same `features`.

    The two err differently, and the second learns only from the `learnt` rows that the first believes.
    """
    doubted = [doubt.row for doubt in doubts(logits[learnt], labels[learnt]) if doubt.chance > 0.5]
    trusted = np.delete(learnt, doubted)
    points = features - features[trusted].mean(axis=0)
    points /= points[trusted].std(axis=0) + 1e-6
    points /= np.linalg.norm(points, axis=1, keepdims=True) + 1e-6

    discriminant_logits = np.empty_like(logits)
    not_learnt = np.delete(np.arange(len(labels)), learnt)
    for held in (*folds(learnt, labels, groups, FOLDS, 0), not_learnt):
        if len(held):
            kept = np.setdiff1d(trusted, held)
            weight, bias = _discriminant(points[kept], labels[kept], logits.shape[1])
            discriminant_logits[held] = points[held] @ weight + bias
    same_scale = logits.std(axis=1).mean() / (discriminant_logits.std(axis=1).mean() + 1e-6)
    return ((logits + discriminant_logits * same_scale) / 2).astype(np.float32, copy=False)


def _discriminant(points: Floats, labels: Labels, classes: int) -> tuple[Floats, Floats]:
    """D x K weights and K biases, for Gaussians of one shape. A class with no points is put at the origin."""
    # scikit-learn's LinearDiscriminantAnalysis is as accurate, but takes 7 times as long, since it forms each
    # class's covariance. Over the folds of 11,000 images in 100 classes, that would add about 8 s.
    counts = np.bincount(labels, minlength=classes).astype(np.float32)
    centres = (labels == np.arange(classes)[:, None]) @ points / counts.clip(1)[:, None]
    scatter = points.T @ points - (centres.T * counts) @ centres
    scatter[np.diag_indices_from(scatter)] += SHRINKAGE * scatter.diagonal().mean() + 1e-3
    weight = np.linalg.solve(scatter, centres.T) * len(points)
    return weight, -np.einsum("kd,dk->k", centres, weight) / 2


def doubts(logits: Floats, labels: Labels, taught: Labels | None = None) -> list[Doubt]:
    """The labels worth a look, worst first.

    N x K `logits` are out of fold, and favour no class for its size. `taught` are the labels that the models
    learnt from, if that is not all of them.
    """
    taught = labels if taught is None else taught
    if not can_judge(taught):
        return []
    counts = np.bincount(taught, minlength=logits.shape[1])
    rows = np.flatnonzero(counts[labels] >= LEAST_IN_CLASS)
    prior = np.log(counts + 1e-9, dtype=np.float32)
    sample_size = max(LEAST_SAMPLE, MOST_VALUES // len(counts))
    sample = np.random.default_rng(0).permutation(rows)[:sample_size]
    sharpness, wrong_share = _fit(logits[sample], labels[sample], prior)
    own, rivals, suggested = _log_odds(logits[rows], labels[rows], sharpness, prior)
    prior_odds = wrong_share / (1 - wrong_share) / (len(counts) - 1)  # of one particular wrong label
    against = rivals - own + np.log(prior_odds)
    chances = sigmoid(against)
    worst = np.argsort(-against, kind="stable")
    worst = worst[chances[worst] >= LEAST_CHANCE]
    return [Doubt(int(rows[place]), int(suggested[place]), float(chances[place])) for place in worst]


def doubted_marks(logits: Floats, multi_hot: MultiHot) -> list[Doubt]:
    """As `doubts`, where each of several labels is a question with two answers. `suggested` is that label."""
    shares = (multi_hot.sum(axis=0) + 1) / (len(multi_hot) + 2)
    even_odds = fit_scaling(logits, multi_hot).log_odds(logits) - np.log(
        shares / (1 - shares), dtype=np.float32
    )
    found = [
        Doubt(doubt.row, label, doubt.chance)
        for label, odds in enumerate(even_odds.T)
        for doubt in doubts(
            np.stack([np.zeros_like(odds), odds], axis=1), multi_hot[:, label].astype(np.intp)
        )
    ]
    return sorted(found, key=lambda doubt: -doubt.chance)


def _fit(logits: Floats, labels: Labels, prior: Floats) -> tuple[float, float]:
    """The sharpness, and the share of wrong labels, that make the labels likeliest."""
    wrong = _WRONG_SHARES[:, None]
    likelihoods = []
    sharpnesses = _SHARPNESSES / (logits.std(axis=1).mean() + 1e-6)
    for sharpness in sharpnesses:
        own, rivals, _ = _log_odds(logits, labels, float(sharpness), prior)
        right = sigmoid(own - rivals)
        likelihoods.append(np.log((1 - wrong) * right + wrong * (1 - right) / (len(prior) - 1)).sum(axis=1))
    belief = 2 * (np.log(_WRONG_SHARES) - _WRONG_SHARES / USUAL_WRONG)  # a gamma density with that peak
    best, share = np.unravel_index(np.argmax(likelihoods + belief), np.shape(likelihoods))
    return float(sharpnesses[best]), float(_WRONG_SHARES[share])


def _log_odds(
    logits: Floats, labels: Labels, sharpness: float, prior: Floats
) -> tuple[Floats, Floats, Labels]:
    """The log weight of each label, that of all other classes together, and the heaviest of those."""
    weights = logits * sharpness + prior
    given = np.arange(len(labels)), labels
    own = weights[given]
    weights[given] = -np.inf
    top = weights.max(axis=1)
    rivals = top + np.log(np.exp(np.maximum(weights - top[:, None], LOWEST_LOGIT)).sum(axis=1))
    return own, rivals, weights.argmax(axis=1)
