"""Linear layers in 8-bit integers, as standard ONNX nodes that onnxruntime fuses into one kernel."""

from collections.abc import Iterable

import numpy as np
from onnx import TensorProto

from tellapart.core.dataset import Floats
from tellapart.model.graph import Graph

# Processors without VNNI add two products in 16 bits. 2 x 255 x 64 fits, so every processor agrees.
WEIGHT_LIMIT = 64

_GELU_DIP = 0.17  # GELU is never below minus this
_GELU_ZERO = 20  # of 255 levels, those kept for the dip


class IntegerGraph(Graph):
    """A graph for one image at a time, so that no scale depends on the rest of a batch."""

    def linear(self, tokens: str, weight: Floats, bias: Floats) -> str:
        """tokens (T x in) times weight (out x in), plus bias. All tokens share one scale."""
        return self.linears(tokens, [(weight, bias)])[0]

    def linears(self, tokens: str, layers: Iterable[tuple[Floats, Floats]]) -> list[str]:
        """`linear` for each weight and bias. The tokens are rounded only once."""
        levels, scale, zero = self.add_several("DynamicQuantizeLinear", 3, tokens)
        results = []
        for weight, bias in layers:
            sums, weight_scale = self._multiply(levels, zero, weight)
            results.append(self.add("Add", self.add("Mul", sums, self.add("Mul", scale, weight_scale)), bias))
        return results

    def linear_after_gelu(self, tokens: str, count: int, weight: Floats, bias: Floats) -> str:
        """Like `linear`, with a scale for each of `count` tokens: a few dwarf all the others."""
        peak = self.add("ReduceMax", tokens, np.array([1]), keepdims=0)
        scale = self.add("Mul", peak, np.float32(1 / (255 - _GELU_ZERO)))
        scale = self.add("Max", scale, np.float32(_GELU_DIP / _GELU_ZERO))
        levels = self.add("QuantizeLinear", tokens, scale, np.full(count, _GELU_ZERO, np.uint8), axis=0)
        sums, weight_scale = self._multiply(levels, np.uint8(_GELU_ZERO), weight)
        column = self.add("Unsqueeze", scale, np.array([1]))
        return self.add("Add", self.add("Mul", self.add("Mul", sums, weight_scale), column), bias)

    def _multiply(self, levels: str, zero: str | np.uint8, weight: Floats) -> tuple[str, Floats]:
        """The integer products as floats, and the scale of each output's weights."""
        scale = np.maximum(np.abs(weight).max(axis=1), np.float32(1e-20)) / np.float32(WEIGHT_LIMIT)
        whole = np.rint(weight / scale[:, None]).astype(np.int8)
        products = self.add("MatMulInteger", levels, whole.T, zero)
        return self.add("Cast", products, to=TensorProto.FLOAT), scale
