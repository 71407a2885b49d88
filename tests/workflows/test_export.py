import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

import tellapart
from tellapart.exporting import rewriting
from tellapart.recipes.convnet import recipe
from tests.exports import assert_exports
from tests.shapes import shapes
from tests.tiny_backbone import write_backbone

STORED = Path(__file__).parents[1] / "model"


@pytest.mark.parametrize(
    ("model", "input_type"),
    [("digits", "uint8"), (STORED / "format-1.onnx", "float32"), (STORED / "format-3-labels.onnx", "uint8")],
)
def test_released_models(model, input_type, tmp_path):
    assert_exports(tellapart.load(model), tmp_path, input_type)


def test_an_8_bit_convnet_of_wide_colour_images(tmp_path, monkeypatch):
    monkeypatch.setattr(recipe, "INTEGER_COST", 0)
    images, labels = shapes()
    wide = np.concatenate([images, images // 2, ~images], axis=3).repeat(2, axis=2)
    model = tellapart.train(wide, labels, recipe="convnet", settings={"steps": 30, "width": 0.3})
    assert b"QLinearConv" in model.file.content
    assert_exports(model, tmp_path, "uint8")


def test_a_mirror_does_not_double_the_weights(tmp_path):
    settings = {"size": 28, "mirror": True, "backbone": write_backbone(tmp_path / "backbone")}
    model = tellapart.train(*shapes(10), recipe="transfer", settings=settings)
    assert Path(tellapart.export(model, tmp_path / "a.onnx").output).stat().st_size < 4 * len(
        model.file.content
    )
    assert_exports(model, tmp_path)


def test_it_says_how_to_prepare_the_input(run_cli):
    text = run_cli("export", "digits", "plain.onnx").out
    for fact in ("float32, 1 x 1 x 28 x 28", "grey", "redraw its ink: level 255 on a ground of 0", "0, 1, 2"):
        assert fact in text
    assert "scale 0 to 0 and 4095 to 255" in run_cli("export", STORED / "format-2.onnx", "plain.onnx").out

    result = run_cli("export", "digits", "plain.onnx", "--input-type", "uint8", "--json").json
    assert result["input"]["shape"] == [1, 28, 28, 1] and result["check"]["largest_difference"] < 1e-4
    assert result["thresholds"]["accept"] == tellapart.load("digits").card.thresholds.accept
    (stored,) = onnx.load("plain.onnx").metadata_props
    assert all(json.loads(stored.value)[key] == result[key] for key in ("input", "classes", "thresholds"))


def test_no_model_is_lost(run_cli):
    for name in ("model.onnx", "other.onnx"):
        shutil.copy(STORED / "format-1.onnx", name)
    Path("link.onnx").symlink_to("model.onnx")
    for words in (["model.onnx", "--overwrite"], ["link.onnx", "--overwrite"], ["other.onnx"]):
        assert run_cli("export", "model.onnx", *words).status == 2
        assert Path(words[0]).read_bytes() == (STORED / "format-1.onnx").read_bytes()
    assert run_cli("export", "model.onnx", "other.onnx", "--overwrite").status == 0


def test_mistakes_get_a_message(run_cli):
    assert "float32 or uint8" in run_cli("export", "digits", "plain.onnx", "--input-type", "int8").err
    run_cli("export", "digits", "plain.onnx")
    for command in ("predict", "export"):
        ran = run_cli(command, "plain.onnx", "other.onnx")
        assert ran.status == 1 and "is from `tellapart export`" in ran.err


def test_an_export_that_answers_differently_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setitem(rewriting._RULES, "Relu", lambda x: x)
    with pytest.raises(tellapart.ModelError, match="gives other answers"):
        tellapart.export("digits", tmp_path / "plain.onnx")
    assert not list(tmp_path.iterdir())
