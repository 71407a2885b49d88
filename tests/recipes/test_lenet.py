import numpy as np
import pytest
import torch
from torch.nn import functional

import tellapart
from tellapart.core.events import Progress
from tellapart.core.splitting import Split
from tellapart.recipes import lenet
from tellapart.recipes.contract import Examples, Run
from tellapart.recipes.loop import run_steps
from tests.shapes import shapes


def examples(classes=3):
    images, _ = shapes(10, 32, 3)
    rows = np.arange(len(images))
    return Examples(images, rows % classes, classes, Split(rows, rows[:0], rows))


def test_it_has_the_defined_size_and_start():
    weights = lenet.LeNet(examples(100), lenet.Settings(), Run()).weights
    assert sum(tensor.numel() for tensor in weights.values()) == 508_732
    assert weights["hidden"].abs().max() <= 0.2
    assert weights["hidden"].std() == pytest.approx(0.088, abs=0.001)  # of a normal cut at two deviations
    assert not weights["hidden.bias"].any()


def test_steps_follow_a_plain_statement_of_the_rule():
    data = examples()
    settings = lenet.Settings(
        batch=10, rate=0.01, decay_steps=2, rate_decay=0.5, weight_decay=0.1, shuffle=False
    )
    learner = lenet.LeNet(data, settings, Run())
    w = {name: tensor.double().requires_grad_() for name, tensor in learner.weights.items()}
    averages = {name: tensor.detach().clone() for name, tensor in w.items()}
    for step in range(7):
        rows = np.arange(10) + 10 * (step % 3)
        x = torch.tensor(data.pixels[rows]).permute(0, 3, 1, 2).double() / 255
        for name in ("conv1", "conv2"):
            x = functional.conv2d(x, w[name].permute(0, 3, 1, 2), w[f"{name}.bias"])
            x = functional.max_pool2d(x.relu(), 2)
        x = (x.permute(0, 2, 3, 1).reshape(10, 400) @ w["hidden"].T + w["hidden.bias"]).relu()
        loss = functional.cross_entropy(x @ w["output"].T + w["output.bias"], torch.tensor(data.labels[rows]))
        loss += 0.1 * sum(w[name].square().sum() for name in lenet.LAYERS) / 2
        decay = min(0.99, (1 + step) / (10 + step))
        for name, gradient in zip(w, torch.autograd.grad(loss, list(w.values())), strict=True):
            w[name].data -= 0.01 * 0.5 ** (step // 2) * gradient
            averages[name] = decay * averages[name] + (1 - decay) * w[name].data

    run_steps(learner, 7, Run(), None)
    for name in w:
        np.testing.assert_allclose(learner.weights[name], w[name].data, atol=2e-5)
        np.testing.assert_allclose(learner.averages[name], averages[name], atol=2e-5)


def test_raising_steps_carries_on_from_a_finished_run(monkeypatch, tmp_path):
    def train(steps):
        events = []
        settings = {"steps": steps, "batch": 8, "dropout": 0.5}
        model = tellapart.train(*shapes(), recipe="lenet", settings=settings, listener=events.append)
        steps = [event.done for event in events if isinstance(event, Progress) and event.stage == "training"]
        return model.predict(shapes(2)[0]), steps

    train(40)
    longer, steps = train(80)
    assert steps == [60, 80]
    monkeypatch.setenv("TELLAPART_CACHE", str(tmp_path))
    assert train(80) == (longer, [20, 40, 60, 80])


def test_a_rate_that_decays_to_nothing_is_warned_of():
    settings = {"steps": 20, "batch": 4, "decay_steps": 1, "rate_decay": 0.5}
    model = tellapart.train(*shapes(), recipe="lenet", settings=settings)
    assert any("rate decays" in note for note in model.summary.notes)
