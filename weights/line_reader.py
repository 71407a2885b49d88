"""The line reader: convolutions that give one symbol for every four columns, trained with CTC."""

import copy
import math
from collections import deque
from itertools import chain
from operator import itemgetter

import numpy as np
import skimage.data
import torch
from onnx import TensorProto, helper
from PIL import Image
from safetensors.torch import load_file, save
from sklearn.datasets import load_sample_images
from torch import nn
from torch.nn import functional

from tellapart.core.files import atomic_write
from tellapart.handwriting.alphabet import HEIGHT, STRIDE, SYMBOLS
from tellapart.model.graph import Graph
from tellapart.recipes.convnet.optimiser import Optimiser
from weights import lines, paper

_RATES = {0: 0.001, 140: 0.03, 7000: 0.01}  # the filters' learning rate, by step
_COOLING = 0.4  # the last share of the run, over which the rate is also brought to zero
_SORTED = 4  # batches that are sorted by width together
_LONGEST = 64  # symbols in a line
_EMPTY = (0.14, 0.025)  # the share of short and of long lines that show no writing
_SHORT = 64  # columns
_PHOTOS = ("astronaut", "brick", "camera", "chelsea", "coffee", "grass", "gravel", "rocket")
_SAVE_EVERY = 250  # steps
_REUSE = 2  # steps for each batch of new lines: writing is slower than learning, and paper is always new
_KEPT = 2000  # batches to draw from
# Channels, kernel, stride, and the pooling that follows.
_PICTURE = [
    (32, 5, 2, None),
    (64, 3, 2, None),
    (64, 3, 1, None),
    (96, 3, 1, (2, 1)),
    (128, 3, 1, None),
    (128, 3, 1, None),
]
_FEATURES = 192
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

    def __init__(self, stock, batch, seed):
        self.stock, self.batch, self.seed = stock, batch, seed

    def __len__(self):
        return 1 << 30

    def __getitem__(self, index):
        rng = np.random.default_rng([self.seed, index])
        written = sorted(
            (lines.compose(self.stock, rng) for _ in range(_SORTED * self.batch)), key=itemgetter(1)
        )
        return [self._stack(written[part * self.batch :][: self.batch]) for part in rng.permutation(_SORTED)]

    @staticmethod
    def _stack(written):
        covers, used, texts = zip(*written, strict=True)
        codes = [[SYMBOLS.index(symbol) for symbol in text.ljust(_LONGEST, SYMBOLS[0])] for text in texts]
        width = math.ceil(max(used) / 16) * 16
        return np.stack(covers)[:, None, :, :width].copy(), np.array(used), np.array(codes)


def scenes():
    """The sample photos of scikit-learn and scikit-image, as examples of what is not writing."""
    photos = [*load_sample_images().images, *(getattr(skimage.data, name)() for name in _PHOTOS)]
    grey = [Image.fromarray(photo).convert("L").resize((256, 256)) for photo in photos]
    return torch.tensor(np.stack(grey))[:, None] / 255


def train(net, stock, steps, batch, workers, checkpoint):
    """Train on the device that `net` is on, from the checkpoint if there is one."""
    device, optimiser = net.head.weight.device, Optimiser(net, momentum=0.85)
    state = net.state_dict() | optimiser.state | {"done": torch.tensor(0)}
    if checkpoint.exists():
        for name, saved in load_file(checkpoint).items():
            state[name].copy_(saved)
    start = int(state["done"])
    rng, written = np.random.default_rng(start), Written(stock, batch, start)
    torch.manual_seed(start)
    fresh = chain.from_iterable(torch.utils.data.DataLoader(written, None, num_workers=workers))
    photos, kept, recent = scenes().to(device), deque(maxlen=_KEPT), deque(maxlen=_SAVE_EVERY)
    for step in range(start, steps):
        if new := len(kept) < 100 or step % _REUSE == 0:
            cover, used, codes = next(fresh)
            kept.append((cover.to(device), used.to(device), codes))
        loss = _loss(net, *kept[-1 if new else rng.integers(len(kept))], photos)
        loss.backward()
        nn.utils.clip_grad_norm_(net.parameters(), 5.0)
        rate = torch.tensor(_rate(step, steps), device=device)
        optimiser.step(rate, rate * 0.1)
        recent.append(loss.detach())
        if (done := step + 1) % _SAVE_EVERY == 0 and done < steps:
            state["done"].fill_(done)
            with atomic_write(checkpoint) as file:
                file.write(save({name: value.contiguous() for name, value in state.items()}))
            print(f"line reader: step {done} of {steps}, loss {sum(recent) / len(recent):.3f}", flush=True)
    # Batches differ in width, so the running statistics are taken again, evenly over many.
    torch.optim.swa_utils.update_bn((_photograph(*entry[:2], photos)[0] for entry in list(kept)[-200:]), net)


def _rate(step, steps):
    return float(np.interp(step, *zip(*_RATES.items(), strict=True))) * min(1, (1 - step / steps) / _COOLING)


def _photograph(cover, used, photos):
    empty = torch.rand(len(cover)) < torch.where(used.cpu() < _SHORT, *_EMPTY)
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
