"""MobileNetV4 with a new head, in PyTorch and written as ONNX nodes."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tellapart.core.errors import UsageError
from tellapart.embedding.patches import resize_matrix
from tellapart.embedding.timm_loading import MismatchError, load_network
from tellapart.embedding.weights import Weights, unusable
from tellapart.model.graph import Graph, Outputs

ARCHITECTURE = "mobilenetv4_conv_small"  # and its narrower variants, whose names begin so
FIXED_STAGES = 1  # after the stem; they find edges, which every task needs, and are the slowest to learn
# The parts of a block, in order. A plain block has only the first.
_PARTS = ("dw_start", "pw_exp", "dw_mid", "pw_proj")


class MobileNet(nn.Module):
    """From float N x C x H x W pixels, 0 to 255, to the logits and a guess at the teacher's features.

    Each cell of the last layer scores each class, and the image takes the soft maximum of those, so that a
    small part of it can decide.
    """

    def __init__(
        self, weights: Weights, held: tuple[int, ...], sides: tuple[int, int], classes: int, taught: int = 0
    ) -> None:
        """Images with the sides `held` are enlarged to `sides`. The teacher has `taught` features."""
        super().__init__()
        architecture, facts = weights.config["architecture"], weights.config["pretrained_cfg"]
        if not architecture.startswith(ARCHITECTURE):
            raise UsageError(f"The student must be a {ARCHITECTURE}, not a {architecture}.")
        try:
            pretrained: Any = load_network(weights, max(sides))
        except MismatchError as error:
            raise unusable(weights.credit["name"], error) from error
        self._held, self.enlarges, self.classes = held, held != sides, classes
        down, across = (torch.tensor(resize_matrix(*lengths)) for lengths in zip(held, sides, strict=True))
        self.register_buffer("down", down)
        self.register_buffer("across", across.T.contiguous())
        stem = nn.Sequential(pretrained.conv_stem, pretrained.bn1)
        self.fixed = nn.Sequential(stem, *pretrained.blocks[:FIXED_STAGES]).requires_grad_(False)
        self.tuned = nn.Sequential(*pretrained.blocks[FIXED_STAGES:])
        self.standardise = nn.BatchNorm2d(pretrained.num_features, affine=False)
        # Zeros, so that the first steps do not disturb the pretrained layers.
        self.head = nn.Parameter(torch.zeros(pretrained.num_features, classes + taught))
        self.head_bias = nn.Parameter(torch.zeros(classes))
        for name in ("mean", "std"):
            self.register_buffer(name, 255 * torch.tensor(facts[name]).reshape(3, 1, 1))
        self.to(memory_format=torch.channels_last)
        self.train()

    def train(self, mode: bool = True) -> MobileNet:
        super().train(mode)
        self.fixed.eval()
        return self

    def cells(self, pixels: Tensor) -> Tensor:
        """N x D x rows x columns: the last layer's features."""
        if self.enlarges:
            pixels = self.get_buffer("down") @ pixels @ self.get_buffer("across")
        colour = (pixels - self.get_buffer("mean")) / self.get_buffer("std")
        return self.tuned(self.fixed(colour.contiguous(memory_format=torch.channels_last)))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        cells = self.standardise(self.cells(pixels)).flatten(2).transpose(1, 2)  # N x cells x D
        scores = cells @ self.head[:, : self.classes]
        logits = scores.logsumexp(1) - np.log(cells.shape[1]) + self.head_bias
        return logits, cells.mean(1) @ self.head[:, self.classes :]

    @torch.no_grad()
    def write(self, graph: Graph, pixels: str) -> Outputs:
        if self.enlarges:
            pixels = graph.add("MatMul", _array(self.get_buffer("down")), pixels)
            pixels = graph.add("MatMul", pixels, _array(self.get_buffer("across")))
        value = graph.add("Sub", pixels, _array(self.get_buffer("mean")))
        stem, *fixed_stages = self.fixed
        convolution, norm = stem.children()
        value = _write_layer(graph, value, convolution, norm, gain=1 / self.get_buffer("std"))
        for stage in (*fixed_stages, *self.tuned):
            for block in stage.children():
                value = _write_block(graph, value, block)

        gain, offset = _folded(self.standardise)
        weight = self.head[:, : self.classes]
        filters = (weight * gain[:, None]).T[:, :, None, None]
        count = self.cells(torch.zeros(1, 1, *self._held, device=weight.device))[0, 0].numel()
        bias = offset @ weight + self.head_bias - np.log(count)
        scores = graph.add("Conv", value, _array(filters), _array(bias))
        scores = graph.add("Reshape", scores, np.array([-1, self.classes, count]))
        logits = graph.add("ReduceLogSumExp", scores, np.array([2]), keepdims=0)
        return Outputs(logits, graph.add("Flatten", graph.add("GlobalAveragePool", value)))


def _write_block(graph: Graph, value: str, block: Any) -> str:
    if not hasattr(block, "pw_exp"):
        return _write_layer(graph, value, block.conv, block.bn1)
    result = value
    for part in (getattr(block, name) for name in _PARTS):
        if not isinstance(part, nn.Identity):
            result = _write_layer(graph, result, part.conv, part.bn)
    return graph.add("Add", result, value) if block.has_skip else result


def _write_layer(graph: Graph, value: str, convolution: Any, norm: Any, gain: Tensor | float = 1.0) -> str:
    """A convolution with its batch norm folded in, and any ReLU. `gain` scales its input."""
    scale, offset = _folded(norm)
    value = graph.add(
        "Conv",
        value,
        _array(convolution.weight * gain * scale[:, None, None, None]),
        _array(offset),
        kernel_shape=convolution.kernel_size,
        strides=convolution.stride,
        pads=2 * convolution.padding,
        group=convolution.groups,
    )
    return graph.add("Relu", value) if isinstance(norm.act, nn.ReLU) else value


def _folded(norm: Any) -> tuple[Tensor, Tensor]:
    """What a batch norm multiplies each channel by, and then adds."""
    scale = (norm.running_var + norm.eps).rsqrt()
    if not norm.affine:
        return scale, -norm.running_mean * scale
    return scale * norm.weight, norm.bias - norm.running_mean * scale * norm.weight


def _array(tensor: Tensor) -> np.ndarray[Any, Any]:
    return tensor.contiguous().numpy(force=True)
