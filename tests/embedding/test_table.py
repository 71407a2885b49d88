"""What every family of backbones must do."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.helper import make_tensor_value_info

import tellapart
from tellapart.core.events import ignore
from tellapart.embedding import Backbone, embed, table
from tellapart.embedding.extractor import Extractor
from tellapart.embedding.translation import OPERATORS
from tellapart.embedding.weights import find_weights
from tellapart.imaging.preparation import Preparation
from tellapart.model.assembly import bare_graph
from tellapart.model.graph import Graph, Outputs
from tellapart.model.runner import Runner
from tests.shapes import shapes
from tests.tiny_backbone import write_backbone, write_resnet

# What writes a tiny member of each family.
WRITERS = {"dinov2": write_backbone, "timm": write_resnet}


@pytest.mark.parametrize("name", table.FAMILIES)
@pytest.mark.parametrize("form", [Preparation(16, 16, 3), Preparation(12, 20, 1)], ids=["colour", "grey"])
def test_a_family_keeps_the_contract(name, form, tmp_path):
    family, backbone = table.FAMILIES[name], Backbone(WRITERS[name](tmp_path / "private"), size=64)
    assert find_weights(backbone.name, ignore).family is family
    pixels = np.random.default_rng(0).integers(0, 256, (7, form.height, form.width, form.channels), np.uint8)
    pixels[3] = 255

    extractor = Extractor(backbone, form)
    features = extractor.embed(pixels)
    assert (features.shape, features.dtype) == ((7, extractor.width), np.float32)
    assert np.isfinite(features * extractor.emphasis).all()
    assert len(np.unique(features, axis=0)) == 7

    # A model file gives the very features that its head learnt from, whatever the batch.
    saved = bare_graph(lambda graph, image: Outputs(*[extractor.add_to(graph, image)] * 2), form)
    np.testing.assert_array_equal(Runner(saved)(pixels)[1], features)
    np.testing.assert_array_equal(Runner(saved)(pixels[5:6])[1], features[5:6])
    for path in (tmp_path.name, "site-packages", "exported.py"):
        assert path.encode() not in saved

    # The same graph again, or the cache would never be hit.
    events = []
    embed(pixels, backbone, events.append)
    assert not events

    model = onnx.load_from_string(saved)
    onnx.checker.check_model(model)
    body = next(node for node in model.graph.node if node.op_type == "Scan").attribute[0].g
    assert {node.domain for node in body.node} == {""}
    if family.runs_on_gpu:
        assert {node.op_type for node in body.node} <= OPERATORS.keys()


@pytest.mark.parametrize("name", table.FAMILIES)
def test_a_family_that_is_not_installed_is_refused_before_images_are_read(name, tmp_path, monkeypatch):
    folder, events = WRITERS[name](tmp_path), []
    monkeypatch.setitem(table.FAMILIES, name, replace(table.FAMILIES[name], needs=("an_absent_module",)))
    with pytest.raises(tellapart.MissingExtraError, match='"train" extra'):
        tellapart.train(*shapes(5), recipe="transfer", settings={"backbone": folder}, listener=events.append)
    assert not events


def build(weights, backbone, form, listener):
    """This module is a whole family: its features are the pixels."""
    graph, shape = Graph(), [form.channels, form.height, form.width]
    graph.add("Reshape", "image", np.array([-1]), name="features")
    image = make_tensor_value_info("image", onnx.TensorProto.FLOAT, shape)
    features = make_tensor_value_info("features", onnx.TensorProto.FLOAT, [int(np.prod(shape))])
    return table.Body(graph.to_model([image], [features]).graph)


def test_a_new_family_is_one_module_and_one_row(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "FAMILIES", {"toy": table.Family(__name__, "toy_.*"), **table.FAMILIES})
    folder = write_backbone(tmp_path)
    config = {"architecture": "toy_net", "pretrained_cfg": {}}
    Path(folder, "config.json").write_text(json.dumps(config), encoding="utf-8")
    model = tellapart.train(*shapes(20), recipe="transfer", settings={"backbone": folder, "size": 28})
    assert model.card.backbone["name"] == "local toy_net"
    assert model.evaluate(*shapes(10, seed=1)).accuracy > 0.8
