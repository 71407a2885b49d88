import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from tellapart.core.intervals import class_weights
from tellapart.core.splitting import Split
from tellapart.recipes import logistic
from tellapart.recipes.contract import Examples
from tellapart.recipes.head import fit_head


def clusters(counts, spread=1.0, seed=0, width=40):
    centres = np.random.default_rng(99).normal(size=(len(counts), width))
    labels = np.repeat(np.arange(len(counts)), counts)
    noise = np.random.default_rng(seed).normal(scale=spread, size=(len(labels), width))
    return (50 + centres[labels] + noise).astype(np.float32), labels


def fit(features, labels, groups=None, **options):
    groups = np.arange(len(labels)) if groups is None else groups
    rows = np.arange(len(labels))
    return fit_head(
        features, Examples(None, labels, labels.max() + 1, Split(rows, rows[:0], groups)), **options
    )


def out_of_fold(features, labels, groups=None):
    return fit(features, labels, groups).held_out_logits(np.arange(len(labels)), features)


def answers(head, features):
    return head.final.logits(features).argmax(axis=1)


def test_the_solver_finds_scikit_learns_optimum(monkeypatch):
    monkeypatch.setattr(logistic, "TOLERANCE", 0)
    features, labels = clusters([60, 20, 5], spread=3, width=6)
    features -= 50
    weight, _ = logistic.fit_logistic(
        features, labels, class_weights(labels), 0.1, np.zeros((3, 6), np.float32)
    )
    reference = LogisticRegression(
        alpha=0.1 * len(labels), class_weight="balanced", fit_intercept=False, tol=1e-8
    )
    np.testing.assert_allclose(weight, reference.fit(features, labels).coef_, atol=2e-3)


@pytest.mark.parametrize("count", [1, 2, 5, 50])
def test_a_few_images_a_class_are_enough(count):
    head = fit(*clusters([count] * 6, spread=0.7))
    fresh, truth = clusters([30] * 6, spread=0.7, seed=1)
    assert (answers(head, fresh) == truth).mean() > 0.95
    assert np.isfinite(out_of_fold(*clusters([count] * 6, spread=0.7))).all()


def test_a_rare_class_is_not_drowned():
    head = fit(*clusters([500, 500, 10], spread=2.5))
    fresh, truth = clusters([200] * 3, spread=2.5, seed=1)
    assert (answers(head, fresh) == truth)[truth == 2].mean() > 0.7


def test_noise_scores_as_chance_out_of_fold():
    random, labels = np.random.default_rng(0), np.arange(20) % 2
    logits = [out_of_fold(random.normal(size=(20, 300)).astype(np.float32), labels) for _ in range(20)]
    assert 0.35 < np.mean(np.argmax(logits, axis=2) == labels) < 0.62


def test_copies_stay_in_one_fold():
    groups = np.repeat(np.arange(60), 4)
    features = np.random.default_rng(0).normal(size=(60, 100)).astype(np.float32)[groups]
    labels = groups % 2
    assert (out_of_fold(features, labels).argmax(axis=1) == labels).mean() > 0.9
    assert (out_of_fold(features, labels, groups).argmax(axis=1) == labels).mean() < 0.7


def test_the_penalty_weakens_when_the_classes_differ_subtly():
    features, labels = clusters([200] * 2, spread=1)
    shared = np.random.default_rng(1).normal(scale=30, size=(400, 3)) @ np.random.default_rng(2).normal(
        size=(3, 40)
    )
    hard = (features + shared).astype(np.float32)
    assert fit(hard, labels).penalty < fit(*clusters([200] * 2, spread=8)).penalty
    assert (out_of_fold(hard, labels).argmax(axis=1) == labels).mean() > 0.97


@pytest.mark.parametrize("groups", [np.arange(6), np.zeros(6, np.intp)])
def test_identical_images_give_finite_answers(groups):
    data = np.ones((6, 8), np.float32), np.arange(6) % 2, groups
    assert np.isfinite(fit(*data).final.logits(data[0])).all()
    assert np.isfinite(out_of_fold(*data)).all()


def test_a_reserved_part_is_not_learnt_from():
    features, labels = clusters([40] * 3, spread=3)
    rows = np.arange(len(labels))
    split = Split(rows[rows % 4 > 0], rows[::4], rows, reserved=True)
    changed = features.copy()
    changed[split.validation] += 9
    one, other = (
        fit_head(each, Examples(None, labels, 3, split), penalty=1e-3).final for each in (features, changed)
    )
    np.testing.assert_array_equal(one.weight, other.weight)


def test_a_fit_in_parts_is_the_same_on_any_number_of_threads(monkeypatch):
    random = np.random.default_rng(0)
    inputs = random.standard_normal((1000, 20), np.float32)
    labels, start = inputs[:, :3].argmax(axis=1), np.zeros((3, 20), np.float32)
    whole, _ = logistic.fit_logistic(inputs, labels, class_weights(labels), 0.01, start)
    monkeypatch.setattr(logistic, "PART_COST", 1)
    fits = []
    for threads in (1, 3):
        monkeypatch.setattr(logistic, "cores", lambda threads=threads: threads)
        fits.append(logistic.fit_logistic(inputs, labels, class_weights(labels), 0.01, start)[0])
    assert np.array_equal(*fits)
    np.testing.assert_allclose(fits[0], whole, atol=1e-3)
