import numpy as np
import pytest
import torch

import tellapart
from tellapart.core import scratch
from tellapart.core.splitting import Split
from tellapart.recipes import lenet
from tellapart.recipes.contract import Examples, Run
from tellapart.recipes.convnet.learner import ConvLearner
from tellapart.recipes.convnet.plan import HARD
from tellapart.training import finishing
from tests.shapes import shapes
from tests.tiny_backbone import write_backbone

GPUS = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}


@pytest.fixture
def quick(tmp_path):
    return {
        "convnet": {"steps": 60},
        "lenet": {"steps": 200, "batch": 16, "rate": 0.05, "hidden": 50},
        "transfer": {"backbone": write_backbone(tmp_path / "backbone"), "size": 42},
    }


@pytest.mark.parametrize("recipe", ["convnet", "transfer"])
def test_mapped_data_gives_the_same_model(recipe, quick, monkeypatch, tmp_path):
    def confidences():
        model = tellapart.train(*shapes(), recipe=recipe, effort="fast", settings=quick[recipe])
        return [answer.confidence for answer in model.predict(shapes(5, seed=1)[0])]

    expected = confidences()
    monkeypatch.setenv("TELLAPART_CACHE", str(tmp_path / "other"))
    monkeypatch.setattr(scratch, "IN_MEMORY_BYTES", 1000)
    monkeypatch.setattr(scratch, "STRETCH_BYTES", 500)
    assert confidences() == pytest.approx(expected, abs=0.02)
    assert (tmp_path / "other" / "scratch").is_dir()


def test_a_sample_of_very_many_images_keeps_a_rare_class_familiar(quick, monkeypatch):
    monkeypatch.setattr(finishing, "JUDGED", (40, 40))
    images, labels = (column[:830] for column in shapes(400))
    model = tellapart.train(images, labels, recipe="transfer", settings=quick["transfer"])
    assert model.summary.validation.images == 830
    verdicts = [answer.verdict for answer in model.predict(shapes(30, seed=1)[0][60:])]
    assert verdicts.count("unfamiliar") < 10


@pytest.mark.parametrize("device", GPUS)
def test_an_absent_device_is_a_clear_error(device):
    if GPUS[device]:
        pytest.skip(f"there is a {device} device")
    with pytest.raises(tellapart.UsageError, match=f"no {device} device"):
        tellapart.train(*shapes(), device=device)


@pytest.mark.parametrize("recipe", ["convnet", "lenet", "transfer"])
@pytest.mark.parametrize("device", GPUS)
def test_a_model_from_a_gpu_runs_on_the_cpu(device, recipe, quick):
    if not GPUS[device]:
        pytest.skip(f"there is no {device} device")
    model = tellapart.train(*shapes(100), recipe=recipe, settings=quick[recipe], device=device)
    assert model.evaluate(*shapes(seed=1)).accuracy > 0.8


@pytest.mark.parametrize("recipe", ["convnet", "lenet"])
def test_a_step_keeps_everything_on_the_device(recipe, monkeypatch):
    """`meta` computes nothing. Like a CUDA graph, it refuses host tensors and reading values back."""
    monkeypatch.setattr(torch, "autocast", lambda *arguments, **options: torch.enable_grad())
    rows, run = np.arange(30), Run(device="meta")
    examples = Examples(shapes(10, 32, 3)[0], rows % 3, 3, Split(rows, rows[:0], rows))
    if recipe == "convnet":
        learner = ConvLearner(examples, HARD["normal"], run)
    else:
        learner = lenet.LeNet(examples, lenet.Settings(dropout=0.5), run)
    drawn = {name: torch.from_numpy(array).to("meta") for name, array in learner.draw(0, 10).items()}
    assert learner.learn(learner.network, **drawn).is_meta
    assert all(tensor.is_meta for tensor in learner.state.values())
