"""A small builder for ONNX graphs. Writing nodes directly takes milliseconds; an exporter takes seconds."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

# Pinned, because onnx's defaults can be newer than runtimes accept. 18 is the first with antialiased Resize.
OPSET = 18
IR_VERSION = 8


class Graph:
    """Collects nodes and weights. Values are known by the names that `add` returns."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._weights: list[onnx.TensorProto] = []

    def constant(self, array: NDArray[Any] | np.generic) -> str:
        name = f"w{len(self._weights)}"
        self._weights.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def add(self, op: str, *inputs: str | NDArray[Any] | np.generic, name: str = "", **attrs: Any) -> str:
        """Append a node with one output. An input is a name, a constant, or "" for one left out."""
        output = name or f"v{len(self._nodes)}"
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        # Without names, the nodes that older runtimes fuse would clash.
        self._nodes.append(helper.make_node(op, names, [output], name=output, **attrs))
        return output

    def add_several(self, op: str, outputs: int, *inputs: str | NDArray[Any] | np.generic) -> list[str]:
        """Append a node that has several outputs."""
        first = self.add(op, *inputs)
        self._nodes[-1].output.extend(f"{first}.{number}" for number in range(1, outputs))
        return list(self._nodes[-1].output)

    def to_model(
        self, inputs: Sequence[onnx.ValueInfoProto], outputs: Sequence[onnx.ValueInfoProto]
    ) -> onnx.ModelProto:
        return helper.make_model(
            helper.make_graph(self._nodes, "tellapart", inputs, outputs, self._weights),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="tellapart",
        )


class Outputs(NamedTuple):
    logits: str  # N x classes
    features: str  # N x D, what the last layer reads


# Writes a trained network into a graph. The string names its input: prepared pixels as
# float32, N x C x H x W, from 0 to 255.
Network = Callable[[Graph, str], Outputs]
