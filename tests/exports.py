"""What must hold for the export of any model."""

from importlib.util import find_spec

import numpy as np
import onnx
import pytest

import tellapart
from benchmarks.runtime_client import in_openvino
from tellapart.exporting.checking import answer, as_input, drawn_images
from tellapart.exporting.rewriting import rounds_to_integers


def assert_exports(model, folder, input_type="float32"):
    """The export is plain, and answers as the model does: in onnxruntime, and then in OpenVINO."""
    path = folder / "plain.onnx"
    described = tellapart.export(model, path, input_type=input_type).input
    plain = onnx.shape_inference.infer_shapes(onnx.load(path), strict_mode=True)
    onnx.checker.check_model(plain)
    (image,) = plain.graph.input
    assert tuple(side.dim_value for side in image.type.tensor_type.shape.dim) == described.shape
    for node in plain.graph.node:
        assert not any(word in node.op_type for word in ("Scan", "Resize", "Integer", "Linear", "Shape"))
        set_attributes = {one.name for one in node.attribute if one.i or any(one.ints)}
        assert not {"count_include_pad", "pads"} <= set_attributes  # OpenCV 4 would leave the padding out
    types = {value.type.tensor_type.elem_type for value in plain.graph.value_info}
    types |= {weight.data_type for weight in plain.graph.initializer}
    assert types <= {onnx.TensorProto.FLOAT, onnx.TensorProto.BOOL, onnx.TensorProto.INT64}  # indices

    pixels = drawn_images(model.card.preparation)
    expected, (probabilities, unfamiliarity) = model.file.answer(pixels), answer(path.read_bytes(), pixels)
    tolerance = 0.05 if rounds_to_integers(onnx.load_from_string(model.file.content).graph) else 1e-4
    assert np.abs(probabilities - expected.probabilities).mean() < tolerance
    np.testing.assert_allclose(unfamiliarity, expected.unfamiliarity, rtol=2 * tolerance, atol=2 * tolerance)

    if not find_spec("openvino"):
        pytest.skip("OpenVINO is not installed, so the export ran only in onnxruntime")
    _, run = in_openvino(str(path))
    for row, image in enumerate(as_input(pixels, input_type)):
        outputs = run(image[None])
        np.testing.assert_allclose(outputs[0][0], probabilities[row], atol=1e-3)
        np.testing.assert_allclose(outputs[1][0], unfamiliarity[row], rtol=1e-3, atol=1e-3)
