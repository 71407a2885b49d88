"""DINOv2's ONNX graph, run node by node in PyTorch, which can use a GPU.

So the network is defined once. It rounds wherever the graph does: a head then learns from features that are
as noisy as the saved model's, and as near to them as another processor's would be.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from torch import Tensor
from torch.nn import functional

from tellapart.core.dataset import Floats, Pixels

_SHRINK = 2.0**-10  # keeps a sum of integer products inside half precision's range


def _quantise(x: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
    return ((x / scale).round() + zero).clamp(0, 255)


def _quantise_by_range(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    low, high = x.amin().clamp(max=0), x.amax().clamp(min=0)
    scale = ((high - low) / 255).clamp(min=1e-20)
    zero = (-low / scale).round()
    return _quantise(x, scale, zero), scale, zero


def _integer_product(levels: Tensor, weight: Tensor, zero: Tensor) -> Tensor:
    """Half precision holds both factors exactly."""
    return (((levels - zero) * _SHRINK).to(weight.dtype) @ weight).float() / _SHRINK


def _gather(x: Tensor, places: int | list[int] | Tensor, axis: int = 0) -> Tensor:
    return x[(slice(None),) * axis + (places,)]


def _slice(x: Tensor, starts: list[int], ends: list[int], axes: Sequence[int] = (0,)) -> Tensor:
    return x.narrow(axes[0], starts[0], ends[0] - starts[0])


def _normalise(x: Tensor, gain: Tensor, bias: Tensor | None = None, epsilon: float = 1e-5) -> Tensor:
    return functional.layer_norm(x, gain.shape, gain, bias, epsilon)


# Each covers what dinov2.py, merging.py and integer.py ask of it, and no more.
OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": torch.add,
    "ArgMax": lambda x, axis: x.argmax(axis, keepdim=True),
    "Cast": lambda x, to: x.float(),
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Div": torch.div,
    "DynamicQuantizeLinear": _quantise_by_range,
    "Equal": torch.eq,
    "Erf": torch.erf,
    "Gather": _gather,
    "Greater": torch.gt,
    "Identity": lambda x: x,
    "LayerNormalization": _normalise,
    "Log": torch.log,
    "MatMul": torch.matmul,
    "MatMulInteger": _integer_product,
    "Max": torch.maximum,
    "Mul": torch.mul,
    "QuantizeLinear": lambda x, scale, zero, axis: _quantise(x, scale[:, None], zero[:, None]),
    "ReduceMax": lambda x, axes, keepdims=1: x.amax(axes, bool(keepdims)),
    "ReduceMean": lambda x, axes, keepdims=1: x.mean(axes, bool(keepdims)),
    "ReduceSum": lambda x, axes: x.sum(axes, keepdim=True),
    "Reshape": torch.reshape,
    "Slice": _slice,
    "Softmax": lambda x: x.softmax(-1),
    "Sqrt": torch.sqrt,
    "Sub": torch.sub,
    "TopK": lambda x, count: tuple(x.topk(*count)),
    "Transpose": lambda x, perm=(1, 0): x.permute(perm),
    "Unsqueeze": lambda x, axes: x.unsqueeze(*axes),
}


def translate(body: onnx.GraphProto, device: str) -> Callable[[Tensor], Tensor]:
    """From images on the device, N x C x H x W, to their features."""
    constants = {weight.name: _constant(numpy_helper.to_array(weight), device) for weight in body.initializer}
    last_use = {name: number for number, node in enumerate(body.node) for name in node.input}
    nodes = [
        (
            OPERATORS[node.op_type],
            list(node.input),
            list(node.output),
            {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute},
            [name for name in set(node.input) if last_use[name] == number],
        )
        for number, node in enumerate(body.node)
    ]

    def one_image(image: Tensor) -> Tensor:
        values = constants | {body.input[0].name: image}
        for operator, inputs, outputs, attributes, spent in nodes:
            result = operator(*(values[name] for name in inputs), **attributes)
            values.update(zip(outputs, result if isinstance(result, tuple) else [result], strict=True))
            for name in spent:
                del values[name]
        return values[body.output[0].name]

    return torch.vmap(one_image)


def runner(body: onnx.GraphProto, device: str) -> Callable[[Pixels], Floats]:
    network = translate(body, device)

    def run(images: Pixels) -> Floats:
        batch = torch.from_numpy(images.copy()).to(device)
        return network(batch.permute(0, 3, 1, 2).float()).numpy(force=True)

    return run


def _constant(array: NDArray[Any], device: str) -> Any:
    if array.dtype == np.int64:  # a shape, an axis or a place
        return array.tolist()
    return torch.tensor(
        array, dtype=torch.float16 if array.dtype == np.int8 else torch.float32, device=device
    )
