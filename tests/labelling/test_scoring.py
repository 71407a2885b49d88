import numpy as np
import pytest

from tellapart.labelling.likeness import find_likeness
from tellapart.labelling.questions import doubts
from tellapart.labelling.scoring import class_scores, evened, leads
from tellapart.labelling.spreading import Spreader

ANSWERS = 60


@pytest.fixture(scope="module")
def cloud():
    """One cluster, of which the far end is a rarer class: its likeness, labels, answers and positions."""
    features = np.random.default_rng(0).normal(size=(800, 12)).astype(np.float32)
    truth = (features[:, 0] > 0.6).astype(np.intp)
    labels = np.where(np.arange(len(truth)) < ANSWERS, truth, -1)
    return find_likeness(features), truth, labels, features[:, 0] - 0.6


def overlapping(sizes, bias):
    """Scores that confuse neighbouring classes and favour the first by `bias`; and the true labels."""
    truth = np.repeat(np.arange(len(sizes)), sizes)
    scores = np.random.default_rng(0).normal(size=(len(sizes), len(truth))).astype(np.float32)
    scores[truth, np.arange(len(truth))] += 2.5
    scores[0] += bias
    return 2 * scores, truth


def test_scores_find_a_border_inside_a_cluster_better_than_the_flow(cloud):
    alike, truth, labels, _ = cloud
    shares = Spreader(alike).shares(labels, 2)
    scores = class_scores(alike.smoothed, labels, shares, slice(None))
    assert np.mean(scores.argmax(axis=0) == truth) > np.mean(shares.argmax(axis=0) == truth) + 0.02


def test_doubt_lies_along_the_border(cloud):
    alike, _, labels, position = cloud
    doubt = doubts(alike, labels, Spreader(alike).shares(labels, 2), ANSWERS)
    assert doubt[abs(position) < 0.3].mean() > 2 * doubt[abs(position) > 1].mean()


def test_a_class_that_is_ruled_out_or_has_no_answer_is_never_guessed(cloud):
    alike, truth, labels, _ = cloud
    odd, hopeless = np.flatnonzero(truth)[-2:]
    ruled_out = np.array([odd, hopeless, hopeless]), np.array([1, 0, 1])
    shares = Spreader(alike).shares(labels, 3, ruled_out)
    scores = evened(class_scores(alike.smoothed, labels, shares, slice(None)))
    assert set(scores.argmax(axis=0)) == {0, 1}
    assert scores[:, odd].argmax() == 0
    assert leads(scores)[hopeless] == 0


def test_a_class_gives_back_what_it_took_from_others_of_its_size():
    scores, truth = overlapping([400] * 5, bias=0.8)
    before, after = (np.sum(each.argmax(axis=0)[truth != 0] == 0) for each in (scores, evened(scores)))
    assert after < before / 2


def test_unequal_classes_stay_unequal():
    scores, _ = overlapping([1500, 300, 100, 30], bias=0)
    assert np.mean(evened(scores).argmax(axis=0) == scores.argmax(axis=0)) > 0.98
