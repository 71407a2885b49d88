"""Learn on the plain install as a person would, from tiles of the two photos that scikit-learn bundles."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
from PIL import Image
from safetensors.numpy import save_file
from sklearn.datasets import load_sample_image
from use_plain_install import PROGRAM, result, run

import tellapart

TILE = 64  # pixels
ROWS, COLUMNS = 4, 6
# The top left corner of the part of each photo that shows its subject.
CORNERS = {"china": (150, 20), "flower": (100, 130)}
MISFILED = Path("photos", "china", "misfiled.png")
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HOME": "empty"}
PATIENCE_SECONDS = 120


def cut_photos():
    """A folder for each photo, with one of the flower's tiles in the wrong one."""
    for name, (top, left) in CORNERS.items():
        photo = Image.fromarray(load_sample_image(f"{name}.jpg"))
        Path("photos", name).mkdir(parents=True)
        for row, column in np.ndindex(ROWS, COLUMNS):
            x, y = left + TILE * column, top + TILE * row
            photo.crop((x, y, x + TILE, y + TILE)).save(f"photos/{name}/{row}{column}.png")
    Path("photos/flower/12.png").rename(MISFILED)


def check_demo():
    assert result("demo", **OFFLINE)["test_accuracy"] > 0.9


def check_training():
    trained = result("train", "photos", "--effort", "fast", "--device", "auto")
    assert trained["recipe"] == "transfer" and trained["validation_accuracy"] > 0.8, trained
    answer = result("predict", trained["model"], "photos/flower/13.png")["predictions"][0]
    assert answer["label"] == "flower", answer


def check_classifier():
    paths = sorted(Path("photos").rglob("*.png"))
    labels = [path.parent.name for path in paths]
    assert tellapart.Classifier(effort="fast").fit(paths, labels).score(paths, labels) > 0.8


def check_suspects():
    found = result("inspect", "photos")
    assert found["suspects"] and found["suspects"][0]["source"] == str(MISFILED), found


def check_labeller():
    labeller = tellapart.Labeller("photos", ignore_labels=True, effort="fast")
    labeller.answer({path: Path(path).parent.name for path in labeller.ask(20)})
    model = labeller.model()
    assert model.card.recipe == "transfer"
    assert model.evaluate("photos").accuracy > 0.8


def check_labelling_page():
    command = [PROGRAM, "label", "photos", "--ignore-labels", "--effort", "fast", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as server:
        try:
            address = server.stdout.readline().strip().rstrip("/")
            assert address.startswith("http://127.0.0.1:"), address
            wait_for(f"{address}/question")
        finally:
            server.terminate()


def wait_for(url):
    """The page answers 503 until it has read the images."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return build_opener(ProxyHandler({})).open(url).close()
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)


def check_refusals():
    Path("resnet").mkdir()
    config = {"architecture": "resnet18", "pretrained_cfg": {}}
    Path("resnet/config.json").write_text(json.dumps(config), encoding="utf-8")
    save_file({"weight": np.zeros(1)}, "resnet/model.safetensors")
    for option in ("--recipe=convnet", "--set=steps=9", "--device=cuda", "--set=backbone=resnet"):
        assert_refused(run("train", "photos", option))
    assert_refused(run("tune", "photos"))

    without_backbone = run("train", "photos", **OFFLINE)
    assert_refused(without_backbone)
    assert "--set backbone=FOLDER" in without_backbone.stderr, without_backbone


def assert_refused(done):
    assert done.returncode == 1 and '"train" extra' in done.stderr, done
    assert "Traceback" not in done.stderr, done


if __name__ == "__main__":
    os.chdir(tempfile.mkdtemp(dir=os.curdir))
    os.environ["TELLAPART_CACHE"] = str(Path("cache").absolute())
    cut_photos()
    check_demo()
    check_refusals()
    check_training()
    check_classifier()
    check_suspects()
    check_labeller()
    check_labelling_page()
    print("The plain install trains.")
