import numpy as np
import onnx
import pytest
import torch
from onnx.reference import ReferenceEvaluator

import tellapart
from tellapart.embedding.integer import WEIGHT_LIMIT
from tellapart.imaging.preparation import Preparation
from tellapart.model.assembly import bare_graph
from tellapart.model.runner import Runner
from tellapart.recipes.convnet import recipe
from tellapart.recipes.convnet.network import ConvNet, parse_layers
from tellapart.recipes.loop import as_batch
from tests.shapes import shapes


def in_integers(shape):
    """Images, the logits of a network in floats, and its graph in integers."""
    images = np.random.default_rng(0).integers(0, 256, (6, *shape), np.uint8)
    batch = as_batch(torch.tensor(images))
    network = ConvNet(parse_layers("8k4sp 8k3pr 8k3pr 16k3pm 8k3p", 1), (shape[2], *shape[:2]), 4, seed=0)
    with torch.no_grad():
        network.head.normal_(std=0.01, generator=torch.Generator().manual_seed(0))
        network(batch)  # moves the norms' running statistics
        network.blocks[3].weight[0] = 0  # a filter that has died away, and leaves only its bias
        network.blocks[3].bias[0] = 1
        network.write_in_integers(batch)
        return images, network(batch).numpy(), bare_graph(network.write, Preparation(*shape))


@pytest.mark.parametrize("shape", [(28, 28, 1), (33, 21, 3), (3, 200, 1), (1, 1, 3)])
def test_integers_give_nearly_the_answers_of_floats(shape):
    images, expected, graph = in_integers(shape)
    np.testing.assert_allclose(Runner(graph)(images)[0], expected, atol=0.03 * np.abs(expected).max())
    weights = map(onnx.numpy_helper.to_array, onnx.load_from_string(graph).graph.initializer)
    assert max(np.abs(weight).max() for weight in weights if weight.dtype == np.int8) <= WEIGHT_LIMIT


def test_rounding_falls_alike_in_any_batch_and_in_another_runtime():
    images, _, graph = in_integers((16, 16, 3))
    run, model = Runner(graph), onnx.load_from_string(graph)
    features = run(images)[1]
    assert (np.concatenate([run(image[None])[1] for image in images]) == features).all()
    model.opset_import[0].version = 19  # the reference lacks an earlier DequantizeLinear
    assert (ReferenceEvaluator(model).run(None, {"image": images})[1] == features).all()


def test_a_costly_network_is_saved_in_integers_and_still_knows_its_limits(monkeypatch):
    monkeypatch.setattr(recipe, "INTEGER_COST", 0)
    model = tellapart.train(*shapes(200), recipe="convnet", effort="fast", ink=False)
    assert "QLinearConv" in {node.op_type for node in onnx.load_from_string(model.file.content).graph.node}
    images, labels = shapes(50, seed=1)
    assert model.evaluate(images, labels).accuracy > 0.95
    noise = np.random.default_rng(0).integers(0, 256, images[:10].shape, np.uint8)
    assert {answer.verdict for answer in model.predict(noise)} == {"unfamiliar"}
