import shlex
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from tellapart import DataError, TrainingError, UsageError
from tellapart.core.events import Note
from tellapart.recipes import mlp
from tellapart.recipes.search_space import Range
from tellapart.recipes.table import recipe_named
from tellapart.workflows.tune import tune
from tests.shapes import shapes, write_folders

pytest.importorskip("optuna")
QUICK = {"recipe": "mlp", "settings": {"epochs": 3, "hidden": 20}}


def noisy(each=40):
    """Shapes with some labels changed, so that scores differ."""
    images, labels = shapes(each)
    labels[::5] = np.random.default_rng(0).permutation(labels[::5])
    return images, labels


@pytest.mark.parametrize(
    ("recipe", "fixed"),
    [
        ("mlp", ["epochs=2"]),
        ("lenet", ["steps=25", "size=16", "batch=16"]),
        ("convnet", ["steps=20", "batch=16"]),
    ],
)
def test_the_printed_command_trains_the_winner(run_cli, tmp_path, cache, recipe, fixed):
    data = write_folders(tmp_path / "it's $(my) data", *noisy())
    options = ["--seed", 3, "--validation", 0.4, "--encoding", "utf-8", *(f"--set={pair}" for pair in fixed)]
    found = run_cli("tune", data, "--recipe", recipe, "--trials", 3, *options, "--json").json
    assert len(found["trials"]) == 3
    assert found["validation_accuracy"] == max(trial["accuracy"] or 0 for trial in found["trials"])
    assert Image.open(found["plot"]).width > 800
    assert not (cache / "checkpoints").exists()

    words = shlex.split(found["command"])
    assert "--encoding" in words
    trained = run_cli(*words[1:], "--json")
    assert "Resuming" not in trained.err
    assert trained.json["validation_accuracy"] == found["validation_accuracy"]
    assert found["settings"].items() <= trained.json["settings"].items()


def test_a_search_resumes_with_new_trials_and_only_on_the_same_data():
    first = tune(*noisy(), trials=3, **QUICK)
    second = tune(*noisy(), trials=3, **QUICK)
    assert (second.resumed, second.trials[:3]) == (3, first.trials)
    assert len({trial.settings["rate"] for trial in second.trials}) > 4
    assert tune(*noisy(41), trials=1, **QUICK).resumed == 0


@pytest.mark.parametrize("damage", [b"not a study\n{}\n", b'{"op_code": 0, "wor'])
def test_a_damaged_study_starts_again(cache, damage):
    tune(*noisy(), trials=1, **QUICK)
    next(cache.glob("studies/*.log")).write_bytes(damage)
    assert tune(*noisy(), trials=1, **QUICK).resumed == 0


def test_a_cache_that_cannot_be_written_costs_only_the_resuming(cache):
    (cache / "studies").touch()
    events = []
    assert tune(*noisy(), trials=1, listener=events.append, **QUICK).best.accuracy > 0
    assert any(isinstance(event, Note) and "cannot resume" in event.text for event in events)


def test_slow_trials_are_pruned_and_the_rate_is_what_mattered():
    found = tune(*shapes(100), trials=20, recipe="mlp", settings={"epochs": 4, "hidden": 20})
    pruned = [trial.settings["rate"] for trial in found.trials if trial.outcome == "pruned"]
    assert pruned and np.median(pruned) < found.best.settings["rate"]
    assert next(iter(found.importance)) == "rate"


def test_leaders_run_again_for_longer(monkeypatch):
    monkeypatch.setattr("tellapart.training.tuning.trials.TrialRunner.seconds_per_pass", lambda self: 100.0)
    found = tune(*noisy(), trials=4, recipe="mlp", settings={"hidden": 20})
    assert {trial.settings["epochs"] for trial in found.trials} == {1}
    assert len({final.number for final in found.finals}) == 3
    for final in found.finals:
        assert final.settings["epochs"] > 1
        assert final.settings | {"epochs": 1} == found.trials[final.number - 1].settings


def test_trials_that_diverge_are_survived(monkeypatch):
    recipe = recipe_named("lenet")
    space = replace(recipe.search_space, ranges={"rate": Range(1e-3, 1e12)})
    monkeypatch.setattr("tellapart.recipes.lenet.RECIPE", replace(recipe, search_space=space))
    settings = {"steps": 20, "size": 16, "hidden": 20, "batch": 8}
    found = tune(*shapes(), recipe="lenet", trials=5, settings=settings)
    assert {trial.outcome for trial in found.trials} >= {"finished", "diverged"}


def test_a_search_in_which_all_diverge_says_so():
    with pytest.raises(TrainingError, match="Every trial diverged"):
        tune(*shapes(), recipe="lenet", trials=2, settings={"rate": 1e12, "steps": 20, "size": 16})


def test_the_test_part_plays_no_role(tmp_path):
    write_folders(tmp_path / "train", *noisy())
    write_folders(tmp_path / "test", *shapes(5, seed=1))
    tune(tmp_path, trials=1, **QUICK)
    write_folders(tmp_path / "test", *shapes(9, seed=2))
    assert tune(tmp_path, trials=1, **QUICK).resumed == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"recipe": "transfer"}, "nothing to search"),
        ({"recipe": "auto"}, "Choose from: convnet"),
        ({"trials": 0}, "1 or more"),
        ({"validation": 0}, "validation share"),
        ({"time": 0.01}, "would do"),
        ({"plot": "out.txt"}, r"ends in \.png"),
        ({"settings": {"rate": 1, "hidden": 9, "deviation": 1}}, "fixes every setting"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(UsageError, match=message):
        tune(*shapes(), **{"recipe": "mlp"} | arguments)


def test_a_group_is_never_both_learnt_from_and_scored_on(monkeypatch):
    splits = []

    def fit(examples, settings, run):
        splits.append(examples.split)
        return mlp.fit(examples, settings, run)

    monkeypatch.setattr(mlp, "RECIPE", replace(mlp.RECIPE, fit=fit))
    images, labels = shapes()
    groups = np.array([f"patient {row // 4}" for row in range(len(labels))])

    def shared_groups():
        return set(groups[splits[-1].train]) & set(groups[splits[-1].validation])

    tune(images, labels, trials=1, **QUICK)
    assert shared_groups()
    found = tune(images, labels, groups=groups, trials=1, **QUICK)
    assert not shared_groups()
    assert found.resumed == 0
    assert found.validation_images == len(splits[-1].validation) > 0
    with pytest.raises(DataError, match="group"):
        tune(images, labels, groups=groups[:-1], trials=1, **QUICK)


def test_too_few_images_are_refused():
    with pytest.raises(DataError, match="too few"):
        tune(*shapes(1), recipe="mlp")
