"""MobileNetV4 with a new head, in PyTorch and written as ONNX nodes."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tellapart.core.errors import UsageError
from tellapart.embedding.patches import resize_matrix
from tellapart.embedding.timm_loading import MismatchError, load_network
from tellapart.embedding.weights import Weights, unusable
from tellapart.model.graph import Graph

ARCHITECTURE = "mobilenetv4_conv_small"  # and its narrower variants, whose names begin so
FIXED_STAGES = 1  # after the stem; they find edges, which every task needs, and are the slowest to learn
# The parts of a block, in order. A plain block has only the first.
_PARTS = ("dw_start", "pw_exp", "dw_mid", "pw_proj")


class Guesses(NamedTuple):
    logits: Tensor  # N x classes
    whole: Tensor  # N x D: the teacher's features of the whole image
    patches: Tensor  # N x D x rows x columns: the teacher's features of each cell


class Written(NamedTuple):
    """The names of values in a graph."""

    logits: str
    cells: str  # as `MobileNet.cells` gives them
    features: str  # the last stage's, averaged over the cells


class MobileNet(nn.Module):
    """From float N x C x H x W pixels, 0 to 255, to the logits and guesses at the teacher's features.

    The last three stages describe each cell of the image. Each cell scores each class, and the image takes
    the soft maximum of those, so that a small part of it can decide.
    """

    def __init__(
        self,
        weights: Weights,
        held: tuple[int, ...],
        sides: tuple[int, int],
        classes: int,
        taught: tuple[int, int] = (0, 0),
    ) -> None:
        """Images with the sides `held` are enlarged to `sides`.

        `taught` is how many features the teacher has for a whole image, and for a patch.
        """
        super().__init__()
        architecture, facts = weights.config["architecture"], weights.config["pretrained_cfg"]
        if not architecture.startswith(ARCHITECTURE):
            raise UsageError(f"The student must be a {ARCHITECTURE}, not a {architecture}.")
        try:
            pretrained: Any = load_network(weights, max(sides))
        except MismatchError as error:
            raise unusable(weights.credit["name"], error) from error
        self._enlarges, self._outputs = held != sides, [classes, *taught]
        down, across = (torch.tensor(resize_matrix(*lengths)) for lengths in zip(held, sides, strict=True))
        self.register_buffer("down", down)
        self.register_buffer("across", across.T.contiguous())
        self.register_buffer("mean", 255 * torch.tensor(facts["mean"]).reshape(3, 1, 1))

        pretrained.conv_stem.weight.data /= 255 * torch.tensor(facts["std"]).reshape(3, 1, 1)
        self.stem = _Layer(pretrained.conv_stem, pretrained.bn1).requires_grad_(False)
        self.stages = nn.ModuleList(nn.Sequential(*map(_Block, stage)) for stage in pretrained.blocks)
        self.stages[:FIXED_STAGES].requires_grad_(False)
        self.to(memory_format=torch.channels_last)
        with torch.no_grad():
            _, width, rows, columns = self.cells(torch.zeros(1, 1, *held)).shape
        self.grid = rows, columns

        self.standardise = nn.BatchNorm2d(width, affine=False)
        # Zeros, so that the first steps do not disturb the pretrained layers.
        self.head = nn.Parameter(torch.zeros(width, sum(self._outputs)))
        self.head_bias = nn.Parameter(torch.zeros(classes))

    def cells(self, pixels: Tensor) -> Tensor:
        """N x D x rows x columns."""
        if self._enlarges:
            pixels = self.get_buffer("down") @ pixels @ self.get_buffer("across")
        values = [self.stem((pixels - self.get_buffer("mean")).contiguous(memory_format=torch.channels_last))]
        for stage in self.stages:
            values.append(stage(values[-1]))
        finer, *last_two = values[-3:]
        return torch.cat([functional.avg_pool2d(finer, 3, stride=2, padding=1), *last_two], dim=1)

    def guesses(self, cells: Tensor) -> Guesses:
        cells = self.standardise(cells).permute(0, 2, 3, 1)
        for_classes, for_whole, for_patches = self.head.split(self._outputs, dim=1)
        logits = (cells @ for_classes).logsumexp((1, 2)) - np.log(np.prod(self.grid)) + self.head_bias
        return Guesses(logits, cells.mean((1, 2)) @ for_whole, (cells @ for_patches).permute(0, 3, 1, 2))

    def forward(self, pixels: Tensor) -> Guesses:
        return self.guesses(self.cells(pixels))

    @torch.no_grad()
    def write(self, graph: Graph, pixels: str) -> Written:
        if self._enlarges:
            pixels = graph.add("MatMul", _array(self.get_buffer("down")), pixels)
            pixels = graph.add("MatMul", pixels, _array(self.get_buffer("across")))
        values = [self.stem.write(graph, graph.add("Sub", pixels, _array(self.get_buffer("mean"))))]
        for stage in self.stages:
            values.append(_write_all(graph, values[-1], stage))
        finer, *last_two = values[-3:]
        coarser = graph.add(
            "AveragePool", finer, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4, count_include_pad=1
        )
        cells = graph.add("Concat", coarser, *last_two, axis=1)

        classes, count = len(self.head_bias), np.prod(self.grid)
        gain, offset = _folded(self.standardise)
        weight = self.head[:, :classes]
        filters = (weight * gain[:, None]).T[:, :, None, None]
        bias = offset @ weight + self.head_bias - np.log(count)
        scores = graph.add("Conv", cells, _array(filters), _array(bias))
        scores = graph.add("Reshape", scores, np.array([-1, classes, count]))
        logits = graph.add("ReduceLogSumExp", scores, np.array([2]), keepdims=0)
        return Written(logits, cells, graph.add("Flatten", graph.add("GlobalAveragePool", values[-1])))


class _Block(nn.Module):
    """One of timm's blocks, as a row of layers."""

    def __init__(self, block: Any) -> None:
        super().__init__()
        self._has_skip = bool(block.has_skip)
        if hasattr(block, "pw_exp"):
            parts = [getattr(block, name) for name in _PARTS]
            layers = [_Layer(part.conv, part.bn) for part in parts if not isinstance(part, nn.Identity)]
        else:
            layers = [_Layer(block.conv, block.bn1)]
        self.layers = nn.Sequential(*layers)

    def forward(self, value: Tensor) -> Tensor:
        return self.layers(value) + value if self._has_skip else self.layers(value)

    def write(self, graph: Graph, value: str) -> str:
        result = _write_all(graph, value, self.layers)
        return graph.add("Add", result, value) if self._has_skip else result


class _Layer(nn.Module):
    """A convolution with its batch norm folded in, and any ReLU.

    The norm keeps its pretrained statistics, since those of a few images would undo much of the pretraining.
    """

    def __init__(self, convolution: Any, norm: Any) -> None:
        super().__init__()
        self.convolution, self.norm = convolution, norm
        self._has_relu = isinstance(norm.act, nn.ReLU)
        self.requires_grad_(convolution.groups == 1)  # depthwise filters are few, and very slow to learn

    def _filters_and_bias(self) -> tuple[Tensor, Tensor]:
        scale, offset = _folded(self.norm)
        return self.convolution.weight * scale[:, None, None, None], offset

    def forward(self, value: Tensor) -> Tensor:
        layer = self.convolution
        value = functional.conv2d(
            value, *self._filters_and_bias(), layer.stride, layer.padding, groups=layer.groups
        )
        return value.relu_() if self._has_relu else value

    def write(self, graph: Graph, value: str) -> str:
        layer = self.convolution
        value = graph.add(
            "Conv",
            value,
            *map(_array, self._filters_and_bias()),
            kernel_shape=layer.kernel_size,
            strides=layer.stride,
            pads=2 * layer.padding,
            group=layer.groups,
        )
        return graph.add("Relu", value) if self._has_relu else value


def _write_all(graph: Graph, value: str, modules: Any) -> str:
    for module in modules:
        value = module.write(graph, value)
    return value


def _folded(norm: Any) -> tuple[Tensor, Tensor]:
    """What a batch norm multiplies each channel by, and then adds."""
    scale = (norm.running_var + norm.eps).rsqrt()
    if not norm.affine:
        return scale, -norm.running_mean * scale
    return scale * norm.weight, norm.bias - norm.running_mean * scale * norm.weight


def _array(tensor: Tensor) -> np.ndarray[Any, Any]:
    return tensor.contiguous().numpy(force=True)
