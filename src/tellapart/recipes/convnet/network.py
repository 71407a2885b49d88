"""The convolutional network: in PyTorch for learning, and as ONNX nodes for the model."""

import math
import re
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np
import torch
from onnx import TensorProto
from torch import Tensor, nn
from torch.nn import functional

from tellapart.core.dataset import Floats
from tellapart.model.graph import Graph, Outputs
from tellapart.recipes.convnet import centring, integer

# Each image is standardised by itself, so that a dark photo looks like a bright one of the same thing.
CONTRAST_FLOOR = 16.0  # grey levels added to the deviation, so that a faint image stays faint
BRIGHTNESS_KEPT = 1 / 255  # the mean is added back at this weight, since it can be what tells classes apart
MID_GREY = 128
USUAL_FEATURES = 512  # the head is scaled to act as one with this many inputs, so that one rate suits all
CHANNEL_MULTIPLE = 8  # a layer's channels are rounded to this
NORM_MOMENTUM = 0.3
NORM_EPSILON = 1e-5
BOX_EPSILON = 0.05**2  # in half-sides squared; boxes that differ by less than this hardly count as different
BOX_GAIN = 2.0  # how much faster the head learns from a box than from one of its many other inputs
VIEWS = ((1, 1), (1, 2), (2, 1), (0, 0))  # where each starts, in an image padded by one pixel

_LAYER = re.compile(r"(\d+)k(\d)(s?)(p?)(m?)(r?)")


@dataclass(frozen=True)
class Layer:
    """Convolution, then max pool if any, batch norm and ReLU."""

    channels: int
    kernel: int
    strided: bool
    padded: bool
    pooled: bool
    residual: bool  # adds its input to its output


def parse_layers(text: str, width: float) -> list[Layer]:
    """`32k3pm` is 32 channels with a 3x3 kernel, then any of: strided, padded, max pooled, residual."""
    layers = []
    for channels, kernel, *flags in _LAYER.findall(text):
        multiples = max(1, round(int(channels) * width / CHANNEL_MULTIPLE))
        layers.append(Layer(CHANNEL_MULTIPLE * multiples, int(kernel), *map(bool, flags)))
    return layers


def _padding(layer: Layer, side: int, stride: int) -> int:
    """Pixels to add at each end of a side. A short side is always padded, so that any image fits."""
    too_short = side < 2 * layer.kernel - 1
    if not (layer.padded or too_short):
        return 0
    return (layer.kernel - min(side, stride) + 1) // 2


class _Block(nn.Module):
    """One `Layer`, for inputs of one `shape`. Its own `shape` is that of its outputs."""

    scale: Tensor
    mean: Tensor
    variance: Tensor

    def __init__(self, layer: Layer, shape: tuple[int, int, int], random: np.random.Generator) -> None:
        super().__init__()
        channels, *sides = shape
        self.residual = layer.residual
        self.stride = 2 if layer.strided else 1
        self.padding = [_padding(layer, side, self.stride) for side in sides]
        sides = [
            (side + 2 * pad - layer.kernel) // self.stride + 1
            for side, pad in zip(sides, self.padding, strict=True)
        ]
        self.cost = sides[0] * sides[1] * layer.channels * channels * layer.kernel**2
        self.pool = [min(2, side) for side in sides] if layer.pooled else None
        height, width = ((side + 1) // 2 if layer.pooled else side for side in sides)
        self.shape = (layer.channels, height, width)

        weight = random.standard_normal((layer.channels, layer.kernel, layer.kernel, channels), np.float32)
        weight /= weight[0].size ** 0.5
        if channels > 3 and not layer.residual:  # some filters start by passing their input through
            passed = np.arange(min(channels, layer.channels))
            weight[passed] = 0
            weight[passed, layer.kernel // 2, layer.kernel // 2, passed] = 1
        self.weight = nn.Parameter(torch.from_numpy(weight).permute(0, 3, 1, 2))
        self.bias = nn.Parameter(torch.zeros(layer.channels))
        self.register_buffer("scale", torch.ones(layer.channels))  # fixed, so it commutes with the pool
        self.register_buffer("mean", torch.zeros(layer.channels))
        self.register_buffer("variance", torch.ones(layer.channels))

    def forward(self, images: Tensor) -> Tensor:
        x = functional.conv2d(images, self.weight, None, self.stride, self.padding)
        if self.pool:
            x = functional.max_pool2d(x, self.pool, ceil_mode=True)
        x = functional.batch_norm(
            x, self.mean, self.variance, self.scale, self.bias, self.training, NORM_MOMENTUM, NORM_EPSILON
        ).relu_()
        return x + images if self.residual else x

    def write(self, graph: Graph, images: str, units: integer.Units | None) -> str:
        scale = (self.variance + NORM_EPSILON).rsqrt()  # the norm is folded into the convolution
        weight, bias = _array(self.weight * scale[:, None, None, None]), _array(self.bias - self.mean * scale)
        sliding: dict[str, Any] = {"strides": [self.stride] * 2, "pads": self.padding * 2}
        if units:
            x = integer.convolve(graph, images, weight, bias, units, **sliding)
        else:
            x = graph.add("Relu", graph.add("Conv", images, weight, bias, **sliding))
        if self.pool:
            x = graph.add("MaxPool", x, kernel_shape=self.pool, strides=self.pool, ceil_mode=1)
        if self.residual:
            return integer.add(graph, x, images) if units else graph.add("Add", x, images)
        return x


class _BoxHead(nn.Module):
    """What the size and place of the ink add to each logit."""

    mean: Tensor
    variance: Tensor

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(classes, centring.BOX_VALUES))
        self.register_buffer("mean", torch.zeros(centring.BOX_VALUES))
        self.register_buffer("variance", torch.ones(centring.BOX_VALUES))

    def forward(self, boxes: Tensor) -> Tensor:
        x = functional.batch_norm(
            boxes, self.mean, self.variance, None, None, self.training, NORM_MOMENTUM, BOX_EPSILON
        )
        return functional.linear(x, BOX_GAIN * self.weight)

    def write(self, graph: Graph, boxes: str) -> str:
        weight = BOX_GAIN * self.weight * (self.variance + BOX_EPSILON).rsqrt()
        return graph.add("Gemm", boxes, _array(weight), _array(-weight @ self.mean), transB=1)


class ConvNet(nn.Module):
    """Standardising, a block for each layer, and a linear head."""

    def __init__(
        self, layers: list[Layer], shape: tuple[int, int, int], classes: int, seed: int, centre: bool = False
    ) -> None:
        """`shape` is an image's channels, height and width. With `centre`, it is first cropped to its ink."""
        super().__init__()
        random = np.random.default_rng(seed)
        self.sides = shape[1:]
        self.blocks: list[_Block] = []
        for number, layer in enumerate(layers):
            self.blocks.append(_Block(layer, shape, random))
            self.add_module(f"block{number}", self.blocks[-1])
            shape = self.blocks[-1].shape
        self.head = nn.Parameter(torch.zeros(classes, shape[0] * shape[1] * shape[2]))
        self.bias = nn.Parameter(torch.zeros(classes))
        self.box_head = _BoxHead(classes) if centre else None
        self.cost = sum(block.cost for block in self.blocks) + self.head.numel()  # multiplications an image
        self._gain = (USUAL_FEATURES / self.head.shape[1]) ** 0.5
        self._units: list[integer.Units] = []

    def forward(self, images: Tensor, grid: Tensor | None = None) -> Tensor:
        """Logits for N x C x H x W images from 0 to 255. A `grid` from `augment.Warp` warps them first."""
        if self.box_head:
            boxes = centring.find_boxes(images)
            return self._logits(centring.crop(images, boxes, grid)) + self.box_head(boxes)
        if grid is not None:
            images = functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
        return self._logits(images)

    def _logits(self, images: Tensor) -> Tensor:
        x = _standardised(images)
        for block in self.blocks:
            x = block(x)
        return functional.linear(x.permute(0, 2, 3, 1).flatten(1), self.head * self._gain, self.bias)

    @torch.no_grad()
    def level_logits(self) -> None:
        """Make each image's logits sum to 0. Softmax ignores their sum, so in training it wanders."""
        for parameter in (self.head, self.bias, *(self.box_head.parameters() if self.box_head else ())):
            parameter -= parameter.mean(dim=0)

    @torch.no_grad()
    def write_in_integers(self, sample: Tensor) -> None:
        """From now on, write the convolutions in 8 bits, with room for what these images give."""
        self.eval()
        if self.box_head:
            sample = centring.crop(sample, centring.find_boxes(sample), None)
        x, peaks = _standardised(sample), []
        for block in self.blocks:
            x = block(x)
            peaks.append(float(x.max()))
        self._units = integer.choose_units(peaks, [block.residual for block in self.blocks])

    def write(self, graph: Graph, images: str, views: bool = False) -> Outputs:
        """`forward`, as nodes. With `views`, the answer is a mean over several."""
        write_layers = self._write_views if views else self._write_layers
        if not self.box_head:
            return write_layers(graph, images)
        cropped, boxes = centring.write_crop(graph, images, *self.sides)
        logits, features = write_layers(graph, cropped)
        return Outputs(graph.add("Add", logits, self.box_head.write(graph, boxes)), features)

    def _write_views(self, graph: Graph, images: str) -> Outputs:
        """The mean over a few shifts of one pixel, each of which meets the strides and pools differently."""
        padded = graph.add("Pad", images, np.array([0, 0, 1, 1] * 2), mode="edge")
        views = [
            graph.add("Slice", padded, np.array(start), np.add(start, self.sides), np.array([2, 3]))
            for start in VIEWS
        ]
        together = self._write_layers(graph, graph.add("Concat", *views, axis=0))
        means = []
        for value, length in zip(together, self.head.shape, strict=True):
            by_view = graph.add("Reshape", value, np.array([len(VIEWS), -1, length]))
            means.append(graph.add("ReduceMean", by_view, np.array([0]), keepdims=0))
        return Outputs(*means)

    def _write_layers(self, graph: Graph, images: str) -> Outputs:
        mean, deviation = _write_moments(
            graph, images, self.blocks[0].weight.shape[1] * math.prod(self.sides)
        )
        x = graph.add("Sub", images, mean)
        x = graph.add("Div", x, graph.add("Add", deviation, np.float32(CONTRAST_FLOOR)))
        brightness = graph.add(
            "Mul", graph.add("Sub", mean, np.float32(MID_GREY)), np.float32(BRIGHTNESS_KEPT)
        )
        x = graph.add("Add", x, brightness)
        for block, units in zip_longest(self.blocks, self._units):
            x = block.write(graph, x, units)
        features = graph.add("Flatten", integer.as_floats(graph, x, units) if units else x)
        # The head learnt from features with their channels last, and ONNX has them first.
        channels = self.blocks[-1].shape[0]
        by_place = (self.head * self._gain).unflatten(1, (-1, channels))  # classes x places x channels
        head = by_place.mT.flatten(1)
        return Outputs(graph.add("Gemm", features, _array(head), _array(self.bias), transB=1), features)


def _standardised(images: Tensor) -> Tensor:
    mean = images.mean((1, 2, 3), keepdim=True)
    x = images - mean
    contrast = x.square().mean((1, 2, 3), keepdim=True).sqrt() + CONTRAST_FLOOR
    return torch.addcdiv((mean - MID_GREY) * BRIGHTNESS_KEPT, x, contrast).to(
        memory_format=torch.channels_last
    )


def _write_moments(graph: Graph, images: str, values: int) -> tuple[str, str]:
    """Each image's mean and deviation. The sums are of whole numbers, so their order cannot change them."""
    within_image, count = np.array([1, 2, 3]), np.float32(values)
    mean = graph.add("Div", graph.add("ReduceSum", images, within_image), count)
    rows = graph.add("Cast", graph.add("ReduceSumSquare", images, np.array([3])), to=TensorProto.INT64)
    squares = graph.add("Cast", graph.add("ReduceSum", rows, within_image), to=TensorProto.FLOAT)
    variance = graph.add("Sub", graph.add("Div", squares, count), graph.add("Mul", mean, mean))
    return mean, graph.add("Sqrt", graph.add("Relu", variance))


def _array(tensor: Tensor) -> Floats:
    return tensor.numpy(force=True)
