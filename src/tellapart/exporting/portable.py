"""Other ways to write the operators that OpenCV 4 refuses or gets wrong."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from tellapart.exporting import folding
from tellapart.exporting.fixed_graph import Constant, Value, apply, apply_for_outputs, made_by

_REDUCTIONS = ("Sum", "SumSquare", "Mean", "Min", "Max", "L1", "L2", "LogSumExp")


def reshape(x: Value, shape: Sequence[int]) -> Value:
    """With every side spelt out. Two in a row become one."""
    earlier = made_by("Reshape", x)
    if earlier and earlier.inputs[0] is not None:
        x = earlier.inputs[0]
    return x if x.shape == tuple(shape) else apply("Reshape", x, np.array(shape, np.int64))


def _as_reshape(op: str, x: Value, *others: Value, **attributes: Any) -> Value:
    """OpenCV holds a vector as a column, and so miscounts the axes that these operators add and remove."""
    return reshape(x, apply(op, x, *others, **attributes).shape)


def _reduce(op: str, x: Value, axes: Any = None, **attributes: Any) -> Value:
    """OpenCV adds up the wrong values when it reduces three axes at once, so several become one."""
    direct = apply(op, x, axes, **attributes)
    reduced = list(range(x.ndim)) if axes is None else sorted(int(axis) % x.ndim for axis in axes)
    if len(reduced) == 1:
        return direct
    order = [axis for axis in range(x.ndim) if axis not in reduced] + reduced
    if order != sorted(order):
        x = apply("Transpose", x, perm=order)
    rows = reshape(x, (math.prod(direct.shape), math.prod(x.shape[-len(reduced) :])))
    return reshape(apply(op, rows, np.array([1])), direct.shape)


def _slice(x: Value, starts: Constant, ends: Constant, axes: Any = None, steps: Any = None) -> Value:
    """One axis at a time. OpenCV cannot step backwards, as a mirror does, so a step becomes a Gather."""
    for place, axis in enumerate(range(len(starts)) if axes is None else axes):
        step = 1 if steps is None else steps[place]
        kept = np.arange(x.shape[axis])[starts[place] : ends[place] : step]
        if step != 1:
            x = apply("Gather", x, kept, axis=int(axis))
        elif len(kept) < x.shape[axis]:
            x = apply("Slice", x, kept[:1], kept[-1:] + 1, np.array([axis % x.ndim]))
    return x


def _gather(x: Value, indices: Value, axis: int = 0) -> Value:
    """OpenCV loses count of the axes when a single index removes one, so that becomes a Slice."""
    direct = apply("Gather", x, indices, axis=axis)
    if not (isinstance(indices, np.ndarray) and indices.ndim == 0):
        return direct
    start = indices[None] % x.shape[axis]
    return reshape(_slice(x, start, start + 1, [axis]), direct.shape)


def _hard_sigmoid(x: Value, alpha: float = 0.2, beta: float = 0.5) -> Value:
    """OpenCV takes any product with one for a HardSwish, even a gate on another tensor."""
    line = apply("Add", apply("Mul", x, np.float32(alpha)), np.float32(beta))
    return apply("Clip", line, np.float32(0), np.float32(1))


def _multiply(x: Value, factor: Value) -> Value:
    """OpenCV crashes on a GELU that is written x * (0.5 * gate), so a constant factor comes last."""
    inner = made_by("Mul", factor)
    if inner and isinstance(inner.inputs[0], np.ndarray):
        return apply("Mul", apply("Mul", x, inner.inputs[1]), inner.inputs[0])
    return folding.multiply(x, factor)


def _top_k(x: Value, count: Constant, axis: int = -1, **attributes: Any) -> list[Value]:
    """OpenCV crashes on a vector, so that becomes a row."""
    if x.ndim > 1:
        return apply_for_outputs("TopK", (x, count), attributes | {"axis": axis}, count=2)
    return [reshape(row, (count.item(),)) for row in _top_k(reshape(x, (1, *x.shape)), count, **attributes)]


def _average_pool(x: Value, **attributes: Any) -> Value:
    """OpenCV leaves the padding out of an average even when it is to count, so a convolution stands in."""
    counts_padding = attributes.get("count_include_pad") and any(attributes.get("pads", ()))
    if not counts_padding or attributes.get("ceil_mode"):
        return apply("AveragePool", x, **attributes)
    channels, window = x.shape[1], attributes["kernel_shape"]
    filters = np.full((channels, 1, *window), 1 / math.prod(window), np.float32)
    kept = {name: attributes[name] for name in ("kernel_shape", "pads", "strides") if name in attributes}
    return apply("Conv", x, filters, group=channels, **kept)


RULES: dict[str, Callable[..., Value | list[Value]]] = {
    **{op: partial(_as_reshape, op) for op in ("Reshape", "Flatten", "Squeeze", "Unsqueeze")},
    **{f"Reduce{kind}": partial(_reduce, f"Reduce{kind}") for kind in _REDUCTIONS},
    "AveragePool": _average_pool,
    "Gather": _gather,
    "HardSigmoid": _hard_sigmoid,
    "Mul": _multiply,
    "Slice": _slice,
    "TopK": _top_k,
}
