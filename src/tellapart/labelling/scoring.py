"""Scoring each class for an image, by the flow along the graph and by a regression on the answers.

The flow follows clusters of any shape, but blurs the border between two classes that share a cluster.
A ridge regression finds such borders, since it weighs each answer against those of the other classes.
"""

import numpy as np
from scipy import sparse

from tellapart.core.dataset import UNLABELLED, Floats, Labels, Rows
from tellapart.labelling.likeness import SAMPLE

PENALTY = 0.2  # for points of length 1; less would follow each odd answer
REGRESSION_WEIGHT = 10  # turns its outputs, which run from about 0 to 1, into logits
FLOW_WEIGHT = 0.4  # of the logarithm of a class's share
FAINT_SHARE = 0.01  # shares below this all count much the same
IMPOSSIBLE = -30  # the score of a class that has no answers, or that was ruled out
SIZE_ERROR = 0.2  # the usual error in the logarithm of a class's guessed size
MOST_FACTOR = 5  # on a class's odds; evening out the sizes can then change only close calls
EVENING_ROUNDS = 6
TINY = 1e-9  # against dividing by zero


def class_scores(points: Floats, labels: Labels, shares: Floats, rows: Rows | slice) -> Floats:
    """Classes x `rows` logits. The N `points` and `labels`, and classes x N `shares`, are the folder's."""
    slopes, intercepts = _regression(points, labels, len(shares))
    shares = shares[:, rows]
    scores = np.log(shares + FAINT_SHARE)
    scores *= FLOW_WEIGHT
    scores += (REGRESSION_WEIGHT * slopes) @ points[rows].T
    scores += REGRESSION_WEIGHT * intercepts[:, None]
    scores[shares == 0] = IMPOSSIBLE
    return scores


def leads(scores: Floats) -> Floats:
    """For each column of classes x N `scores`, how far the best class is ahead of the next."""
    first, second = np.full((2, scores.shape[1]), IMPOSSIBLE, np.float32)
    for score in scores:  # several times quicker than a partition down the columns
        np.maximum(second, np.minimum(first, score), out=second)
        np.maximum(first, score, out=first)
    return first - second


def evened(scores: Floats) -> Floats:
    """Classes x N `scores`, shifted so that no class swallows its neighbour for having better answers.

    The guessed sizes of the classes are drawn together by as much as the errors of guessing would have
    driven them apart. So classes of nearly one size are made equal, and very unequal ones stay as they are.
    """
    possible = (scores > IMPOSSIBLE).any(axis=1)
    if not possible.any():
        return scores
    odds = np.exp(scores[possible] - scores.max(axis=0))
    factors = np.ones(len(odds), np.float32)

    def sizes() -> Floats:
        return np.asarray(factors * (odds @ (1 / (factors @ odds))))

    log_sizes = np.log1p(sizes())
    shrinkage = min(1, SIZE_ERROR**2 / (log_sizes.var() + TINY))
    wanted = np.exp((1 - shrinkage) * log_sizes)
    wanted *= scores.shape[1] / wanted.sum()
    for _ in range(EVENING_ROUNDS):
        factors = (factors * wanted / (sizes() + TINY)).clip(1 / MOST_FACTOR, MOST_FACTOR)

    shifts = np.zeros((len(scores), 1), np.float32)
    shifts[possible, 0] = np.log(factors)
    return np.where(scores > IMPOSSIBLE, scores + shifts, scores)


def _regression(points: Floats, labels: Labels, classes: int) -> tuple[Floats, Floats]:
    """Classes x D slopes and an intercept for each class, fitted to give an answer's class 1 and others 0."""
    known = np.flatnonzero(labels != UNLABELLED)[:SAMPLE]
    ones = np.ones(len(known), np.float32)
    inputs = np.column_stack([points[known], ones])
    targets = sparse.csr_array((ones, (labels[known], np.arange(len(known)))), shape=(classes, len(known)))
    products = inputs.T @ inputs + PENALTY * np.eye(inputs.shape[1])
    coefficients = np.linalg.solve(products, (targets @ inputs).T).T.astype(np.float32)
    return coefficients[:, :-1], coefficients[:, -1]
