"""One module, tests/toy_recipe.py, and one row in the table make a recipe that every command can use."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import tellapart
from tellapart.embedding.extractor import Extractor
from tellapart.recipes import table
from tellapart.recipes.contract import ShortRun
from tellapart.training.fitting import Choice
from tests import toy_recipe
from tests.shapes import write_folders
from tests.tiny_backbone import write_backbone
from tests.unsorted import shorten_convnets


@pytest.fixture(autouse=True)
def toy(monkeypatch):
    monkeypatch.setitem(table.RECIPES, "toy", table.Row("tests.toy_recipe", automatic=True))


def faint(count=300, seed=0):
    """Noise in which only the mean tells the class, which suits the toy and no other recipe."""
    noise = np.random.default_rng(seed).integers(0, 128, (count, 32, 32, 1))
    labels = np.arange(count) % 3
    return (noise + 60 + 8 * labels[:, None, None, None]).astype(np.uint8), labels.astype(str)


def test_auto_chooses_it(monkeypatch):
    monkeypatch.delitem(table.RECIPES, "transfer")
    model = tellapart.train(*faint(), effort="fast")
    assert model.summary.recipe == "toy"
    assert model.summary.validation.accuracy > 0.9


def test_a_pretrained_short_run_that_leads_must_still_win_in_full(monkeypatch):
    """The rival's short run is perfect, and its full run learns nothing."""

    def short_run(examples, settings, run):
        return ShortRun(lambda rows: np.eye(3, dtype=np.float32)[examples.labels[rows]])

    def blind(examples, settings, run):
        return toy_recipe.fit(replace(examples, pixels=0 * examples.pixels), settings, run)

    rival = replace(toy_recipe.RECIPE, fit=blind, pretrained=True, short_run=short_run)
    settings = toy_recipe.Settings()
    candidates = [Choice("toy", toy_recipe.RECIPE, settings), Choice("rival", rival, settings)]
    monkeypatch.setattr("tellapart.workflows.train.candidates_for", lambda *given, small: candidates)
    assert tellapart.train(*faint()).summary.recipe == "toy"


def test_tune_searches_within_its_settings_bounds(tmp_path):
    pytest.importorskip("optuna")
    images, labels = faint()
    images[:, ::2, ::2] = np.random.default_rng(1).integers(
        0, 256, images[:, ::2, ::2].shape
    )  # so scores differ
    found = tellapart.tune(images, labels, recipe="toy", trials=6, plot=tmp_path / "search.png")
    sides = {trial.settings["side"] for trial in found.trials}
    assert len(sides) > 2 and sides <= set(range(1, 33))
    assert len({trial.accuracy for trial in found.trials}) > 1
    assert found.usual.settings == {"side": 8}
    model = tellapart.train(images, labels, recipe="toy", settings=found.best.settings)
    assert model.summary.validation.accuracy == found.best.accuracy


def test_the_labeller_chooses_it(tmp_path, monkeypatch):
    def noise(self, pixels):
        return np.random.default_rng(0).normal(size=(len(pixels), self.width)).astype(np.float32)

    monkeypatch.setattr(Extractor, "embed", noise)
    shorten_convnets(monkeypatch, 5)
    folder = write_folders(tmp_path / "images", *faint(120))
    settings = {"backbone": write_backbone(tmp_path / "backbone"), "size": 28}
    labeller = tellapart.Labeller(folder, ignore_labels=True, settings=settings)
    labeller.answer({path: Path(path).parent.name for path in labeller.ask(45)})
    model = labeller.model()
    assert model.card.recipe == "toy"
    assert all(f"{name} got" in model.summary.reason for name in ("convnet", "transfer", "toy"))
    assert model.evaluate(*faint(60, seed=1)).score.accuracy > 0.9


def test_inspect_finds_wrong_labels_with_it(run_cli, monkeypatch):
    monkeypatch.delitem(table.RECIPES, "transfer")
    images, labels = faint()
    labels[[0, 3]] = "2"
    np.savez("data.npz", images=images, labels=labels)
    found = run_cli("inspect", "data.npz", "--json").json
    assert found["label_check"]["recipe"] == "toy"
    assert [(suspect["label"], suspect["suggested"]) for suspect in found["suspects"]] == [("2", "0")] * 2
