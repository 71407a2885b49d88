"""What `train` reports is what new images get."""

from pathlib import Path

import numpy as np
import pytest

import tellapart
from tests.objects import objects
from tests.shapes import shapes, write_folders
from tests.tiny_backbone import write_backbone


@pytest.fixture(params=["convnet", "transfer"])
def train(request, tmp_path):
    settings = {"steps": 120}
    if request.param == "transfer":
        settings = {"backbone": write_backbone(tmp_path / "backbone"), "size": 28}
    return lambda *data, **options: tellapart.train(
        *data, recipe=request.param, effort="fast", settings=settings, **options
    )


def four_exposures(count, seed=0):
    """Each object has one of two labels, which nothing in it tells."""
    pictures, numbers = objects(count, 32, seed), np.repeat(np.arange(count), 4)
    light = np.tile([0.55, 0.7, 0.85, 1], count)[:, None, None, None]
    return (pictures[numbers] * light).astype(np.uint8), np.array(["a", "b"])[numbers % 2], numbers


def test_hidden_repeats_do_not_flatter_the_score(train):
    images, labels, _ = four_exposures(100)
    summary = train(images, labels).summary
    assert summary.validation.accuracy < 0.75
    assert any(note.startswith("Found 100 groups") for note in summary.notes)
    assert "always answering the commonest class" in summary.problems[0].text


def test_given_groups_take_the_place_of_found_ones(train):
    images, labels, numbers = four_exposures(60)
    assert train(images, labels, groups=[f"patient {n}" for n in numbers]).summary.validation.accuracy < 0.75
    leaky = train(images, labels, groups=range(len(labels)), test=four_exposures(60, seed=1)[:2]).summary
    assert leaky.validation.accuracy > 0.8
    assert "well below validation" in leaky.problems[-1].text


def test_val_gives_the_score_and_is_not_learnt(train, tmp_path):
    write_folders(tmp_path / "data" / "train", *shapes(30))
    images, labels = shapes(8, seed=1)
    write_folders(tmp_path / "data" / "val", images, np.roll(labels, 8))  # every label is wrong
    model = train(tmp_path / "data")
    assert model.summary.validation.images == 24
    assert model.summary.validation.accuracy == model.evaluate(tmp_path / "data").accuracy < 0.2


def test_a_class_of_three_images_stops_all_accepting(train):
    images, labels = (column[:403] for column in shapes(200))
    model = train(images, labels)
    assert model.card.thresholds.accept is None
    assert any("post (3 images)" in note for note in model.summary.notes)


def test_the_command_names_a_class_that_is_never_found(run_cli):
    images, labels = shapes(60)
    labels[:4] = "odd"
    write_folders(Path("data") / "train", images, labels)
    test_images, test_labels = shapes(10, seed=1)
    test_labels[-3:] = "odd"
    write_folders(Path("data") / "test", test_images, test_labels)
    ran = run_cli("train", "data", "--recipe", "convnet", "--effort", "fast")
    assert "Mean recall" in ran.out
    assert "at 24 x 24 pixels" in ran.out
    assert "never finds odd" in ran.err
    assert "Try: tellapart inspect data" in ran.err
    scored = run_cli("evaluate", "data.onnx", "data", "--json").json
    assert scored["balanced_accuracy"] == pytest.approx(
        np.mean([entry["recall"] for entry in scored["by_class"]])
    )
    trained = run_cli("train", "data", "--recipe", "convnet", "--effort", "fast", "--json").json
    assert trained["balanced_accuracy"] == scored["balanced_accuracy"] < scored["accuracy"]


def test_the_score_of_a_model_of_ink_includes_its_redrawing(train, tmp_path):
    images, labels = np.zeros((90, 28, 28, 1), np.uint8), np.array(["across", "down"] * 45)
    for number, image in enumerate(images):
        line = image if number % 2 else image.swapaxes(0, 1)
        line[4 + number % 3 : 24, 13:15] = 200 + number // 2
    write_folders(tmp_path / "data" / "train", images[:70], labels[:70])
    write_folders(tmp_path / "data" / "val", 255 - images[70:], labels[70:])  # dark on light
    model = train(tmp_path / "data")
    assert model.card.preparation.ink
    assert model.summary.validation.accuracy == model.evaluate(tmp_path / "data").accuracy == 1


@pytest.mark.parametrize("each", [1, 20])
def test_with_one_group_a_class_there_is_a_model_but_no_score(each, tmp_path):
    images, labels = shapes(each)
    settings = {"backbone": write_backbone(tmp_path), "size": 28}
    summary = tellapart.train(images, labels, groups=labels, effort="fast", settings=settings).summary
    assert (summary.recipe, summary.validation, summary.problems) == ("transfer", None, ())
    assert any("left out of the validation score" in note for note in summary.notes)
