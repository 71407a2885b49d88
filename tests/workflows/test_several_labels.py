"""Several labels for one image, from training to every way of asking the model."""

import csv
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from sklearn.metrics import average_precision_score, f1_score

import tellapart
from tellapart import formats
from tellapart.core.errors import DataError, UsageError
from tellapart.core.events import Progress, ignore
from tellapart.imaging.preparation import Preparation
from tellapart.recipes import linear
from tellapart.training.data import read_and_split, select
from tellapart.training.fitting import Choice
from tests import toy_recipe
from tests.exports import assert_exports
from tests.shapes import NAMES, marked, shapes

LINEAR = Choice("linear", linear.RECIPE, linear.Settings())  # the quickest that learns several labels


def lists(multi_hot):
    return [list(compress(NAMES, row)) for row in multi_hot]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("several")
    images, multi_hot = marked(1000)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TELLAPART_CACHE", str(folder / "cache"))
        return tellapart.train(
            images,
            lists(multi_hot),
            groups=range(1000),
            output=folder / "m.onnx",
            recall={"dot": 0.9},
            recipe="convnet",
            effort="fast",
        )


def save(path, images, multi_hot):
    np.savez(path, images=images, labels=multi_hot, classes=NAMES)
    return path


def test_it_finds_every_label_of_an_image_or_none(model):
    images, multi_hot = marked(seed=1)
    answers = tellapart.load(model.path).predict(images)
    right = np.array([sorted(one.labels) == own for one, own in zip(answers, lists(multi_hot), strict=True)])
    accepted = np.array([one.verdict == "accept" for one in answers])
    assert right.mean() > 0.9
    assert accepted.mean() > 0.7 and right[accepted].mean() > 0.95
    assert accepted[~multi_hot.any(axis=1)].mean() > 0.7  # an image without labels is no stranger
    stripes = np.tile(np.uint8([0, 255]), (16, 8))
    assert model.predict(stripes)[0].verdict == "unfamiliar"


def test_a_convnet_keeps_the_network_that_its_thresholds_were_set_on():
    events = []
    settings = {"steps": 40, "width": 0.5}
    tellapart.train(
        *marked(60), groups=range(60), recipe="convnet", settings=settings, listener=events.append
    )
    assert {event.stage for event in events if isinstance(event, Progress)} >= {"training"}
    assert not any("held-out" in event.stage for event in events if isinstance(event, Progress))


def test_onnxruntime_alone_gives_the_same_labels(model):
    images = marked(40, seed=1)[0]
    session = onnxruntime.InferenceSession(model.path)
    probabilities, chosen = session.run(["probabilities", "chosen"], {"image": images})
    assert np.array_equal(chosen, probabilities >= list(model.thresholds.values()))
    assert lists(chosen) == [sorted(one.labels) for one in model.predict(images)]


def test_evaluate_gives_the_usual_scores(model, run_cli):
    images, multi_hot = marked(seed=1)
    multi_hot[::7] = ~multi_hot[::7]
    result = run_cli("evaluate", model.path, save("test.npz", images, multi_hot), "--json").json
    probabilities = np.array([one.probabilities for one in model.predict(images)])
    given = probabilities >= np.float32(list(model.thresholds.values()))
    assert result["mean_average_precision"] == pytest.approx(
        average_precision_score(multi_hot, probabilities)
    )
    assert result["f1"] == pytest.approx(f1_score(multi_hot, given, average="macro"))
    assert result["accuracy"] == pytest.approx((given == multi_hot).all(axis=1).mean())
    assert "average precision" in run_cli("evaluate", model.path, "test.npz").out


def test_test_images_without_labels_count_though_none_has_several(model):
    images, multi_hot = marked(seed=1)
    few = multi_hot.sum(axis=1) < 2
    assert model.evaluate(images[few], lists(multi_hot[few])).score.images == few.sum()


def test_predict_prints_the_labels_and_the_runners_up(model, run_cli):
    images, multi_hot = marked(seed=1)
    rows = [multi_hot.tolist().index(marks) for marks in ([True, False, True], [False] * 3)]
    data = save("two.npz", images[rows], multi_hot[rows])
    two, none = (
        line.split("\t") for line in run_cli("predict", model.path, data, "--top", 3).out.splitlines()
    )
    assert (sorted(two[1].split(", ")), two[4].split()[0], none[1], len(none)) == (
        ["bar", "post"],
        "dot",
        "(none)",
        7,
    )
    two, none = run_cli("predict", model.path, data, "--json", "-o", "out.csv").json["predictions"]
    assert (sorted(two["labels"]), none["labels"], list(none["probabilities"])) == (
        ["bar", "post"],
        [],
        NAMES,
    )
    with Path("out.csv").open(encoding="utf-8-sig") as file:
        assert [row["labels"] for row in csv.DictReader(file)] == [";".join(two["labels"]), ""]


def test_the_report_draws_each_labels_trade_off(model, tmp_path):
    images, multi_hot = marked(seed=1)
    multi_hot[:40, 1] = True
    model.evaluate(images, lists(multi_hot), report=tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert page.count('class="chosen"') == 3 and "Confusion matrix" not in page
    assert "“dot” causes most errors" in page and "short of the 90.0% asked for" in page


def test_an_export_gives_the_thresholds(model, tmp_path):
    exported = tellapart.export(model, tmp_path / "plain.onnx")
    assert exported.class_thresholds == model.thresholds
    assert f"  dot {model.thresholds['dot']:.9g}" in exported.instructions
    assert_exports(model, tmp_path)


def test_auto_compares_recipes_by_mean_average_precision(monkeypatch):
    blind = replace(linear.RECIPE, preparation=lambda survey, *_: survey.within(1))
    recipes = {"blind": blind, "one label": toy_recipe.RECIPE, "linear": linear.RECIPE}
    monkeypatch.setattr("tellapart.training.candidates.automatic_recipes", lambda: recipes)
    summary = tellapart.train(*marked(), groups=range(240)).summary
    assert summary.recipe == "linear"
    assert "mean average precision is 100.0% for linear" in summary.reason


def test_inspect_counts_each_label_and_finds_a_missing_one(tmp_path, monkeypatch):
    monkeypatch.setattr("tellapart.training.candidates.automatic_recipes", lambda: {"linear": linear.RECIPE})
    images, multi_hot = marked()
    row = multi_hot.tolist().index([True, True, False])
    multi_hot[row, 1] = False
    found = tellapart.inspect(images, lists(multi_hot), sheet=tmp_path / "sheet.png")
    assert list(found.classes.values()) == multi_hot.sum(axis=0).tolist()
    assert (found.labels_per_image, found.unlabelled) == (np.bincount(multi_hot.sum(axis=1)).tolist(), 0)
    worst = found.suspects[0]
    assert (worst.source, worst.label, worst.suggested) == (f"images[{row}]", "bar", "bar, dot")


def test_the_classifier_takes_and_gives_a_column_for_each_label():
    images, multi_hot = marked()
    y = np.insert(multi_hot, 1, False, axis=1).astype(int)  # a label that no image has
    classifier = tellapart.Classifier(LINEAR).fit(images, y)
    assert classifier.score(images, y) > 0.9
    assert classifier.predict_proba(images).sum(axis=1).max() > 2


@pytest.mark.parametrize("seed", range(4))
def test_a_split_keeps_groups_whole_and_a_rare_label_on_both_sides(seed):
    images, multi_hot = marked(seed=seed)
    groups = np.arange(len(images)) // 2
    multi_hot[:, 2] = np.isin(groups, [5, 50, 100])
    dataset = formats.with_groups(formats.from_memory(images, multi_hot), groups)
    split = read_and_split(select(dataset), Preparation(16, 16, 1), seed, ignore).split
    assert set(groups[split.train]).isdisjoint(groups[split.validation])
    assert multi_hot[split.train, 2].any() and multi_hot[split.validation, 2].any()


def test_what_does_not_apply_is_refused(model, shapes_model):
    data = marked(40)
    with pytest.raises(UsageError, match="mlp recipe gives each image one label"):
        tellapart.train(*data, recipe="mlp")
    with pytest.raises(DataError, match="Use train"):
        tellapart.tune(*data, recipe="convnet")
    with pytest.raises(DataError, match="this model gives each one"):
        tellapart.load(shapes_model).evaluate(data[0], lists(data[1]))
    with pytest.raises(UsageError, match="cannot read characters"):
        tellapart.read(shapes(1)[0][0], model)
