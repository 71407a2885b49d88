from dataclasses import replace

import numpy as np
import pytest

from tellapart.recipes import table
from tellapart.recipes.contract import Run
from tellapart.recipes.transfer import recipe as transfer
from tellapart.training.few_labels.choosing import train_on_answers
from tellapart.training.fitting import respond
from tests.unsorted import Unsorted


@pytest.fixture
def train(tmp_path, monkeypatch):
    """Trains `transfer` on 20 answers."""
    monkeypatch.setitem(table.RECIPES, "convnet", table.Row("absent", needs=("absent",)))

    def run():
        unsorted = Unsorted(tmp_path)
        labeller = unsorted.open()
        labeller.answer(unsorted.truth(labeller.ask(20)))
        session = labeller.session
        return train_on_answers(labeller._prepared[0], session.likeness, session.answers(), Run())[0]

    return run


def test_redrawn_pixels_are_what_is_answered(train):
    trained = train()
    examples, rows = trained.examples, trained.examples.train
    others = np.roll(rows, 1)
    own = respond(trained.fitted, examples, rows)
    swapped = respond(trained.fitted, examples, rows, examples.pixels[others])
    np.testing.assert_array_equal(swapped.features, own.features[others])
    assert np.mean(swapped.logits.argmax(axis=1) == examples.labels[others]) > 0.8


def test_each_answer_is_held_out_of_one_fit_and_outweighs_a_guess(train, monkeypatch):
    given = []

    def fit(examples, settings, run):
        given.append(examples)
        return transfer.fit(examples, settings, run)

    monkeypatch.setattr(transfer, "RECIPE", replace(transfer.RECIPE, fit=fit))
    answers = train().examples.train
    *folds, final = given
    held = np.concatenate([np.setdiff1d(answers, fold.split.rows) for fold in folds])
    np.testing.assert_array_equal(np.sort(held), answers)
    guesses = np.setdiff1d(final.train, answers)
    assert len(guesses) == len(final.train) - len(answers) > len(answers)
    assert final.weights[answers].min() > final.weights[guesses].max()
