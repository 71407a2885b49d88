"""DINOv2's vision transformer, written node by node from its weights. Needs neither torch nor an exporter."""

import re
from typing import Any

import numpy as np
import onnx
from safetensors import SafetensorError, safe_open

from tellapart.core.dataset import Floats
from tellapart.embedding.backbone import Backbone
from tellapart.embedding.integer import IntegerGraph
from tellapart.embedding.merging import add_merge, merge_plan
from tellapart.embedding.patches import add_patches, resize_matrix
from tellapart.embedding.weights import Weights, unusable
from tellapart.imaging.preparation import Preparation

HEAD_WIDTH = 64
_EPSILON = 1e-6


def is_plain_dinov2(weights: Weights) -> bool:
    """The variants with register tokens lose too much to this rounding, and the giant has other blocks."""
    return bool(re.fullmatch(r"vit_(small|base|large)_patch14_dinov2", str(weights.config["architecture"])))


def vit_graph(weights: Weights, backbone: Backbone, form: Preparation) -> onnx.GraphProto:
    """From `image`, C x H x W, to `features`: the class token, then the mean patch before the last block."""
    try:
        return _Transformer(weights).write(backbone, form)
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise unusable(backbone.name, error) from error


class _Transformer:
    def __init__(self, weights: Weights) -> None:
        file: Any = safe_open(weights.tensors, "numpy")
        self._file = file
        self._facts = weights.config["pretrained_cfg"]
        self._graph = IntegerGraph()
        self._width = self._tensor("cls_token").size
        self._depth = sum(name.endswith(".norm1.weight") for name in file.keys())  # noqa: SIM118

    def write(self, backbone: Backbone, form: Preparation) -> onnx.GraphProto:
        add = self._graph.add
        tokens, count = self._tokens(backbone.size, form)  # count x width; the class token is first
        plan = merge_plan(count - 1, backbone.keep, self._depth)
        sizes = None
        for number in range(self._depth - 1):
            block = f"blocks.{number}"
            change, attention, keys = self._attend(block, tokens, count, count, sizes)
            tokens = add("Add", tokens, change)
            if number in plan:
                tokens, sizes = add_merge(self._graph, tokens, count, plan[number], sizes, attention, keys)
                count = plan[number]
            tokens = add("Add", tokens, self._feed_forward(block, tokens, count))
        patches = self._norm("norm", add("Slice", tokens, np.array([1]), np.array([count])))
        mean = add("ReduceMean", patches, np.array([0]))

        # Nothing reads the patches after the last block, so only the class token goes through it.
        block = f"blocks.{self._depth - 1}"
        first = add(
            "Add", add("Gather", tokens, np.array([0])), self._attend(block, tokens, count, 1, sizes)[0]
        )
        first = self._norm("norm", add("Add", first, self._feed_forward(block, first, 1)))
        add("Reshape", add("Concat", first, mean, axis=1), np.array([-1]), name="features")
        image = onnx.helper.make_tensor_value_info(
            "image", onnx.TensorProto.FLOAT, [form.channels, form.height, form.width]
        )
        features = onnx.helper.make_tensor_value_info("features", onnx.TensorProto.FLOAT, [2 * self._width])
        return self._graph.to_model([image], [features]).graph

    def _tokens(self, size: int, form: Preparation) -> tuple[str, int]:
        kernel = self._tensor("patch_embed.proj.weight")
        grid = max(1, round(size / kernel.shape[-1]))
        mean, deviation = (
            np.array(self._facts[name], np.float32).reshape(3, 1, 1) for name in ("mean", "std")
        )
        bias = self._tensor("patch_embed.proj.bias") - (kernel * mean / deviation).sum(axis=(1, 2, 3))
        patches = add_patches(self._graph, "image", form, grid, kernel / (255 * deviation))

        positions = self._tensor("pos_embed")[0]
        trained_grid = round((len(positions) - 1) ** 0.5)
        resize = resize_matrix(trained_grid, grid)
        table = resize @ positions[1:].T.reshape(-1, trained_grid, trained_grid) @ resize.T
        patches = self._graph.add("Add", patches, table.reshape(self._width, -1).T + bias)
        first = self._tensor("cls_token")[0] + positions[0]
        return self._graph.add("Concat", first, patches, axis=0), 1 + grid**2

    def _attend(
        self, block: str, tokens: str, count: int, askers: int, sizes: str | None
    ) -> tuple[str, str, str]:
        """What attention adds to the first `askers` tokens; its weights; and its keys."""
        add = self._graph.add
        weight, bias = self._layer(f"{block}.attn.qkv")
        weight[: self._width] *= HEAD_WIDTH**-0.5
        bias[: self._width] *= HEAD_WIDTH**-0.5
        mixed = self._graph.linear(self._norm(f"{block}.norm1", tokens), weight, bias)
        heads = add(
            "Transpose", add("Reshape", mixed, np.array([count, 3, -1, HEAD_WIDTH])), perm=[1, 2, 0, 3]
        )
        queries, keys, values = (
            add("Gather", heads, np.int64(part)) for part in range(3)
        )  # heads x count x 64
        if askers < count:
            queries = add("Gather", queries, np.arange(askers), axis=1)
        scores = add("MatMul", queries, add("Transpose", keys, perm=[0, 2, 1]))
        if sizes:  # a merged token draws the attention of all the patches that it stands for
            scores = add("Add", scores, add("Log", sizes))
        attention = add("Softmax", scores)
        answers = add("Transpose", add("MatMul", attention, values), perm=[1, 0, 2])
        answers = add("Reshape", answers, np.array([askers, -1]))
        return (
            self._graph.linear(answers, *self._layer(f"{block}.attn.proj", f"{block}.ls1")),
            attention,
            keys,
        )

    def _feed_forward(self, block: str, tokens: str, count: int) -> str:
        add = self._graph.add
        hidden = self._graph.linear(self._norm(f"{block}.norm2", tokens), *self._layer(f"{block}.mlp.fc1"))
        gate = add("Add", add("Erf", add("Div", hidden, np.float32(2**0.5))), np.float32(1))
        hidden = add("Mul", add("Mul", hidden, gate), np.float32(0.5))  # GELU, in the form that runtimes fuse
        return self._graph.linear_after_gelu(hidden, count, *self._layer(f"{block}.mlp.fc2", f"{block}.ls2"))

    def _norm(self, name: str, tokens: str) -> str:
        return self._graph.add("LayerNormalization", tokens, *self._layer(name), epsilon=_EPSILON)

    def _layer(self, name: str, gain: str = "") -> tuple[Floats, Floats]:
        """A layer's weight and bias, times the gain that follows it."""
        weight, bias = self._tensor(f"{name}.weight"), self._tensor(f"{name}.bias")
        if not gain:
            return weight, bias
        gamma = self._tensor(f"{gain}.gamma")
        return weight * gamma[:, None], bias * gamma

    def _tensor(self, name: str) -> Floats:
        return self._file.get_tensor(name).astype(np.float32)
