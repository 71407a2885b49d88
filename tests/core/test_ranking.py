"""Scores of a ranking, and each label's calibration, against scikit-learn and planted truths."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from tellapart.core.ranking import Curve, label_weights, precision_by_image
from tellapart.core.sigmoid import fit_scaling, sigmoid


def scored(images=300):
    random = np.random.default_rng(0)
    multi_hot = random.random((images, 3)) < [0.05, 0.3, 0.6]
    return (multi_hot + random.normal(size=multi_hot.shape)).round(1).astype(np.float32), multi_hot


def test_average_precision_and_auc_are_the_usual_ones_even_with_ties():
    scores, multi_hot = scored()
    for own, present in zip(scores.T, multi_hot.T, strict=True):
        curve = Curve.of(own, present)
        assert curve.average_precision == pytest.approx(average_precision_score(present, own))
        assert curve.auc == pytest.approx(roc_auc_score(present, own))
    total = label_weights(multi_hot).sum(axis=1) @ precision_by_image(scores, multi_hot)
    assert total == pytest.approx(average_precision_score(multi_hot, scores))


def test_a_label_that_no_image_has_gets_no_score():
    curve = Curve.of(np.arange(4.0), np.zeros(4, bool))
    assert (curve.average_precision, curve.auc) == (None, None)


def test_scaling_finds_each_labels_slope_and_offset():
    random = np.random.default_rng(0)
    log_odds = random.normal([-5, 0, 1], [2, 4, 1], (20_000, 3))
    multi_hot = random.random(log_odds.shape) < sigmoid(log_odds)
    logits = (log_odds * [0.1, 1, 20] + [3, 0, -40]).astype(np.float32)
    found = sigmoid(fit_scaling(logits, multi_hot).log_odds(logits))
    assert np.abs(found - sigmoid(log_odds)).mean(axis=0).max() < 0.01


def test_a_label_that_no_held_out_image_has_can_still_be_found():
    scaling = fit_scaling(np.float32([[-6], [-5], [-7]]), np.zeros((3, 1), bool))
    assert scaling.log_odds(np.float32([[2]])) == 2


def test_a_few_images_that_are_told_apart_do_not_make_it_certain():
    multi_hot = np.array([[True, False], [False, True]] * 4)
    logits = np.where(multi_hot, 30, -30).astype(np.float32)
    found = sigmoid(fit_scaling(logits, multi_hot).log_odds(logits))
    assert np.array_equal(found > 0.5, multi_hot)
    assert found.min() > 0.02 and found.max() < 0.98
