import numpy as np
import pytest

from tellapart.labelling import likeness, questions
from tellapart.labelling.likeness import find_likeness
from tellapart.labelling.questions import Chooser
from tellapart.labelling.spreading import Spreader

CLASSES = 20


@pytest.fixture(scope="module")
def crowds():
    """Features of classes whose sizes differ tenfold, and their labels."""
    random = np.random.default_rng(0)
    labels = random.permutation(np.repeat(np.arange(CLASSES), np.linspace(15, 150, CLASSES).astype(int)))
    features = random.normal(size=(CLASSES, 64))[labels] + 0.7 * random.normal(size=(len(labels), 64))
    return features.astype(np.float32), labels


def guess(alike, truth, rows):
    labels = np.full(len(truth), -1)
    labels[rows] = truth[rows]
    return Spreader(alike).shares(labels, CLASSES).argmax(axis=0)


def first_questions(alike, count):
    everything = np.ones(len(alike.points), bool)
    return Chooser(alike).choose(count, everything, ~everything, everything.astype(np.float32))


def test_the_first_questions_find_every_class_and_their_answers_spread(crowds):
    features, truth = crowds
    alike = find_likeness(features)
    rows = first_questions(alike, CLASSES + 5)
    assert len(set(truth[rows])) == CLASSES > len(set(truth[: len(rows)]))
    assert np.mean(guess(alike, truth, rows) == truth) > 0.98


def test_a_folder_too_large_to_search_whole_is_sorted_as_well(crowds, monkeypatch):
    for module, name, value in (
        (likeness, "SEARCHED", 400),
        (likeness, "CELL", 50),
        (questions, "SAMPLE", 800),
    ):
        monkeypatch.setattr(module, name, value)
    features, truth = crowds
    alike = find_likeness(features)
    rows = first_questions(alike, len(truth) + 1)
    assert sorted(rows) == list(range(len(truth)))
    assert np.mean(guess(alike, truth, rows[: CLASSES + 5]) == truth) > 0.95


def test_the_ways_in_which_neighbours_differ_count_for_less(crowds):
    features, truth = crowds
    random = np.random.default_rng(1)
    lighting = random.normal(size=(len(truth), 16)) @ random.normal(size=(16, 64))

    def agreement(emphasis):
        links = find_likeness(features + 0.6 * lighting.astype(np.float32), emphasis).graph.tocoo()
        return np.mean(truth[links.row] == truth[links.col])

    assert agreement(1.0) > agreement(None) + 0.1


def test_reusing_earlier_flows_changes_nothing(crowds):
    features, truth = crowds
    alike, random = find_likeness(features), np.random.default_rng(1)
    spreader, labels = Spreader(alike), np.full(len(truth), -1)
    for _ in range(10):
        labels[random.integers(0, 30, 5)] = random.integers(-1, 6, 5)
        np.testing.assert_allclose(spreader.shares(labels, 6), Spreader(alike).shares(labels, 6), atol=1e-4)
