"""The line reader: convolutions that give one symbol for every four columns, trained with CTC."""

import copy
import math
from collections import deque
from itertools import chain
from operator import itemgetter

import numpy as np
import torch
from onnx import TensorProto, helper
from sklearn.datasets import load_sample_images
from torch import nn
from torch.nn import functional

from tellapart.handwriting.alphabet import HEIGHT, STRIDE, SYMBOLS
from tellapart.model.graph import Graph
from tellapart.recipes.convnet.optimiser import Optimiser
from weights import lines, paper

_SCHEDULE = {0: 0.001, 0.01: 0.04, 0.56: 0.01, 1: 0}  # the filters' learning rate, by the share of the run
_SORTED = 4  # batches that are sorted by width together
_LONGEST = 64  # symbols in a line
_EMPTY = 0.05  # the share of lines that show no writing
_REUSE = 2  # steps for each batch of new lines: writing is slower than learning, and paper is always new
_KEPT = 2000  # batches to draw from
# Channels, kernel, stride, and the pooling that follows.
_PICTURE = [
    (24, 5, 2, None),
    (48, 3, 1, (2, 2)),
    (80, 3, 1, None),
    (80, 3, 1, None),
    (96, 3, 1, (2, 1)),
    (128, 3, 1, None),
]
_FEATURES = 176
_DILATIONS = (1, 2, 4, 8, 1)  # together they see about three digits to either side


def _layer(before, after, kernel, **options):
    return nn.Sequential(
        nn.Conv2d(before, after, kernel, bias=False, **options), nn.BatchNorm2d(after), nn.ReLU()
    )


class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        layers, before = [], 1
        for channels, kernel, stride, pool in _PICTURE:
            layers.append(_layer(before, channels, kernel, stride=stride, padding=kernel // 2))
            layers += [nn.MaxPool2d(pool)] if pool else []
            before = channels
        self.picture = nn.Sequential(*layers, _layer(before, _FEATURES, (HEIGHT // 8, 1)))
        self.context = nn.ModuleList(
            _layer(_FEATURES, _FEATURES, (1, 3), padding=(0, step), dilation=(1, step)) for step in _DILATIONS
        )
        self.head = nn.Linear(_FEATURES, len(SYMBOLS))

    def forward(self, strips):
        features = self.picture(strips)
        for layer in self.context:
            features = features + layer(features)
        return self.head(features[:, :, 0].transpose(1, 2))  # N x frames x symbols


class Written(torch.utils.data.Dataset):
    """Each item is a few batches, each of lines about equally long, so that little of a batch is padding."""

    def __init__(self, stock, batch):
        self.stock, self.batch = stock, batch

    def __len__(self):
        return 1 << 30

    def __getitem__(self, index):
        rng = np.random.default_rng(index)
        written = sorted(
            (lines.compose(self.stock, rng) for _ in range(_SORTED * self.batch)), key=itemgetter(1)
        )
        return [self._stack(written[part * self.batch :][: self.batch]) for part in rng.permutation(_SORTED)]

    @staticmethod
    def _stack(written):
        covers, used, texts = zip(*written, strict=True)
        codes = [[SYMBOLS.index(symbol) for symbol in text.ljust(_LONGEST, SYMBOLS[0])] for text in texts]
        width = math.ceil(max(used) / 32) * 32
        return np.stack(covers)[:, None, :, :width].copy(), np.array(used), np.array(codes)


def scenes():
    """scikit-learn's two photos, as examples of what is not writing."""
    return torch.tensor(np.stack(load_sample_images().images)).float().mean(-1)[:, None] / 255


def train(net, stock, steps, batch, workers):
    """Train on the device that `net` is on."""
    rng, device = np.random.default_rng(0), net.head.weight.device
    optimiser = Optimiser(net, momentum=0.85)
    fresh = chain.from_iterable(torch.utils.data.DataLoader(Written(stock, batch), None, num_workers=workers))
    photos, kept, recent = scenes().to(device), deque(maxlen=_KEPT), deque(maxlen=100)
    for step in range(steps):
        if step < 100 or step % _REUSE == 0:
            cover, used, codes = next(fresh)
            kept.append((cover.to(device), used.to(device), codes))
        loss = _loss(net, *kept[-1 if step % _REUSE == 0 else rng.integers(len(kept))], photos)
        loss.backward()
        nn.utils.clip_grad_norm_(net.parameters(), 5.0)
        rate = torch.tensor(
            float(np.interp(step / steps, *zip(*_SCHEDULE.items(), strict=True))), device=device
        )
        optimiser.step(rate, rate * 0.1)
        recent.append(loss.detach())
        if (step + 1) % 500 == 0:
            print(
                f"line reader: step {step + 1} of {steps}, loss {sum(recent) / len(recent):.3f}", flush=True
            )
    # Batches differ in width, so the running statistics are taken again, evenly over many.
    torch.optim.swa_utils.update_bn((_photograph(*entry[:2], photos)[0] for entry in list(kept)[-200:]), net)


def _photograph(cover, used, photos):
    empty = torch.rand(len(cover)) < _EMPTY
    shape = (-1, 1, 1, 1)
    return paper.photograph(cover / 255, used.view(shape), empty.to(cover.device).view(shape), photos), empty


def _loss(net, cover, used, codes, photos):
    strips, empty = _photograph(cover, used, photos)
    with torch.autocast(cover.device.type, torch.bfloat16):
        logits = net(strips)
    scores = logits.float().log_softmax(2).transpose(0, 1)
    frames = torch.full((len(cover),), cover.shape[3] // STRIDE)
    lengths = (codes > 0).sum(1) * ~empty
    losses = functional.ctc_loss(
        scores, codes.to(cover.device), frames, lengths, reduction="none", zero_infinity=True
    )
    return losses.mean()


def export(net):
    """ONNX bytes: `strip`, 1 x 1 x HEIGHT x any width, gives `probabilities`, 1 x symbols x 1 x frames."""
    net, graph = copy.deepcopy(net).cpu().eval(), Graph()
    value = "strip"
    for layer in net.picture:
        if isinstance(layer, nn.MaxPool2d):
            value = graph.add("MaxPool", value, kernel_shape=layer.kernel_size, strides=layer.kernel_size)
        else:
            value = _write_layer(graph, layer, value)
    for layer in net.context:
        value = graph.add("Add", value, _write_layer(graph, layer, value))
    weight, bias = net.head.weight.detach().numpy(), net.head.bias.detach().numpy()
    graph.add(
        "Softmax", graph.add("Conv", value, weight[..., None, None], bias), axis=1, name="probabilities"
    )
    strip = helper.make_tensor_value_info("strip", TensorProto.FLOAT, [1, 1, HEIGHT, "width"])
    output = helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, [1, len(SYMBOLS), 1, "frames"])
    return graph.to_model([strip], [output]).SerializeToString()


def _write_layer(graph, layer, value):
    conv = nn.utils.fuse_conv_bn_eval(layer[0], layer[1])
    # Stored at half precision, which halves the file. The runtime widens them once, as it loads.
    weight = graph.add("Cast", conv.weight.detach().half().numpy(), to=TensorProto.FLOAT)
    options = {"strides": conv.stride, "pads": conv.padding * 2, "dilations": conv.dilation}
    return graph.add("Relu", graph.add("Conv", value, weight, conv.bias.detach().numpy(), **options))
