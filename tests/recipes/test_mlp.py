import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

import numba
import numpy as np
import pytest
from onnx import TensorProto, helper

from tellapart.core.errors import TrainingError, UsageError
from tellapart.core.events import Note, Progress
from tellapart.core.splitting import Split
from tellapart.imaging.preparation import Preparation, Survey
from tellapart.model.graph import Graph
from tellapart.model.runtime import open_session
from tellapart.recipes import checkpoint, mlp, mlp_blocks
from tellapart.recipes.contract import Examples, Run
from tellapart.recipes.mlp_plain import sigmoid, train_epoch
from tellapart.recipes.settings import parse_settings
from tests.shapes import shapes

SMALL = mlp.Settings(hidden=70, epochs=2)


def make_examples(count=150, shape=(9, 10, 1), classes=4, ink=0.3):
    """Sorted by class; each class has its own pattern of ink."""
    random = np.random.default_rng(0)
    labels = np.arange(count) * classes // count
    patterns = random.random((classes, *shape)) < ink
    pixels = random.integers(0, 256, (count, *shape), np.uint8) * patterns[labels]
    rows = np.arange(count)
    return Examples(pixels, labels, classes, Split(rows[rows % 10 > 0], rows[::10], rows))


def textbook(examples, settings):
    """The plain loop, in float64. Gives the logits and hidden units of every image."""
    pixels = examples.pixels.reshape(len(examples.pixels), -1)
    inputs = pixels / 255 * (settings.input_high - settings.input_low) + settings.input_low
    w, v = (
        start.astype(float) for start in mlp.first_weights(inputs.shape[1], examples.classes, settings, 0)
    )
    is_class = examples.labels[:, None] == np.arange(examples.classes)
    targets = np.where(is_class, settings.target_high, settings.target_low)
    for _ in range(settings.epochs):
        train_epoch(w, v, inputs[examples.train], targets[examples.train], settings.rate)
    hidden = sigmoid(inputs @ w.T)
    return hidden @ v.T, hidden


def answers(fitted, examples):
    """Logits and features, from the ONNX nodes that the recipe writes."""
    graph = Graph()
    names = ["pixels", *fitted.network(graph, "pixels")]
    first, *rest = (helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names)
    session = open_session(graph.to_model([first], rest).SerializeToString())
    return session.run(None, {"pixels": examples.pixels.transpose(0, 3, 1, 2).astype(np.float32)})


def logits(examples, settings, **run):
    return answers(mlp.fit(examples, settings, Run(**run)), examples)[0]


@pytest.mark.parametrize(
    ("data", "changes"),
    [
        ({}, {"hidden": 500}),
        ({"count": 1200}, {"epochs": 1}),
        ({"shape": (5, 7, 3), "ink": 1}, {"rate": 0.03}),
        ({"shape": (8, 8, 1), "count": 72}, {"hidden": 64}),
        ({"shape": (1, 1, 1), "count": 4, "classes": 2, "ink": 1}, {"hidden": 1}),
        ({"classes": 70}, {"hidden": 5, "deviation": 2}),
        ({}, {"input_low": -0.5, "input_high": 0.5, "target_low": 0, "target_high": 0.8}),
    ],
)
def test_the_blocked_form_gives_what_the_plain_rule_gives(data, changes):
    examples, settings = make_examples(**data), replace(SMALL, shuffle=False, **changes)
    found = answers(mlp.fit(examples, settings, Run()), examples)
    for ours, plain in zip(found, textbook(examples, settings), strict=True):
        np.testing.assert_allclose(ours, plain, atol=5e-5)


def test_the_defaults_are_the_textbook_s():
    settings = mlp.Settings()
    assert (settings.hidden, settings.epochs, settings.rate) == (500, 5, 0.1)
    assert (settings.input_low, settings.input_scale) == (0.01, 0.99 / 255)
    assert (settings.target_low, settings.target_high) == (0.01, 0.99)
    first, second = mlp.first_weights(784, 10, settings, 0)
    assert (first.std(), second.std()) == pytest.approx((784**-0.5, 500**-0.5), rel=0.03)


def test_it_learns_data_that_is_sorted_by_class():
    examples = make_examples(1200)
    fitted = mlp.fit(examples, SMALL, Run())
    assert (answers(fitted, examples)[0].argmax(axis=1) == examples.labels)[examples.validation].all()
    assert fitted.history[-1]["loss"] < fitted.history[0]["loss"] / 2
    assert fitted.history[-1]["step"] == 2 * len(examples.train)


def test_only_the_seed_changes_the_model(monkeypatch, tmp_path):
    examples = make_examples()
    first = logits(examples, SMALL)
    monkeypatch.setenv("TELLAPART_CACHE", str(tmp_path))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert np.array_equal(logits(examples, SMALL), first)
    assert not np.allclose(logits(examples, SMALL, seed=1), first)


@pytest.mark.parametrize("stop", [1024, 1080, 2104])
def test_a_stopped_run_resumes_to_the_same_model(stop, monkeypatch, tmp_path):
    def interrupt(event):
        if event.done == stop:
            raise KeyboardInterrupt

    examples, events = make_examples(1200), []
    unbroken = mlp.fit(examples, SMALL, Run())
    monkeypatch.setenv("TELLAPART_CACHE", str(tmp_path))
    monkeypatch.setattr(checkpoint, "INTERVAL_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        mlp.fit(examples, SMALL, Run(listener=interrupt))
    resumed = mlp.fit(examples, SMALL, Run(listener=events.append))
    assert min(event.done for event in events if isinstance(event, Progress)) > stop
    assert np.array_equal(answers(resumed, examples)[0], answers(unbroken, examples)[0])
    assert resumed.history == unbroken.history


def test_more_epochs_carry_on_from_a_finished_run_and_other_settings_do_not():
    examples, events = make_examples(), []
    unbroken = logits(examples, replace(SMALL, epochs=3))
    logits(examples, SMALL, listener=events.append)
    logits(examples, replace(SMALL, rate=0.2), listener=events.append)
    assert not any(isinstance(event, Note) for event in events)
    events.clear()
    assert np.array_equal(logits(examples, replace(SMALL, epochs=3), listener=events.append), unbroken)
    assert [event.done for event in events if isinstance(event, Progress)] == [3 * len(examples.train)]


@pytest.mark.parametrize("rate", [1e3, 1e30])
def test_a_diverged_run_fails_and_names_the_rate(rate):
    with pytest.raises(TrainingError, match=r"diverged.*--set rate="):
        mlp.fit(make_examples(), replace(SMALL, rate=rate), Run())


@pytest.mark.parametrize("rate", [3, 10, 3e4])
def test_no_seed_gives_a_model_that_its_rate_has_ruined(rate):
    """By chance, a saturated network often still tells one of the three shapes from the others."""
    images, names = shapes()
    rows, labels = np.arange(len(names)), np.unique(names, return_inverse=True)[1]
    examples, accuracies = Examples(images, labels, 3, Split(rows, rows[:0], rows)), []
    for seed in range(20):
        with suppress(TrainingError):
            found = logits(examples, mlp.Settings(rate=rate, hidden=30, epochs=12), seed=seed)
            accuracies.append(np.mean(found.argmax(axis=1) == labels))
    assert len(accuracies) < 10 and all(accuracy > 0.85 for accuracy in accuracies)


@pytest.mark.parametrize("changes", [{"rate": 2}, {"deviation": 60}])
def test_a_sound_run_passes_though_its_rate_is_high_or_its_sigmoids_saturated(changes):
    examples = make_examples(1200)
    labels = np.where(np.arange(1200) % 4, examples.labels, np.arange(1200) // 4 % 4)  # 19% are wrong
    found = logits(replace(examples, labels=labels), replace(SMALL, **changes))
    assert np.mean(found.argmax(axis=1) == examples.labels) > 0.9


def test_a_busy_computer_gives_the_same_model_and_numba_keeps_its_threads(monkeypatch):
    examples, threads = make_examples(), numba.get_num_threads()
    idle = logits(examples, SMALL, resumable=False)
    monkeypatch.setattr(mlp_blocks, "free_cores", lambda wanted: 1)
    assert np.array_equal(logits(examples, SMALL, resumable=False), idle)
    assert numba.get_num_threads() == threads


def test_it_compiles_where_numba_has_no_folder_to_cache_in():
    code = """
import numba.core.caching, numpy as np
numba.core.caching.CacheImpl._locator_classes = []  # as when none of them can write
from tellapart.recipes.mlp_blocks import LANES, _add_product
total, ones = np.zeros((LANES, LANES), "f"), np.ones((LANES, LANES), "f")
_add_product(total, ones.astype("B"), ones, ones[0])
assert (total == LANES).all()
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("given", [{"input_low": 1}, {"target_high": 0}, {"hidden": 0}])
def test_settings_that_cannot_learn_are_refused(given):
    with pytest.raises(UsageError, match=next(iter(given))):
        parse_settings(mlp.Settings, given, "mlp")


def test_only_large_images_are_reduced():
    assert mlp.preparation(Survey(28, 28, 1), SMALL, "normal") == Preparation(28, 28, 1)
    assert mlp.preparation(Survey(400, 1600, 3), SMALL, "normal") == Preparation(16, 64, 3)


def test_it_does_not_import_torch():
    code = "import sys, tellapart.recipes.mlp; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_deadline_keeps_what_was_learnt_and_a_later_run_carries_on():
    examples, events = make_examples(1200), []
    assert mlp.fit(examples, SMALL, Run(deadline=0)).history[-1]["step"] == mlp.STRETCH
    mlp.fit(examples, SMALL, Run(listener=events.append))
    assert [event.done for event in events if isinstance(event, Progress)] == [1080, 2104, 2160]
