"""A graph under construction in which every shape is known, so that constants are worked out on the spot."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
import xxhash
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from tellapart.model.graph import IR_VERSION, OPSET

Constant = NDArray[Any]

_MOST_SHAPE_VALUES = 64  # a larger constant is a weight, and has no say in a shape
_LAYERS = ("Conv", "Gemm", "MatMul")  # the second input of each is its weights
_OPSETS = [helper.make_opsetid("", OPSET)]


@dataclass(frozen=True, eq=False)
class Variable:
    """A tensor that depends on the image: the graph's input, or an output of `node`."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    node: Node | None = None

    @property
    def ndim(self) -> int:
        return len(self.shape)


Value = Variable | Constant


@dataclass(frozen=True, eq=False)
class Node:
    op: str
    inputs: tuple[Value | None, ...]  # None for one that is left out
    attributes: dict[str, Any]
    outputs: list[Variable] = field(default_factory=list)


def apply(op: str, *inputs: Value | np.generic | None, **attributes: Any) -> Value:
    """The output of an operator: a constant if its inputs all are, and otherwise a new variable."""
    (output,) = apply_for_outputs(op, inputs, attributes, count=1)
    return output


def apply_for_outputs(
    op: str, inputs: tuple[Value | np.generic | None, ...], attributes: dict[str, Any], count: int
) -> list[Value]:
    """As `apply`, for an operator that has `count` outputs."""
    values = tuple(np.asarray(value) if isinstance(value, np.generic) else value for value in inputs)
    input_names = ["" if value is None else f"in{place}" for place, value in enumerate(values)]
    proto = helper.make_node(op, input_names, [f"out{place}" for place in range(count)], **attributes)
    given = {name: value for name, value in zip(input_names, values, strict=True) if value is not None}
    if not any(isinstance(value, Variable) for value in values):
        return list(map(np.asarray, ReferenceEvaluator(proto, opsets={"": OPSET}).run(None, given)))

    types = {name: _type_of(value) for name, value in given.items()}
    small = {
        name: numpy_helper.from_array(value)
        for name, value in given.items()
        if isinstance(value, np.ndarray) and value.size <= _MOST_SHAPE_VALUES
    }
    inferred = onnx.shape_inference.infer_node_outputs(onnx.defs.get_schema(op, OPSET), proto, types, small)
    node = Node(op, values, attributes)
    for name in proto.output:
        tensor = inferred[name].tensor_type
        shape = tuple(dimension.dim_value for dimension in tensor.shape.dim)
        if not tensor.HasField("shape") or 0 in shape:
            raise ValueError(f"the shape that its {op} gives is not fixed")
        node.outputs.append(Variable(helper.tensor_dtype_to_np_dtype(tensor.elem_type), shape, node))
    return list(node.outputs)


def made_by(op: str, value: Value | None) -> Node | None:
    """The node that gives this value, if it is an `op`."""
    if isinstance(value, Variable) and value.node and value.node.op == op:
        return value.node
    return None


def to_model(
    inputs: Mapping[str, Variable], outputs: Mapping[str, Variable], producer: str
) -> onnx.ModelProto:
    """The nodes that lead from the named inputs to the named outputs, and no others."""
    ends = {**inputs, **outputs}
    names = {variable: name for name, variable in ends.items()}
    weights: dict[object, onnx.TensorProto] = {}

    def name_of(value: Value | None, shared: bool = False) -> str:
        if value is None:
            return ""
        if isinstance(value, Variable):
            return names.setdefault(value, f"v{len(names)}")
        key: object = len(weights)
        if shared:
            key = (value.dtype, value.shape, xxhash.xxh3_128_digest(value.tobytes()))
        if key not in weights:
            weights[key] = numpy_helper.from_array(value, f"w{len(weights)}")
        return weights[key].name

    nodes = []
    for node in _in_running_order(list(outputs.values())):
        # An unrolled loop repeats its layers, so their weights are stored once. Any other constant is copied
        # for each use, since OpenCV 4 makes a layer of it, and then cannot use it again.
        is_layer = node.op in _LAYERS
        used = [name_of(value, shared=is_layer and place == 1) for place, value in enumerate(node.inputs)]
        made = list(map(name_of, node.outputs))
        nodes.append(helper.make_node(node.op, used, made, name=made[0], **node.attributes))
    declared = {name: helper.make_value_info(name, _type_of(variable)) for name, variable in ends.items()}
    graph = helper.make_graph(
        nodes, producer, [declared[name] for name in inputs], [declared[name] for name in outputs]
    )
    model = helper.make_model(graph, opset_imports=_OPSETS, ir_version=IR_VERSION, producer_name=producer)
    model.graph.initializer.extend(weights.values())
    return model


def _in_running_order(outputs: list[Variable]) -> list[Node]:
    """Each node after those that it reads. A deep network would overflow Python's stack, so this loops."""
    done: dict[Node, None] = {}
    pending = [variable.node for variable in outputs if variable.node]
    while pending:
        sources = (value.node for value in pending[-1].inputs if isinstance(value, Variable))
        source = next((node for node in sources if node and node not in done), None)
        if source:
            pending.append(source)
        else:
            done[pending.pop()] = None
    return list(done)


def _type_of(value: Value) -> onnx.TypeProto:
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
