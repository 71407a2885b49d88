import numpy as np
import pytest

from tellapart.quality.suspects import doubts, steadied


def answers(truth, classes, lead, seed=0):
    return (
        np.random.default_rng(seed).normal(size=(len(truth), classes)) + lead * np.eye(classes)[truth]
    ).astype(np.float32)


def changed(truth, classes, count):
    labels = truth.copy()
    labels[:count] = (truth[:count] + np.random.default_rng(1).integers(1, classes, count)) % classes
    return labels


@pytest.mark.parametrize("classes", [2, 30])
@pytest.mark.parametrize("scale", [0.1, 4])
def test_changed_labels_come_first_with_the_true_class(classes, scale):
    truth = np.arange(1200) % classes
    found = doubts(scale * answers(truth, classes, 5), changed(truth, classes, 60))
    assert sum(one.row < 60 and one.suggested == truth[one.row] for one in found[:60]) >= 57
    assert [one.chance for one in found] == sorted((one.chance for one in found), reverse=True)
    assert len(found) < 80


@pytest.mark.parametrize("lead", [0, 1, 5])
def test_right_labels_are_seldom_accused_however_weak_the_model(lead):
    truth = np.arange(2000) % 5
    assert len(doubts(answers(truth, 5, lead), truth)) < 0.02 * len(truth)


def test_one_wrong_label_in_a_small_set_is_not_put_down_to_a_timid_model():
    truth = np.arange(60) % 3
    assert [one.row for one in doubts(np.eye(3, dtype=np.float32)[truth], changed(truth, 3, 1))] == [0]


def test_a_class_too_small_to_learn_is_not_accused():
    truth = np.arange(200) % 2
    labels = np.where(np.arange(200) < 2, 2, truth)
    assert doubts(answers(truth, 3, 8), labels) == []


def test_the_features_help_a_weak_head_to_find_changed_labels():
    truth = np.arange(400) % 4
    labels, rows, weak = changed(truth, 4, 20), np.arange(400), answers(truth, 4, 1.5, seed=1)
    better = steadied(weak, answers(truth, 16, 7), labels, rows, rows)
    alone, helped = (sum(one.row < 20 for one in doubts(logits, labels)[:20]) for logits in (weak, better))
    assert alone < 15 and helped >= 18


def test_no_label_vouches_for_itself():
    """Random features, more of them than images, would let a fit learn every label by heart."""
    random, rows = np.random.default_rng(0), np.arange(120)
    features, labels = random.normal(size=(60, 300)).astype(np.float32).repeat(2, axis=0), rows // 2 % 3
    logits = steadied(answers(labels, 3, 0), features, labels, rows // 2, rows[:90])
    right = logits.argmax(axis=1) == labels
    assert max(right[:90].mean(), right[90:].mean()) < 0.6
