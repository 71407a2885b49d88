"""No output replaces what was read, whether a program or the command line asks for it."""

from pathlib import Path

import numpy as np
import pytest

import tellapart
from tellapart import TrainingError, UsageError
from tellapart.core.events import Progress
from tellapart.core.files import NewName
from tests.shapes import shapes, write_folders

QUICK = {"recipe": "mlp", "effort": "fast", "settings": {"epochs": 1}}


@pytest.fixture
def data(tmp_path, monkeypatch):
    """The same images as d.npz, as class folders, and as a list in a folder of its own."""
    monkeypatch.chdir(tmp_path)
    images, labels = shapes(20)
    np.savez("d.npz", images=images, labels=labels)
    write_folders(Path("photos"), images, labels)
    Path("lists").mkdir()
    rows = (f"../{file.as_posix()},{file.parent.name}\n" for file in sorted(Path("photos").glob("*/*")))
    Path("lists/list.csv").write_text("file,label\n" + "".join(rows))
    before = {file: file.read_bytes() for file in tmp_path.rglob("*.*")}
    yield
    assert {file: file.read_bytes() for file in before} == before


@pytest.mark.parametrize(
    ("source", "output"),
    [("d.npz", "d.npz"), ("photos", "photos/bar/0.png"), ("lists/list.csv", "photos/bar/0.png")],
)
def test_no_workflow_writes_over_its_data(data, source, output):
    with pytest.raises(UsageError):
        tellapart.train(source, output=output, **QUICK)
    with pytest.raises(UsageError):
        tellapart.train(*shapes(20), test=source, output=output, **QUICK)
    with pytest.raises(UsageError):
        tellapart.tune(source, recipe="mlp", trials=1, plot=output)
    with pytest.raises(UsageError):
        tellapart.inspect(source, sheet=output, suspects=False)
    with pytest.raises(UsageError):
        tellapart.load("digits").evaluate(source, report=output)
    with pytest.raises(UsageError):
        tellapart.load("digits").save(output)


def test_a_link_does_not_lead_an_output_onto_a_listed_image(data):
    Path("plot.png").symlink_to("photos/bar/3.png")
    with pytest.raises(UsageError):
        tellapart.tune("lists/list.csv", recipe="mlp", trials=1, plot="plot.png")


def test_a_model_remembers_its_data_whatever_that_is_named(data, monkeypatch):
    Path("data.onnx").write_bytes(Path("d.npz").read_bytes())
    model = tellapart.train("data.onnx", **QUICK)
    monkeypatch.chdir("lists")
    with pytest.raises(UsageError, match="input"):
        model.save("../data.onnx")
    model.save("model.bin")
    model.save("model.bin")  # an earlier model may go
    assert tellapart.load("model.bin").classes == model.classes


def test_a_default_name_that_is_taken_during_the_run_is_left_to_its_owner(data):
    def other_run(event):
        if not Path("d.onnx").exists() and isinstance(event, Progress) and "train" in event.stage:
            Path("d.onnx").write_bytes(b"the other run's")

    model = tellapart.train("d.npz", output=NewName("d", ".onnx"), listener=other_run, **QUICK)
    assert Path("d.onnx").read_bytes() == b"the other run's"
    assert model.path == Path("d-2.onnx")
    assert tellapart.load(model.path).classes == model.classes


def test_nothing_has_the_default_name_until_the_model_is_complete(data):
    def fail(event):
        assert not list(Path().glob("*.onnx"))
        if isinstance(event, Progress) and "train" in event.stage:
            raise TrainingError("stopped")

    with pytest.raises(TrainingError):
        tellapart.train("d.npz", output=NewName("d", ".onnx"), listener=fail, **QUICK)
    assert not list(Path().glob("*.onnx"))
