import csv
import subprocess
import sys
from pathlib import Path

import pytest

from tests.shapes import NAMES, shapes, write_folders

QUICK = ("--recipe", "convnet", "--effort", "fast", "--set", "steps=40")


@pytest.fixture
def data(tmp_path):
    return write_folders(tmp_path / "my shapes", *shapes())


def test_train_evaluate_predict(run_cli, data, tmp_path):
    write_folders(tmp_path / "new", *shapes(5, seed=1))
    trained = run_cli("train", data, *QUICK, "--test", "new", "--json").json
    assert (trained["model"], trained["classes"], trained["images"]) == ("my shapes.onnx", NAMES, 120)
    assert trained["skipped"] == []
    assert min(trained["validation_accuracy"], trained["test_accuracy"]) > 0.9
    scored = run_cli("evaluate", trained["model"], "new", "--json").json
    assert (scored["accuracy"], scored["images"]) == (trained["test_accuracy"], 15)
    (answer,) = run_cli("predict", trained["model"], "new/dot/5.png", "--json").json["predictions"]
    assert (Path(answer["source"]), answer["label"]) == (Path("new/dot/5.png"), "dot")
    assert set(answer) == {"source", "label", "confidence", "verdict", "unfamiliarity"}

    again = run_cli("train", data, *QUICK)
    assert "95% interval" in again.out
    assert "tellapart predict 'my shapes-2.onnx'" in again.out


def test_demo(run_cli):
    result = run_cli("demo", "--json").json
    assert result["test_accuracy"] > 0.96
    assert Path(result["model"]).is_file()


def test_a_table_of_answers(run_cli, shapes_model, data):
    (data / "bar" / "0.png").rename("=猫.png")
    (data / "bar" / "empty.png").touch()
    for _ in range(2):  # an earlier table may be replaced, even among the inputs
        result = run_cli("predict", shapes_model, "=猫.png", data, "-o", data / "answers.csv")
        assert (result.status, result.out) == (0, "")
    assert "empty.png" in result.err
    with (data / "answers.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert (len(rows), rows[0]["source"], rows[0]["label"]) == (120, "'=猫.png", "bar")


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["train", "absent"], 1, "absent"),
        (["train", "my shapes", "-o", "absent/model.onnx"], 1, "Cannot write"),
        (["train", "my shapes", "-o", "my shapes/bar/0.png"], 2, "input"),
        (["train", "my shapes", "--recipe", "lenet", "--set", "rat=1"], 2, "Did you mean rate"),
        (["train", "my shapes", "--set", "steps=many"], 2, "whole number"),
        (["train", "my shapes", "--set", "steps"], 2, "NAME=VALUE"),
        (["train", "my shapes", "--effort", "heroic"], 2, "fast, normal, best"),
        (["train", "my shapes", "--device", "abacus"], 2, "cpu"),
        (["train", "my shapes/bar"], 1, "class"),
        (["predict", "digits", "my shapes/dot", "-o", "my shapes/bar/0.png"], 2, "may be an input"),
        (["predict", "absent.onnx", "my shapes"], 1, "absent.onnx"),
        (["predict", "my shapes/bar/0.png", "my shapes"], 1, "not an ONNX model"),
    ],
)
def test_mistakes_get_one_message(run_cli, data, words, status, message):
    result = run_cli(*words)
    assert (result.status, result.out) == (status, "")
    assert message in result.err
    assert len(result.err.splitlines()) <= 2
    assert not list(Path().glob("*.onnx"))


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [(["--help"], {"numpy"}), (["predict"], {"torch", "onnx", "sklearn", "pyarrow", "numba"})],
)
def test_commands_import_only_what_they_need(shapes_model, data, words, unwanted):
    arguments = [shapes_model, data / "bar" / "0.png"] if words == ["predict"] else []
    command = [sys.executable, "-X", "importtime", "-m", "tellapart", *words, *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert not unwanted & {line.rpartition("|")[2].strip() for line in log.splitlines()}
