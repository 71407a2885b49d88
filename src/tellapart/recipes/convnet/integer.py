"""Convolutions in 8-bit integers, which most processors run two or three times as fast as floats.

Between layers, values are levels from 0 to 255. Every sum and product here is exact in float32, so rounding
falls the same way in any runtime and in any batch.
"""

from typing import Any, NamedTuple

import numpy as np

from tellapart.core.dataset import Floats
from tellapart.embedding.integer import WEIGHT_LIMIT
from tellapart.model.graph import Graph

HEADROOM = 1.25  # over the largest value that the sample gave; what passes it is cut off
INPUT_UNIT = 1 / 64  # of a standardised image

_AS_LEVELS = (np.float32(1), np.uint8(0))  # a scale and a zero point that change nothing
_SCALE_BITS = 5  # few, so that a sum times its scale still fits in a float32


class Units(NamedTuple):
    """What one level stands for in a layer's input and output. The first layer is given floats."""

    before: float | None
    after: float


def choose_units(peaks: list[float], residual: list[bool]) -> list[Units]:
    """From each layer's largest output. One that adds its input to its output needs one unit for both."""
    after = [HEADROOM * max(peak, 1e-3) / 255 for peak in peaks]
    for layer in reversed(range(1, len(after))):
        if residual[layer]:
            after[layer - 1] = after[layer]
    return list(map(Units, [None, *after[:-1]], after, strict=True))


def convolve(graph: Graph, x: str, weight: Floats, bias: Floats, units: Units, **attributes: Any) -> str:
    """A convolution and its ReLU, since levels stop at 0."""
    weight, bias = weight * ((units.before or INPUT_UNIT) / units.after), bias / units.after
    # The second term keeps the bias of a filter that has died away within range.
    least = np.maximum(np.abs(weight).max(axis=(1, 2, 3)) / WEIGHT_LIMIT, (1 + np.abs(bias)) / 2**18)
    fraction, exponent = np.frexp(least)
    scale = np.ldexp(np.ceil(fraction * 2**_SCALE_BITS), exponent - _SCALE_BITS)
    weight, bias = _rounded(weight / scale[:, None, None, None]), np.rint(bias / scale)
    if units.before is None:  # with so few channels, floats are quicker
        x = graph.add("Round", graph.add("Mul", x, np.float32(1 / INPUT_UNIT)))
        x = graph.add("Conv", x, weight * scale[:, None, None, None], bias * scale, **attributes)
        return graph.add("QuantizeLinear", x, *_AS_LEVELS)
    filters = weight.astype(np.int8), scale, np.zeros(len(scale), np.int8)
    return graph.add(
        "QLinearConv", x, *_AS_LEVELS, *filters, *_AS_LEVELS, bias.astype(np.int32), **attributes
    )


def _rounded(weight: Floats) -> Floats:
    """Each weight rounded up or down so that the sums of each kernel and filter stay as near as can be.

    Neighbouring levels are alike and none is negative, so it is the errors in those sums that would show.
    """
    kernels = weight.reshape(*weight.shape[:2], -1)
    low = np.floor(kernels)
    raised = np.diff(np.rint(np.cumsum((kernels - low).sum(axis=2), axis=1)), prepend=0)
    nearest_first = np.argsort(np.argsort(low - kernels, kind="stable"))
    return np.minimum(low + (nearest_first < raised[..., None]), WEIGHT_LIMIT).reshape(weight.shape)


def add(graph: Graph, first: str, second: str) -> str:
    terms = (graph.add("DequantizeLinear", levels, *_AS_LEVELS) for levels in (first, second))
    return graph.add("QuantizeLinear", graph.add("Add", *terms), *_AS_LEVELS)


def as_floats(graph: Graph, levels: str, units: Units) -> str:
    return graph.add("DequantizeLinear", levels, np.float32(units.after), np.uint8(0))
