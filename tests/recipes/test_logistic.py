import numpy as np
from sklearn.linear_model import LogisticRegression

from tellapart.recipes import logistic

PENALTY = 0.1


def test_soft_targets_and_row_weights_give_scikit_learns_optimum(monkeypatch):
    monkeypatch.setattr(logistic, "TOLERANCE", 0)
    random = np.random.default_rng(0)
    inputs = random.standard_normal((40, 6), np.float32)
    targets = random.dirichlet([0.3] * 3, 40).astype(np.float32)
    weights = random.dirichlet([1] * 40)

    found, _ = logistic.fit_logistic(inputs, targets, weights, PENALTY, np.zeros((3, 6), np.float32))

    # A row with soft targets is the same as one copy for each class, weighted by that class's probability.
    copies, labels = np.repeat(inputs, 3, axis=0), np.tile(np.arange(3), 40)
    reference = LogisticRegression(alpha=PENALTY, fit_intercept=False, tol=1e-8)
    reference.fit(copies, labels, sample_weight=(targets * weights[:, None]).ravel())
    np.testing.assert_allclose(found, reference.coef_, atol=2e-3)


def test_labels_give_the_same_loss_and_gradient_as_their_one_hot_probabilities():
    logits = np.random.default_rng(0).standard_normal((3, 12), np.float32)
    labels, weights = np.arange(12) % 3, np.full(12, 1 / 12)

    loss, gradient = logistic.softmax_loss(logits.copy(), labels, weights)
    soft_loss, soft_gradient = logistic.softmax_loss(logits, np.eye(3, dtype=np.float32)[labels], weights)

    np.testing.assert_allclose(soft_loss, loss, rtol=1e-6)
    np.testing.assert_allclose(soft_gradient, gradient, atol=1e-7)
