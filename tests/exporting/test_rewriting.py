import numpy as np
import onnx
import pytest
from onnx import TensorProto

from tellapart.exporting.checking import answer, drawn_images
from tellapart.exporting.rewriting import plain_model
from tellapart.imaging.preparation import Preparation
from tellapart.model.assembly import full_graph
from tellapart.model.graph import Outputs
from tellapart.model.runner import Runner
from tellapart.model.trust import Trust

FORM = Preparation(4, 6, 3)
WEIGHTS = np.random.default_rng(0).integers(-64, 64, (6, 5), np.int8)


def static_scales(graph, rows):
    zero = np.uint8(128)
    levels = graph.add("QuantizeLinear", graph.add("Sub", rows, np.float32(100)), np.float32(0.5), zero)
    sums = graph.add("Cast", graph.add("MatMulInteger", levels, WEIGHTS, zero), to=TensorProto.FLOAT)
    return graph.add("Mul", sums, np.linspace(0.005, 0.01, 5, dtype=np.float32))


def stored_weights(graph, rows):
    scales, zeros = np.linspace(0.005, 0.01, 5, dtype=np.float32), np.arange(5, dtype=np.int8)
    weights = graph.add("DequantizeLinear", WEIGHTS, scales, zeros)
    product = graph.add("MatMul", rows, graph.add("Neg", weights))  # or onnxruntime would round the rows
    return graph.add("Add", product, graph.add("Cast", np.arange(5, dtype=np.float16), to=TensorProto.FLOAT))


def chosen_rows(graph, rows):
    scores = graph.add("MatMul", rows, np.linspace(1, 2, 6, dtype=np.float32) ** 0.5)
    graph.add("TopK", scores, np.array([3]))
    graph._nodes[-1].output.append("chosen")
    return graph.add("Gather", rows, "chosen")


def odd_slices_and_sums(graph, rows):
    part = graph.add("Slice", rows, *np.array([[-2, 1], [-99, 99], [0, -1], [-3, 1]]))
    return graph.add("ReduceMean", graph.add("Reshape", part, np.array([2, 2, 5])), np.array([0, -1]))


def gates(graph, rows):
    gate = graph.add("HardSigmoid", graph.add("Sub", rows, np.float32(128)), alpha=0.01)
    return graph.add("Mul", rows, graph.add("Mul", np.float32(0.5), gate))


def model_with(layer, classes):
    def network(graph, pixels):
        result = layer(graph, graph.add("Reshape", pixels, np.array([12, 6])))
        logits = graph.add("Reshape", result, np.array([1, -1]))
        return Outputs(logits, logits)

    return full_graph(network, FORM, Trust(calibration=100), classes)


@pytest.mark.parametrize(
    ("layer", "classes"),
    [(static_scales, 60), (stored_weights, 60), (chosen_rows, 18), (gates, 72), (odd_slices_and_sums, 2)],
)
def test_a_rewritten_layer_gives_the_same_values(layer, classes):
    model, pixels = model_with(layer, classes), drawn_images(FORM)[:3]
    plain = plain_model(onnx.load_from_string(model), FORM, "float32")
    assert {weight.data_type for weight in plain.graph.initializer} <= {TensorProto.FLOAT, TensorProto.INT64}
    expected = np.concatenate([Runner(model)(image[None])[0] for image in pixels])
    np.testing.assert_allclose(answer(plain.SerializeToString(), pixels)[0], expected, rtol=1e-4)


def test_a_graph_that_needs_the_original_image_is_refused():
    model = model_with(lambda graph, rows: graph.add("Cast", graph.add("Shape", "image"), to=1), 4)
    with pytest.raises(ValueError, match="before resizing"):
        plain_model(onnx.load_from_string(model), FORM, "float32")
