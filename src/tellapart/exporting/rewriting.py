"""From a model's graph to a plain one: one image of the model's size, floats inside, and no loops.

The old graph is replayed node by node. An operator in `_RULES` is replaced by what its rule makes, and any
other is kept as it is. So nothing here knows one recipe from another.
"""

from collections import ChainMap
from collections.abc import Callable, MutableMapping, Sequence
from typing import Any, Literal

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tellapart.exporting import floats, folding, portable
from tellapart.exporting.fixed_graph import Value, Variable, apply, apply_for_outputs, to_model
from tellapart.imaging.preparation import Preparation

InputType = Literal["float32", "uint8"]
Scope = MutableMapping[str, Value]  # what each name in the old graph has become

INPUT = "image"
OUTPUTS = ("probabilities", "unfamiliarity")
PRODUCER = "tellapart export"

_RULES: dict[str, Callable[..., Value | list[Value]]] = {
    "Identity": lambda x: x,
    "Shape": lambda x, start=0, end=None: np.array(x.shape[start:end], np.int64),
    "Add": folding.add,
    "Cast": floats.cast,
    "QuantizeLinear": floats.quantize,
    "DequantizeLinear": floats.dequantize,
    "DynamicQuantizeLinear": floats.quantize_dynamically,
    "MatMulInteger": floats.multiply_matrices,
    "QLinearConv": floats.convolve,
    **portable.RULES,
}


def plain_model(model: onnx.ModelProto, form: Preparation, input_type: InputType) -> onnx.ModelProto:
    """Raises `ValueError` if the graph cannot be made plain."""
    if input_type == "uint8":
        image = Variable(np.dtype(np.uint8), (1, form.height, form.width, form.channels))
        pixels = apply("Transpose", apply("Cast", image, to=TensorProto.FLOAT), perm=[0, 3, 1, 2])
    else:
        pixels = image = Variable(np.dtype(np.float32), (1, form.channels, form.height, form.width))

    # The first Resize ends the steps that bring any image to the model's form. The caller takes those over.
    nodes = list(model.graph.node)
    resize = [node.op_type for node in nodes].index("Resize")
    scope = _weights_of(model.graph) | {nodes[resize].output[0]: pixels}
    _replay(nodes[resize + 1 :], scope)
    outputs: dict[str, Any] = {name: scope[name] for name in OUTPUTS}
    return to_model({INPUT: image}, outputs, PRODUCER)


def rounds_to_integers(graph: onnx.GraphProto) -> bool:
    """Whether the graph has 8-bit layers, whose rounding its plain form lacks."""
    bodies = [entry.g for node in graph.node for entry in node.attribute if entry.HasField("g")]
    quantises = any("quantize" in node.op_type.lower() for node in graph.node)
    return quantises or any(map(rounds_to_integers, bodies))


def _replay(nodes: Sequence[onnx.NodeProto], scope: Scope) -> None:
    """Add the outputs of each node to the scope."""
    for node in nodes:
        if any(name and name not in scope for name in node.input):
            raise ValueError(f"its {node.op_type} reads the image as it was before resizing")
        inputs: tuple[Any, ...] = tuple(scope[name] if name else None for name in node.input)
        attributes = {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}
        if node.op_type == "Scan":
            made = _unrolled(inputs, attributes["body"], scope)
        elif node.op_type in _RULES:
            result = _RULES[node.op_type](*inputs, **attributes)
            made = result if isinstance(result, list) else [result]
        else:
            made = apply_for_outputs(node.op_type, inputs, attributes, len(node.output))
        scope.update(zip(node.output, made, strict=True))


def _unrolled(batches: Sequence[Value], body: onnx.GraphProto, outer: Scope) -> list[Value]:
    """A Scan's outputs, with its body replayed for each row of its inputs: an image, and any mirror of it."""
    weights, results = _weights_of(body), []
    for row in range(batches[0].shape[0]):
        given = {entry.name: _row(batch, row) for entry, batch in zip(body.input, batches, strict=True)}
        scope = ChainMap(given, weights, outer)
        _replay(body.node, scope)
        results.append([scope[entry.name] for entry in body.output])
    return [_stacked(rows) for rows in zip(*results, strict=True)]


def _row(batch: Value, row: int) -> Value:
    if batch.shape[0] > 1:
        batch = apply("Slice", batch, np.array([row]), np.array([row + 1]), np.array([0]))
    return portable.reshape(batch, batch.shape[1:])


def _stacked(rows: Sequence[Value]) -> Value:
    batches = [portable.reshape(row, (1, *row.shape)) for row in rows]
    return apply("Concat", *batches, axis=0) if len(batches) > 1 else batches[0]


def _weights_of(graph: onnx.GraphProto) -> dict[str, Value]:
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
