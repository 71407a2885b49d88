"""Training where the `train` extra is absent. `.ci/check-wheel` does the same in a real one."""

import importlib.util
import os
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest

import tellapart
from tellapart.core.events import ignore
from tellapart.embedding import BackboneUnavailableError
from tellapart.embedding.download_failures import unavailable
from tellapart.recipes.table import RECIPES
from tellapart.training import missing_recipes
from tellapart.workflows.demo import demo
from tests.shapes import shapes, write_folders
from tests.tiny_backbone import write_backbone


@pytest.fixture(autouse=True)
def plain_install(monkeypatch):
    def find_spec(name):
        return None if name in ("torch", "timm", "numba") else importlib.util.find_spec(name)

    monkeypatch.setattr("tellapart.core.extras.find_spec", find_spec)
    for name, row in RECIPES.items():
        if row.needs:
            monkeypatch.setitem(RECIPES, name, replace(row, needs=("an_absent_module",)))


@pytest.fixture
def settings(tmp_path):
    return {"backbone": write_backbone(tmp_path / "backbone"), "size": 28, "mirror": False}


def advice(model):
    return [note for note in model.summary.notes if "would likely do better" in note]


def test_auto_trains_the_recipe_that_can_run(settings, tmp_path):
    model = tellapart.train(*shapes(15), settings=settings, device="auto", output=tmp_path / "auto.onnx")
    tellapart.train(*shapes(15), settings=settings, recipe="transfer", output=tmp_path / "named.onnx")
    assert (tmp_path / "auto.onnx").read_bytes() == (tmp_path / "named.onnx").read_bytes()
    assert "convnet was not tried" in model.summary.reason
    assert not advice(model)


def test_a_process_without_torch_makes_the_same_model(settings, tmp_path):
    importlib.import_module("torch")
    photos = str(write_folders(tmp_path / "photos", *shapes(15)))
    tellapart.train(photos, recipe="transfer", settings=settings, output=tmp_path / "with.onnx")
    code = (
        f"import sys, tellapart; tellapart.train({photos!r}, recipe='transfer', settings={settings!r}, "
        "output='without.onnx'); sys.exit('torch' in sys.modules)"
    )
    environment = os.environ | {"TELLAPART_CACHE": str(tmp_path / "empty")}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "without.onnx").read_bytes() == (tmp_path / "with.onnx").read_bytes()


@pytest.mark.parametrize(
    "arguments", [{"recipe": "convnet"}, {"recipe": "mlp"}, {"settings": {"steps": 9}}, {"device": "cuda"}]
)
def test_what_needs_the_extra_is_refused_before_the_data_is_opened(arguments, tmp_path):
    with pytest.raises(tellapart.MissingExtraError, match=r"tellapart\[train\]"):
        tellapart.train(tmp_path / "absent", **arguments)


def test_an_unreachable_backbone_gets_both_remedies():
    error = unavailable("timm/any", TimeoutError())
    assert isinstance(error, BackboneUnavailableError)
    assert "--set backbone=FOLDER" in str(error) and "tellapart[train]" in str(error)


def test_the_demo_needs_no_backbone(tmp_path):
    model, _, predictions = demo(tmp_path / "demo.onnx", ignore)
    assert model.card.backbone is None
    assert model.summary.test.accuracy > 0.9
    assert [prediction.label for prediction in predictions] == ["6", "7", "8", "9"]


def noise(count):
    return np.random.default_rng(0).integers(0, 200, (count, 16, 16, 3), np.uint8), np.arange(count) % 2


def test_the_extra_is_advised_where_raw_pixels_beat_the_features(settings):
    images, labels = noise(300)
    patterns = np.random.default_rng(1).integers(0, 25, (2, 16, 16, 3), np.uint8)
    images += patterns[labels]  # faint, but fixed, so a linear model finds them
    (note,) = advice(tellapart.train(images, labels, settings=settings))
    assert "raw pixels" in note and "tellapart[train]" in note
    assert not advice(tellapart.train(images, labels, settings=settings, recipe="transfer"))


def test_the_extra_is_not_advised_where_raw_pixels_tell_nothing(settings):
    assert not advice(tellapart.train(*noise(300), settings=settings))


def test_the_extra_is_advised_for_ink(settings, monkeypatch):
    monkeypatch.setattr(missing_recipes, "LEAST_IMAGES", 50)
    images = np.zeros((60, 28, 28), np.uint8)
    corners = np.random.default_rng(0).integers(4, 24, (60, 4, 2), np.int32)
    for image, scribble in zip(images, corners, strict=True):
        cv2.polylines(image, [scribble], False, 255, 1, cv2.LINE_AA)
    (note,) = advice(tellapart.train(images, np.arange(60) % 2, settings=settings))
    assert "pen strokes" in note
