"""`--recall`: its promise on fresh images, and its way from training to every answer."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

import tellapart
from tellapart.core.errors import UsageError
from tellapart.core.sigmoid import fit_scaling, sigmoid
from tellapart.quality.operating_point import choose_decision
from tellapart.recipes.table import RECIPES, Row
from tellapart.training.fitting import Choice
from tests import toy_recipe
from tests.shapes import shapes


def point_from(scores, groups, share):
    """For held-out images that all have the second class, with these scores."""
    own = norm.cdf(scores).astype(np.float32)
    probabilities, truth = np.stack([1 - own, own], axis=1), np.ones(len(own), np.intp)
    _, (point,), notes = choose_decision(probabilities, truth, groups, ("well", "ill"), {"ill": share})
    return point, notes


@pytest.mark.parametrize(("size", "correlation"), [(1, 0), (6, 0.5), (6, 1)])
def test_the_promise_holds_on_fresh_images_and_is_not_far_exceeded(size, correlation):
    random, groups, found = np.random.default_rng(0), np.arange(150).repeat(size), []
    for _ in range(300):
        shared, own = random.normal(size=150)[groups], random.normal(size=len(groups))
        point, _ = point_from(correlation**0.5 * shared + (1 - correlation) ** 0.5 * own, groups, 0.9)
        found.append(1 - point.threshold)  # since the probabilities of fresh images are uniform
    assert np.mean(np.array(found) >= 0.9) >= 0.94
    assert np.median(found) < 0.96


def test_classes_that_are_far_apart_lose_no_recall():
    own = np.float32(np.concatenate([np.linspace(0, 0.01, 100), np.linspace(0.9, 1, 100)]))
    held = np.stack([1 - own, own], axis=1), np.arange(200) // 100, np.arange(200)
    _, (point,), _ = choose_decision(*held, ("well", "ill"), {"ill": 0.8})
    assert (point.recall, point.false_alarms) == (1, 0)


def test_many_images_of_few_objects_promise_little():
    scores = np.random.default_rng(0).normal(size=600)
    assert point_from(scores, np.arange(600), 0.99)[0].promised
    point, (note,) = point_from(scores, np.arange(600) // 20, 0.99)
    assert (point.promised, point.groups, point.recall) == (False, 30, 1)
    assert "too small to promise 99%" in note and "299" in note


@pytest.mark.parametrize("names", [["bar", "dot"], ["bar", "dot", "post"]])
def test_the_point_travels_in_the_model(run_cli, monkeypatch, names):
    images, labels = shapes(300, names=names)
    swapped = np.random.default_rng(0).random(len(labels)) < 0.2
    labels[swapped] = np.roll(labels, 300)[swapped]
    np.savez("data.npz", images=images, labels=labels, group=np.arange(len(labels)))
    monkeypatch.setitem(RECIPES, "toy", Row("tests.toy_recipe"))
    ran = run_cli("train", "data.npz", "--recipe", "toy", "--no-ink", "--recall", "dot=90%")
    assert "Recall of dot: at least 90% is found" in ran.out and "Without --recall" in ran.out

    fresh, truth = shapes(300, seed=1, names=names)
    truth[swapped] = np.roll(truth, 300)[swapped]
    model = tellapart.load("data.onnx")
    answers = model.predict(fresh)
    given, probabilities = (
        np.array([one.label for one in answers]),
        np.array([one.probabilities for one in answers]),
    )
    assert (
        np.mean(given[truth == "dot"] == "dot")
        >= 0.9
        > np.mean(probabilities[truth == "dot"].argmax(axis=1) == 1)
    )
    assert all(one.top(2)[0] == (one.label, one.confidence) for one in answers)
    (chosen,) = onnxruntime.InferenceSession("data.onnx").run(["chosen"], {"image": fresh})
    assert np.array_equal(chosen, given[:, None] == np.array(names))
    dot = model.evaluate(fresh, truth, report="a.html").score.by_class[1]
    assert Path("a.html").read_text().count('class="chosen"') == 1
    assert dot.recall == np.mean(given[truth == "dot"] == "dot")
    assert dot.auc == pytest.approx(roc_auc_score(truth == "dot", probabilities[:, 1]), abs=1e-4)
    assert model.card.to_json()["format"] == 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"recall": {"dot": 1}}, "below 1"),
        ({"recall": {"dot": "most"}}, "such as 0.99"),
        ({"recall": {"spot": 0.9}}, "Choose from: bar, dot, post"),
        ({"recall": {"dot": 0.9, "bar": 0.9}}, "one class"),
        ({"recall": {"dot": 0.9}, "validation": 0}, "held-out"),
    ],
)
def test_what_cannot_be_promised_is_refused_before_training(arguments, cause):
    with pytest.raises(UsageError, match=cause):
        tellapart.train(*shapes(2), recipe="convnet", **arguments)


def test_enough_is_held_out_for_the_promise_and_never_learnt():
    splits = []

    def fit(examples, settings, run):
        splits.append(examples.split)
        return toy_recipe.fit(examples, settings, run)

    recipe = Choice("toy", replace(toy_recipe.RECIPE, fit=fit), toy_recipe.Settings())
    model = tellapart.train(*shapes(220), groups=range(660), recipe=recipe, recall={"dot": 0.95})
    assert model.summary.operating_points[0].promised  # a fifth of 220 would be too few
    assert splits[0].reserved


def test_top_adds_the_runners_up(run_cli, shapes_model):
    np.savez("data.npz", images=shapes(1)[0])
    first = run_cli("predict", shapes_model, "data.npz", "--top", 2, "--json", "-o", "a.csv").json[
        "predictions"
    ][0]
    best, second = first["top"]
    assert (best["label"], best["probability"]) == (first["label"], first["confidence"])
    with Path("a.csv").open(encoding="utf-8-sig") as file:
        assert next(file).endswith("unfamiliarity,label_2,probability_2\n")
        assert next(file).endswith(f",{second['label']},{second['probability']}\n")
    cells = run_cli("predict", shapes_model, "data.npz", "--top", 9).out.splitlines()[0].split("\t")
    assert len(cells) == 6 and cells[4].startswith(second["label"])


@pytest.mark.parametrize("rows_with_it", [[0], range(30), [40, 70]])
def test_a_label_that_was_not_learnt_is_not_given_to_every_image(rows_with_it):
    multi_hot = np.isin(np.arange(100), rows_with_it)[:, None]
    logits = np.linspace(-9, -3, 100, dtype=np.float32)[:, None]
    probabilities = sigmoid(fit_scaling(logits, multi_hot).log_odds(logits))
    decision, _, _ = choose_decision(probabilities, multi_hot, np.arange(100), ("rare",), {})
    assert not decision.answers(probabilities).any()
