"""What holds for every recipe that learns from scratch."""

from dataclasses import fields

import numpy as np
import pytest

import tellapart
from tellapart.core.events import Progress
from tellapart.recipes import checkpoint
from tellapart.recipes.table import RECIPES, recipe_named
from tests.shapes import shapes

QUICK = {
    "convnet": {"steps": 60, "batch": 16, "width": 0.5},
    "lenet": {"steps": 120, "batch": 16, "rate": 0.03, "hidden": 50},
    "mlp": {"epochs": 12, "hidden": 30},
}


def train(recipe, data=None, **options):
    settings = QUICK[recipe] | options.pop("settings", {})
    return tellapart.train(*(data or shapes()), recipe=recipe, effort="fast", settings=settings, **options)


def stop_halfway(event):
    if isinstance(event, Progress) and event.stage == "training" and 2 * event.done > event.total:
        raise KeyboardInterrupt


@pytest.mark.parametrize("recipe", RECIPES)
def test_every_setting_is_described(recipe):
    assert all(entry.metadata["about"] for entry in fields(recipe_named(recipe).Settings))


@pytest.mark.parametrize("recipe", QUICK)
def test_it_learns_and_an_answer_does_not_depend_on_its_batch(recipe):
    model = train(recipe, test=shapes(seed=1))
    assert model.summary.test.accuracy > 0.85
    images, _ = shapes(3, seed=2)
    np.testing.assert_allclose(
        model.predict(images)[4].probabilities, model.predict(images[4])[0].probabilities, atol=1e-5
    )


@pytest.mark.parametrize("recipe", QUICK)
def test_an_interrupted_run_resumes_to_the_same_file(recipe, monkeypatch, tmp_path):
    monkeypatch.setattr(checkpoint, "INTERVAL_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        train(recipe, listener=stop_halfway)
    for other in (
        train(recipe, seed=1),
        train(recipe, shapes(seed=1)),
        train(recipe, settings={"rate": 0.02}),
    ):
        assert not any("Resuming" in note for note in other.summary.notes)
    resumed = train(recipe)
    assert any("Resuming" in note for note in resumed.summary.notes)
    monkeypatch.setenv("TELLAPART_CACHE", str(tmp_path))
    assert resumed.file.content == train(recipe).file.content


@pytest.mark.parametrize("rate", [30, 1e9])
@pytest.mark.parametrize("recipe", QUICK)
def test_a_diverged_run_fails_and_leaves_the_old_model(recipe, rate, tmp_path):
    (tmp_path / "model.onnx").write_bytes(b"the old model")
    with pytest.raises(tellapart.TrainingError, match="rate"):
        train(
            recipe,
            settings={"rate": rate * (1 if recipe == "lenet" else 1000)},
            output=tmp_path / "model.onnx",
        )
    assert (tmp_path / "model.onnx").read_bytes() == b"the old model"
