"""DINOv2's vision transformer, written node by node from its weights. Needs neither torch nor an exporter."""

import math
from dataclasses import replace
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
from tellapart.embedding.merging import Tokens, merge, patches_of, weigh_by_size
from tellapart.embedding.patches import add_patches
from tellapart.embedding.positions import attention_gain, place_positions
from tellapart.embedding.table import Body
from tellapart.embedding.weights import Weights, unusable
from tellapart.imaging.preparation import Preparation

HEAD_WIDTH = 64
MEAN_PATCH_EMPHASIS = 0.5  # it says less about the class than the class token does
# How far through the blocks patches are merged, and the share of the image's patches that is then left.
# Merging earlier costs more accuracy than a smaller image would.
MERGES = {5 / 12: 0.6, 8 / 12: 0.37}
PATCHES = "patches"  # the name of the patches' features, before the last block
WHOLE_ROWS = 2  # the class token and the mean patch, which come before any patches in the features
_EPSILON = 1e-6  # of layer normalisation, as in training
_DEPTHS = {"small": 12, "base": 12, "large": 24}  # blocks
_UNUSED = ("head.", "mask_token")  # tensors that a file may have, though features do not depend on them


def build(weights: Weights, backbone: Backbone, form: Preparation, listener: Listener) -> Body:
    """The features are the class token, then the mean patch before the last block, then any patches."""
    try:
        transformer = _Transformer(weights, backbone)
        graph = transformer.write(form)
    except (SafetensorError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise unusable(backbone.name, error) from error
    emphasis = np.repeat(np.array([1, MEAN_PATCH_EMPHASIS], np.float32), transformer.width)
    patches = graph.output[0].type.tensor_type.shape.dim[0].dim_value // transformer.width - WHOLE_ROWS
    return Body(graph, emphasis, (patches, transformer.width))


class _Transformer:
    """Writes the graph. Its methods deal in the names of values in it."""

    def __init__(self, weights: Weights, backbone: Backbone) -> None:
        file: Any = safe_open(weights.tensors, "numpy")
        self._file = file
        self._unread = {name for name in file.keys() if not name.startswith(_UNUSED)}  # noqa: SIM118
        self._facts = weights.config["pretrained_cfg"]
        self._graph = IntegerGraph()
        self.width = self._tensor("cls_token").size
        usual_depth = _DEPTHS[weights.config["architecture"].split("_")[1]]
        self._depth = weights.config.get("model_args", {}).get("depth", usual_depth)
        self._backbone = backbone
        self._patches = math.prod(backbone.grid)
        merges = MERGES if backbone.merge else {}
        self._kept_at = {
            round(way * self._depth): math.ceil(share * self._patches) for way, share in merges.items()
        }

    def write(self, form: Preparation) -> onnx.GraphProto:
        add = self._graph.add
        tokens = Tokens(self._tokens(form), 1 + self._patches)
        for number in range(self._depth - 1):
            tokens = self._block(number, tokens, tokens.count)
        patches = add("Identity", self._norm("norm", patches_of(self._graph, tokens)), name=PATCHES)
        # Nothing reads the patches after the last block, so only the class token goes through it.
        rows = [
            self._norm("norm", self._block(self._depth - 1, tokens, 1).values),
            self._mean(patches, tokens),
        ]
        count = len(rows)
        if self._backbone.patches:
            rows.append(patches)
            count += tokens.count - 1
        add("Reshape", add("Concat", *rows, axis=0), np.array([-1]), name="features")
        image = make_tensor_value_info("image", TensorProto.FLOAT, [form.channels, form.height, form.width])
        features = make_tensor_value_info("features", TensorProto.FLOAT, [count * self.width])
        if self._unread:
            raise ValueError(f"DINOv2 has no place for some of its weights, such as {min(self._unread)}")
        return self._graph.to_model([image], [features]).graph

    def _mean(self, patches: str, tokens: Tokens) -> str:
        """1 x width. A merged token counts for all of its patches."""
        if tokens.sizes is None:
            return self._graph.add("ReduceMean", patches, np.array([0]))
        shares = self._graph.add("Div", tokens.sizes, np.float32(self._patches))
        return self._graph.add("MatMul", shares, patches)

    def _tokens(self, form: Preparation) -> str:
        """count x width. Scaling the pixels is folded into the patch weights."""
        grid = self._backbone.grid
        kernel, bias = self._layer("patch_embed.proj")
        mean, deviation = np.array([self._facts["mean"], self._facts["std"]], np.float32).reshape(2, 3, 1, 1)
        bias -= (kernel * mean / deviation).sum(axis=(1, 2, 3))
        patches = add_patches(self._graph, "image", form, grid, kernel / (255 * deviation))
        positions = self._tensor("pos_embed")[0]
        patches = self._graph.add("Add", patches, place_positions(positions[1:], grid) + bias)
        return self._graph.add("Concat", self._tensor("cls_token")[0] + positions[0], patches, axis=0)

    def _block(self, number: int, tokens: Tokens, wanted: int) -> Tokens:
        """The first `wanted` tokens after one block. Any merge comes between its two halves."""
        add, block = self._graph.add, f"blocks.{number}"
        change, attention = self._attend(block, tokens, wanted)
        first = self._first(tokens.values, tokens.count, wanted, axis=0)
        tokens = replace(tokens, values=add("Add", first, change), count=wanted)
        keep = self._kept_at.get(number, wanted)
        if keep < wanted - 1:
            tokens = merge(self._graph, tokens, attention, keep, self.width, block)
        change = self._feed_forward(block, tokens.values, tokens.count)
        return replace(tokens, values=add("Add", tokens.values, change))

    def _attend(self, block: str, tokens: Tokens, wanted: int) -> tuple[str, str]:
        """The change to the first `wanted` tokens, and their attention: heads x wanted x count."""
        add = self._graph.add
        weight, bias = self._layer(f"{block}.attn.qkv")
        for part in (weight, bias):
            part[: self.width] *= attention_gain(self._patches) / HEAD_WIDTH**0.5
        layers = zip(np.split(weight, 3), np.split(bias, 3), strict=True)
        parts = self._graph.linears(self._norm(f"{block}.norm1", tokens.values), layers)
        by_head = np.array([tokens.count, -1, HEAD_WIDTH])
        # Each is heads x count x 64.
        queries, keys, values = (
            add("Transpose", add("Reshape", part, by_head), perm=[1, 0, 2]) for part in parts
        )
        queries = self._first(queries, tokens.count, wanted, axis=1)
        scores = add("MatMul", queries, add("Transpose", keys, perm=[0, 2, 1]))
        attention = add("Softmax", weigh_by_size(self._graph, scores, tokens))
        answers = add("Transpose", add("MatMul", attention, values), perm=[1, 0, 2])
        answers = add("Reshape", answers, np.array([wanted, -1]))
        return self._graph.linear(answers, *self._layer(f"{block}.attn.proj", f"{block}.ls1")), attention

    def _first(self, tokens: str, count: int, wanted: int, axis: int) -> str:
        """The first `wanted` of `count` tokens along an axis."""
        if wanted == count:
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
