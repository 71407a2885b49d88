import numpy as np
import pytest

import tellapart
from tellapart.embedding import BackboneUnavailableError
from tellapart.recipes import transfer
from tellapart.recipes.contract import Fitted
from tellapart.workflows import trials
from tests.shapes import shapes
from tests.tiny_backbone import write_backbone


def noise_with_labels(count=120):
    """Nothing that a convnet can learn."""
    images = np.random.default_rng(0).integers(0, 256, (count, 32, 32, 1), np.uint8)
    return images, images[:, 0, 0, 0] % 3


@pytest.fixture
def pretend_transfer(monkeypatch):
    """Make transfer right for a chosen share of the images. Gives the sizes that it is tried at."""

    def pretend(accuracy):
        sizes = []

        def fit(examples, settings, run):
            sizes.append(len(examples.labels))
            wrong = np.arange(len(examples.labels)) % 100 >= 100 * accuracy
            answers = (examples.labels + wrong) % examples.classes
            logits = np.eye(examples.classes, dtype=np.float32)[answers]
            return Fitted(None, settings, held_out_logits=logits)

        monkeypatch.setattr(transfer, "fit", fit)
        return sizes

    return pretend


def test_easy_data_never_asks_for_a_backbone(pretend_transfer):
    tried = pretend_transfer(1)
    summary = tellapart.train(*shapes(400), effort="fast").summary
    assert (summary.recipe, tried) == ("convnet", [])
    assert f"Chose convnet: {summary.reason}." in summary.notes


def test_the_convnet_wins_where_features_fail(pretend_transfer):
    tried = pretend_transfer(0.5)
    assert tellapart.train(*shapes(120), effort="fast").summary.recipe == "convnet"
    assert tried == [300]


def test_transfer_wins_where_a_convnet_cannot_learn(tmp_path, monkeypatch):
    real = transfer.fit

    def knowing(examples, settings, run):
        fitted = real(examples, settings, run)
        fitted.held_out_logits[np.arange(len(examples.labels)), examples.labels] += 100
        return fitted

    monkeypatch.setattr(transfer, "fit", knowing)
    model = tellapart.train(*noise_with_labels(), settings={"backbone": write_backbone(tmp_path)})
    assert (model.summary.recipe, model.card.backbone["licence"]) == ("transfer", "cc0-1.0")


def test_without_a_backbone_it_trains_the_convnet_and_says_so(run_cli, monkeypatch):
    def unavailable(*arguments):
        raise BackboneUnavailableError("The hub cannot be reached.")

    monkeypatch.setattr(transfer, "fit", unavailable)
    images, labels = shapes(10, size=256)
    np.savez("data.npz", images=images, labels=labels)
    ran = run_cli("train", "data.npz", "--effort", "fast", "--json")
    assert (ran.json["recipe"], ran.json["backbone_unavailable"]) == ("convnet", True)
    assert "photos will score lower" in ran.json["reason"]
    assert "cannot be reached" in ran.err
    assert tellapart.load(ran.json["model"]).evaluate("data.npz").trained_on == 1


def test_a_budget_that_is_too_small_says_what_would_do():
    with pytest.raises(tellapart.UsageError, match=r"--time \d+s would do"):
        tellapart.train(*shapes(), time="0.1s")


def test_a_deadline_ends_a_run_that_would_go_on_for_hours():
    summary = tellapart.train(*shapes(), recipe="lenet", time=8, settings={"steps": 10**8}).summary
    assert 0 < summary.settings["steps"] < 10**6


def test_a_common_class_does_not_make_data_look_easy(pretend_transfer):
    images, _ = noise_with_labels(1500)
    tried = pretend_transfer(0.9)
    with pytest.raises(InterruptedError, match="transfer"):
        tellapart.train(images, np.arange(1500) < 12, effort="fast", listener=stop_at_the_choice)
    assert tried == [300]


def stop_at_the_choice(event):
    if getattr(event, "text", "").startswith("Chose"):
        raise InterruptedError(event.text.partition(":")[0])


def test_a_short_budget_does_not_wait_for_a_download(monkeypatch):
    monkeypatch.setattr(trials, "is_downloaded", lambda name: False)
    monkeypatch.setattr(trials, "DOWNLOAD_SECONDS", 1000)

    def stop(event):
        if "no time to download" in getattr(event, "text", ""):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tellapart.train(*noise_with_labels(), time=60, listener=stop)
