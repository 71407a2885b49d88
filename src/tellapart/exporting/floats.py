"""Integer operators, redone in floats.

A quantised tensor becomes the same levels as float32, without the rounding. Each function takes an operator's
inputs and attributes, in ONNX's order and by ONNX's names.
"""

from typing import Any

import numpy as np
from onnx import helper

from tellapart.exporting.fixed_graph import Value, apply, made_by
from tellapart.exporting.folding import add, multiply

_ZERO = np.zeros((), np.uint8)  # the zero point, where none is given
_ONE = np.ones((), np.float32)


def quantize(x: Value, scale: Value, zero: Any = _ZERO, axis: int = 1) -> Value:
    """Levels still stop at the ends of their type, since that can stand for a ReLU."""
    steps = _divided(x, _along(scale, axis, x.ndim))
    return _as_levels(steps, _along(zero, axis, x.ndim))


def dequantize(levels: Value, scale: Value, zero: Any = _ZERO, axis: int = 1) -> Value:
    return multiply(_centred(levels, _along(zero, axis, levels.ndim)), _along(scale, axis, levels.ndim))


def quantize_dynamically(x: Value) -> list[Value]:
    """The levels, scale and zero point. Nothing is cut off or rounded, so any scale will do."""
    return [x, _ONE, _ZERO]


def multiply_matrices(left: Value, right: Value, left_zero: Any = _ZERO, right_zero: Any = _ZERO) -> Value:
    return apply("MatMul", _centred(left, _along(left_zero, -2, left.ndim)), _centred(right, right_zero))


def convolve(
    levels: Value,
    scale: Any,
    zero: Any,
    filters: Value,
    filter_scale: Any,
    filter_zero: Any,
    output_scale: Any,
    output_zero: Any,
    bias: Any = None,
    **sliding: Any,
) -> Value:
    gain = scale * filter_scale / output_scale
    weights = dequantize(filters, gain, filter_zero, axis=0)
    offsets = [] if bias is None else [dequantize(bias, gain, axis=0)]
    return _as_levels(apply("Conv", _centred(levels, zero), weights, *offsets, **sliding), output_zero)


def cast(x: Value, to: int) -> Value:
    """A cast to the same type is dropped, and a sum that went by way of integers stays in floats."""
    dtype = helper.tensor_dtype_to_np_dtype(to)
    if x.dtype == dtype:
        return x
    total = made_by("ReduceSum", x)
    to_integers = made_by("Cast", total.inputs[0]) if total else None
    if total and to_integers and (terms := to_integers.inputs[0]) is not None and terms.dtype == dtype:
        return apply("ReduceSum", terms, *total.inputs[1:], **total.attributes)
    return apply("Cast", x, to=to)


def _as_levels(steps: Value, zero: Any) -> Value:
    """From steps on either side of the zero point, to levels within the range of its type."""
    limits = np.iinfo(zero.dtype)
    if zero.size > 1:
        levels = add(steps, zero.astype(np.float32))
        return apply("Clip", levels, np.float32(limits.min), np.float32(limits.max))
    least, most = (np.float32(limit - int(zero)) for limit in (limits.min, limits.max))
    return add(apply("Clip", steps, least, most), zero.astype(np.float32))


def _centred(levels: Value, zero: Any) -> Value:
    if isinstance(levels, np.ndarray):
        levels = levels.astype(np.float32)
    return add(levels, np.asarray(-zero.astype(np.float32)))


def _divided(x: Value, scale: Value) -> Value:
    return multiply(x, np.asarray(1 / scale)) if isinstance(scale, np.ndarray) else apply("Div", x, scale)


def _along(parameter: Value, axis: int, rank: int) -> Value:
    """A scale or zero point, shaped to broadcast along one axis of a tensor."""
    if isinstance(parameter, np.ndarray) and (parameter == parameter.flat[0]).all():
        return np.asarray(parameter.flat[0])
    shape = np.ones(rank, np.int64)
    shape[axis] = -1
    return apply("Reshape", parameter, shape)
