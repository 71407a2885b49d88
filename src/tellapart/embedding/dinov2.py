"""DINOv2's vision transformer, written node by node from its weights. Needs neither torch nor an exporter."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto
from onnx.helper import make_tensor_value_info
from safetensors import SafetensorError, safe_open

from tellapart.core.dataset import Floats
from tellapart.core.events import Listener
from tellapart.embedding.backbone import Backbone
from tellapart.embedding.integer import IntegerGraph
from tellapart.embedding.patches import add_patches
from tellapart.embedding.positions import attention_gain, place_positions
from tellapart.embedding.table import Body
from tellapart.embedding.weights import Weights, unusable
from tellapart.imaging.preparation import Preparation

PATCH = 14
HEAD_WIDTH = 64
MEAN_PATCH_EMPHASIS = 0.5  # it says less about the class than the class token does
_EPSILON = 1e-6  # of layer normalisation, as in training
_DEPTHS = {"small": 12, "base": 12, "large": 24}  # blocks
_UNUSED = ("head.", "mask_token")  # tensors that a file may have, though features do not depend on them


def build(weights: Weights, backbone: Backbone, form: Preparation, listener: Listener) -> Body:
    """The features are the class token, then the mean patch before the last block."""
    try:
        transformer = _Transformer(weights, backbone.size)
        graph = transformer.write(form)
    except (SafetensorError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise unusable(backbone.name, error) from error
    return Body(graph, np.repeat(np.array([1, MEAN_PATCH_EMPHASIS], np.float32), transformer.width))


class _Transformer:
    """Writes the graph. A method that takes or gives `tokens` deals in the name of a value in it."""

    def __init__(self, weights: Weights, size: int) -> None:
        file: Any = safe_open(weights.tensors, "numpy")
        self._file = file
        self._unread = {name for name in file.keys() if not name.startswith(_UNUSED)}  # noqa: SIM118
        self._facts = weights.config["pretrained_cfg"]
        self._graph = IntegerGraph()
        self.width = self._tensor("cls_token").size
        usual_depth = _DEPTHS[weights.config["architecture"].split("_")[1]]
        self._depth = weights.config.get("model_args", {}).get("depth", usual_depth)
        self._grid = max(1, round(size / PATCH))
        self._count = 1 + self._grid**2  # the class token, then the patches

    def write(self, form: Preparation) -> onnx.GraphProto:
        add = self._graph.add
        tokens = self._tokens(form)
        for number in range(self._depth - 1):
            tokens = self._block(f"blocks.{number}", tokens, self._count)
        patches = add("Slice", tokens, np.array([1]), np.array([self._count]))
        mean = add("ReduceMean", self._norm("norm", patches), np.array([0]))
        # Nothing reads the patches after the last block, so only the class token goes through it.
        first = self._norm("norm", self._block(f"blocks.{self._depth - 1}", tokens, 1))
        add("Reshape", add("Concat", first, mean, axis=1), np.array([-1]), name="features")
        image = make_tensor_value_info("image", TensorProto.FLOAT, [form.channels, form.height, form.width])
        features = make_tensor_value_info("features", TensorProto.FLOAT, [2 * self.width])
        if self._unread:
            raise ValueError(f"DINOv2 has no place for some of its weights, such as {min(self._unread)}")
        return self._graph.to_model([image], [features]).graph

    def _tokens(self, form: Preparation) -> str:
        """count x width. Scaling the pixels is folded into the patch weights."""
        kernel, bias = self._layer("patch_embed.proj")
        mean, deviation = np.array([self._facts["mean"], self._facts["std"]], np.float32).reshape(2, 3, 1, 1)
        bias -= (kernel * mean / deviation).sum(axis=(1, 2, 3))
        patches = add_patches(self._graph, "image", form, self._grid, kernel / (255 * deviation))
        positions = self._tensor("pos_embed")[0]
        patches = self._graph.add("Add", patches, place_positions(positions[1:], self._grid) + bias)
        return self._graph.add("Concat", self._tensor("cls_token")[0] + positions[0], patches, axis=0)

    def _block(self, block: str, tokens: str, wanted: int) -> str:
        """The first `wanted` tokens after one block."""
        change = self._attend(block, tokens, wanted)
        tokens = self._graph.add("Add", self._first(tokens, wanted, axis=0), change)
        return self._graph.add("Add", tokens, self._feed_forward(block, tokens, wanted))

    def _attend(self, block: str, tokens: str, wanted: int) -> str:
        add = self._graph.add
        weight, bias = self._layer(f"{block}.attn.qkv")
        for part in (weight, bias):
            part[: self.width] *= attention_gain(self._grid) / HEAD_WIDTH**0.5
        mixed = self._graph.linear(self._norm(f"{block}.norm1", tokens), weight, bias)
        mixed = add("Reshape", mixed, np.array([self._count, 3, -1, HEAD_WIDTH]))
        heads = add("Transpose", mixed, perm=[1, 2, 0, 3])  # 3 x heads x count x 64
        queries, keys, values = (add("Gather", heads, np.int64(part)) for part in range(3))
        scores = add("MatMul", self._first(queries, wanted, axis=1), add("Transpose", keys, perm=[0, 2, 1]))
        answers = add("Transpose", add("MatMul", add("Softmax", scores), values), perm=[1, 0, 2])
        answers = add("Reshape", answers, np.array([wanted, -1]))
        return self._graph.linear(answers, *self._layer(f"{block}.attn.proj", f"{block}.ls1"))

    def _first(self, tokens: str, wanted: int, axis: int) -> str:
        """The first `wanted` tokens along an axis."""
        if wanted == self._count:
            return tokens
        return self._graph.add("Gather", tokens, np.arange(wanted), axis=axis)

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
        self._unread.discard(name)
        return self._file.get_tensor(name).astype(np.float32)
