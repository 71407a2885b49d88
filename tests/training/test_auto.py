from dataclasses import replace

import numpy as np
import pytest

import tellapart
from tellapart.embedding import BackboneUnavailableError
from tellapart.recipes.contract import Fitted, Responses
from tellapart.recipes.transfer import plan
from tellapart.recipes.transfer import recipe as transfer
from tellapart.training import auto
from tellapart.training.candidates import candidates_for
from tests.objects import objects
from tests.shapes import shapes
from tests.tiny_backbone import write_backbone


def noise_with_labels(count=120):
    """Nothing that a convnet can learn."""
    images = np.random.default_rng(0).integers(0, 256, (count, 32, 32, 1), np.uint8)
    return images, images[:, 0, 0, 0] % 3


def change_transfer(monkeypatch, **changes):
    monkeypatch.setattr(transfer, "RECIPE", replace(transfer.RECIPE, **changes))


@pytest.fixture
def pretend_transfer(monkeypatch):
    """Make transfer right for a share of the images, by how many it learns from. Gives its examples."""

    def pretend(accuracy_with):
        tried = []

        def fit(examples, settings, run):
            tried.append(examples)

            def respond(rows, pixels):
                wrong = np.linspace(0, 1, len(rows), endpoint=False) >= accuracy_with(len(examples.train))
                answers = (
                    examples.labels[rows] + np.random.default_rng(0).permutation(wrong)
                ) % examples.classes
                return Responses(np.eye(examples.classes, dtype=np.float32)[answers], None)

            return Fitted(None, settings, respond=respond)

        change_transfer(monkeypatch, fit=fit)
        return tried

    return pretend


def choice_for(*data, **options):
    """The note that names auto's choice. The winner is not trained."""

    def stop(event):
        if getattr(event, "text", "").startswith("Chose"):
            raise InterruptedError(event.text)

    with pytest.raises(InterruptedError) as stopped:
        tellapart.train(*data, **{"effort": "fast"} | options, listener=stop)
    return str(stopped.value)


def test_easy_small_images_never_ask_for_a_backbone(pretend_transfer):
    tried = pretend_transfer(lambda images: 1)
    summary = tellapart.train(*shapes(400), effort="fast").summary
    assert (summary.recipe, tried) == ("convnet", [])
    assert f"Chose convnet: {summary.reason}." in summary.notes


def test_the_convnet_wins_where_features_fail(pretend_transfer):
    tried = pretend_transfer(lambda images: 0.5)
    assert tellapart.train(*shapes(120), effort="fast").summary.recipe == "convnet"
    assert [len(examples.train) for examples in tried] == [288]


def test_both_are_judged_on_the_same_images_and_a_tie_goes_to_pretrained_features(pretend_transfer):
    tried = pretend_transfer(lambda images: 0.995 if images > 300 else 0.96)
    images, labels = shapes(300, size=72)
    note = choice_for(images // 2 + objects(900, side=72) // 2, labels)
    held = len(tried[0].validation)
    assert [(len(one.train), len(one.validation)) for one in tried] == [(300, held), (900 - held, held)]
    assert note.startswith(f"Chose transfer: on the same {held} held-out images, mean recall is")
    assert "at 32 x 32 pixels" in note
    assert "tie" in note


@pytest.mark.parametrize(("error", "size"), [(0, 84), (0.1, 98)])
def test_fewer_pixels_are_used_only_on_evidence(error, size, pretend_transfer, monkeypatch):
    pretend_transfer(lambda images: 1 - error)
    monkeypatch.setattr(auto, "GROWTH", 1)

    def stop(job, settings):
        raise InterruptedError(plan.input_size(job, settings)[0])

    change_transfer(monkeypatch, download=stop)
    images, labels = noise_with_labels(400)
    with pytest.raises(InterruptedError, match=str(size)):
        tellapart.train(images.repeat(4, axis=1).repeat(4, axis=2), labels, effort="fast")


def test_transfer_wins_where_a_convnet_cannot_learn(tmp_path, monkeypatch):
    def knowing(examples, settings, run):
        fitted = transfer.fit(examples, settings, run)

        def respond(rows, pixels):
            responses = fitted.respond(rows, pixels)
            responses.logits[np.arange(len(rows)), examples.labels[rows]] += 100
            return responses

        return replace(fitted, respond=respond)

    change_transfer(monkeypatch, fit=knowing)
    model = tellapart.train(*noise_with_labels(), settings={"backbone": write_backbone(tmp_path)})
    assert (model.summary.recipe, model.card.backbone["licence"]) == ("transfer", "cc0-1.0")


def test_without_a_backbone_it_trains_the_convnet_and_says_so(run_cli, monkeypatch):
    def unavailable(*arguments):
        raise BackboneUnavailableError("The hub cannot be reached.")

    change_transfer(monkeypatch, fit=unavailable)
    images, labels = shapes(10, size=256)
    np.savez("data.npz", images=images, labels=labels)
    ran = run_cli("train", "data.npz", "--effort", "fast", "--json")
    assert (ran.json["recipe"], ran.json["backbone_unavailable"]) == ("convnet", True)
    assert "photos will score lower" in ran.json["reason"]
    assert "cannot be reached" in ran.err
    assert tellapart.load(ran.json["model"]).evaluate("data.npz").trained_on == 1


@pytest.mark.parametrize(
    ("given", "names"),
    [
        ({}, ["convnet", "transfer"]),
        ({"size": 48}, ["convnet"]),
        ({"size": 98}, ["convnet", "transfer"]),
        ({"size": 48, "backbone": "b"}, ["convnet", "transfer"]),
        ({"steps": 5}, ["convnet"]),
    ],
)
def test_settings_go_to_their_recipes(given, names):
    choices = candidates_for("auto", given)
    assert [choice.name for choice in choices] == names
    assert given.items() <= vars(choices[-1].settings).items()


@pytest.mark.parametrize(
    ("given", "message"),
    [({"steps": 5, "penalty": 0.1}, "different recipes"), ({"penalti": 1}, "mean penalty")],
)
def test_settings_that_fit_no_one_recipe_are_refused(given, message):
    with pytest.raises(tellapart.UsageError, match=message):
        candidates_for("auto", given)


def test_a_budget_that_is_too_small_says_what_would_do():
    with pytest.raises(tellapart.UsageError, match=r"--time \d+s would do"):
        tellapart.train(*shapes(), time="0.1s")


def test_a_deadline_ends_a_run_that_would_go_on_for_hours():
    summary = tellapart.train(*shapes(), recipe="lenet", time=8, settings={"steps": 10**8}).summary
    assert 0 < summary.settings["steps"] < 10**6


def test_a_common_class_does_not_make_data_look_easy(pretend_transfer):
    pretend_transfer(lambda images: 0.9)
    images, _ = noise_with_labels(1500)
    assert choice_for(images, np.arange(1500) < 12).startswith("Chose transfer")


def test_a_short_budget_does_not_wait_for_a_download(monkeypatch):
    monkeypatch.setattr(plan, "is_downloaded", lambda name: False)
    monkeypatch.setattr(auto, "DOWNLOAD_SECONDS", 1000)
    assert "no time to download" in choice_for(*noise_with_labels(), time=60)
