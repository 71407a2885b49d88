"""Real ranks on loopback."""

import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest

import tellapart
from tests.shapes import shapes
from tests.tiny_backbone import write_backbone

CONVNET = ["--recipe", "convnet", "--set", "steps=160", "--set", "batch=32", "--set", "width=0.5"]
RANK_1_DIES = """
import os
from tellapart.recipes import checkpoint, sampling

def batch(self, step, size, usual=sampling.Sampler.batch):
    if step == 110 and os.environ["RANK"] == "1":
        os._exit(9)
    return usual(self, step, size)

checkpoint.INTERVAL_SECONDS, sampling.Sampler.batch = 0, batch
"""
# Ranks add up a gradient in another order than one rank does. In float32, that rounding may tip a ReLU or a
# max pool the other way, and the runs then drift apart. Whether it does depends on the processor.
LENET_IN_FLOAT64 = """
from tellapart.recipes import lenet

def cast(weights, kind):
    return {name: array.astype(kind) for name, array in weights.items()}

start, as_batch, write = lenet._starting_weights, lenet.as_batch, lenet._write
lenet._starting_weights = lambda *arguments: cast(start(*arguments), "float64")
lenet.as_batch = lambda images: as_batch(images).double()
lenet._write = lambda weights, *arguments: write(cast(weights, "float32"), *arguments)
"""
COUNT_EMBEDDED = """
import os
from tellapart.embedding.engines import Engine

def counting(self, pixels, usual=Engine.all):
    with open(f"rank-{os.environ['RANK']}", "a") as file:
        file.write("." * len(pixels))
    return usual(self, pixels)

Engine.all = counting
"""


@pytest.fixture
def data(tmp_path):
    (images, labels), (test_images, test_labels) = shapes(60), shapes(50, seed=1)
    np.savez(tmp_path / "d.npz", x_train=images, y_train=labels, x_test=test_images, y_test=test_labels)
    return tmp_path / "d.npz"


def launch(data, *options, prelude=None, ranks=2):
    program = ["-m", "tellapart"]
    if prelude:
        program = [data.parent / "altered.py"]
        program[0].write_text(f"{prelude}\nimport tellapart.__main__", encoding="utf-8")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    torchrun = ["-m", "torch.distributed.run", f"--nproc-per-node={ranks}", "--master-addr=127.0.0.1"]
    command = [*torchrun, f"--master-port={port}", *program, "train", data, "--json", *options]
    return subprocess.Popen(
        [sys.executable, *map(str, command)],
        cwd=data.parent,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
    )


def finish(process):
    out, err = process.communicate(timeout=300)
    assert process.returncode == 0, err
    return json.loads(out), err


def confidences(model):
    return [answer.confidence for answer in model.predict(shapes(10, seed=2)[0])]


def test_ranks_with_uneven_slices_take_the_same_steps_as_one(data, monkeypatch, tmp_path):
    settings = {"steps": 60, "batch": 25, "rate": 0.01, "hidden": 20, "dropout": 0.2}
    options = [f"--set={name}={value}" for name, value in settings.items()]
    result, err = finish(launch(data, "--recipe", "lenet", *options, prelude=LENET_IN_FLOAT64, ranks=3))
    assert "alone" not in err and "Warning" not in err
    assert [path.name for path in tmp_path.glob("*.onnx")] == ["d.onnx"]

    monkeypatch.setenv("TELLAPART_CACHE", str(tmp_path / "other"))
    options += ["-o", "alone.onnx"]
    alone, _ = finish(launch(data, "--recipe", "lenet", *options, prelude=LENET_IN_FLOAT64, ranks=1))
    assert result["test_accuracy"] == alone["test_accuracy"]
    shared, lone = (confidences(tellapart.load(tmp_path / name)) for name in ("d.onnx", "alone.onnx"))
    assert shared == pytest.approx(lone, abs=1e-5)


def test_a_killed_rank_costs_seconds_and_not_the_result(data, monkeypatch, tmp_path):
    process = launch(data, *CONVNET, prelude=RANK_1_DIES)
    out, _ = process.communicate(timeout=300)
    assert process.returncode and not out and not list(tmp_path.glob("*.onnx"))

    result, err = finish(launch(data, *CONVNET, "-o", "resumed.onnx"))
    assert err.count("Resuming an earlier run from step 100.") == 1
    assert result["test_accuracy"] > 0.95
    monkeypatch.setenv("TELLAPART_CACHE", str(tmp_path / "other"))
    finish(launch(data, *CONVNET, "-o", "unbroken.onnx"))
    assert (tmp_path / "resumed.onnx").read_bytes() == (tmp_path / "unbroken.onnx").read_bytes()


def test_shared_embedding_gives_one_rank_s_model(data, monkeypatch, tmp_path):
    settings = {"backbone": write_backbone(tmp_path / "backbone"), "size": 42, "mirror": False}
    options = [f"--set={name}={value}" for name, value in settings.items()]
    finish(launch(data, "--recipe", "transfer", *options, prelude=COUNT_EMBEDDED))
    assert [len(path.read_bytes()) for path in tmp_path.glob("rank-?")] == [90, 90]
    monkeypatch.setenv("TELLAPART_CACHE", str(tmp_path / "other"))
    alone = tellapart.train(data, recipe="transfer", settings=settings)
    assert confidences(tellapart.load(tmp_path / "d.onnx")) == pytest.approx(confidences(alone), abs=1e-3)


def test_a_mistake_is_reported_once_and_ends_every_rank(tmp_path):
    process = launch(tmp_path / "absent")
    out, err = process.communicate(timeout=300)
    assert process.returncode and not out
    assert len([line for line in err.splitlines() if line.startswith("Error:")]) == 1
    assert "core/team.py" not in err
