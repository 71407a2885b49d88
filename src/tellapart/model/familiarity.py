"""The nodes that say how unlike the training images an image is.

No one sign catches everything: a digit network can take a shirt for a 2, and a photo network sees noise as
just another texture. So there are five, and the strongest counts:

    meaning     the features are far from every class, and no logit stands out
    distance    the features are very far from every class, whatever the logits
    layout      the thumbnail is far from the usual ones
    flatness    there is too little contrast, as on a blank
    grain       neighbouring pixels differ too much, as in noise
"""

import math
from dataclasses import dataclass

import numpy as np

from tellapart.core.dataset import Floats
from tellapart.model.graph import Graph, Outputs

THUMBNAIL_VALUES = 256  # about; 28 x 28 in grey becomes 14 x 14
SIGNS = 5
MEASURES = 7  # the two best logits, feature length and distance, thumbnail distance, flatness, grain

_ROW = np.array([1])
_IMAGE = np.array([1, 2, 3])
_TINY = np.float32(1e-6)


@dataclass(frozen=True, eq=False)
class Cloud:
    """Gaussians of one shape, which is round but for the few axes along which it is wider."""

    centres: Floats  # K x D
    axes: Floats  # D x R; scaled so that `|v|^2 - |v @ axes|^2` is v's squared Mahalanobis length
    tightness: Floats  # K; multiplies the squared distance to each centre

    def write_distance(self, graph: Graph, points: str) -> str:
        """N x 1: the log of the squared distance to the nearest centre, up to a constant."""
        along = self.centres @ self.axes
        pulls = 2 * (along @ self.axes.T - self.centres)
        lengths = (self.centres**2).sum(axis=1) - (along**2).sum(axis=1)
        excused = graph.add("ReduceSumSquare", graph.add("MatMul", points, self.axes), _ROW)
        own = graph.add("Sub", graph.add("ReduceSumSquare", points, _ROW), excused)
        squared = graph.add("Add", graph.add("Gemm", points, pulls, lengths, transB=1), own)  # N x K
        nearest = graph.add("ReduceMin", graph.add("Mul", squared, self.tightness), _ROW)
        return graph.add("Log", graph.add("Max", nearest, np.float32(1e-4)))


@dataclass(frozen=True, eq=False)
class Summaries:
    """What the training images have in common. Its size depends on the classes, never on the images."""

    directions: Cloud  # of features scaled to length 1: their length varies with contrast
    thumbnails: Cloud

    def write_measures(self, graph: Graph, logits: str, features: str, thumbnail: str, texture: str) -> str:
        """N x MEASURES; higher is stranger in each, as a rule."""
        length = graph.add("ReduceL2", features, _ROW)
        directions = graph.add("Div", features, graph.add("Add", length, _TINY))
        best = graph.add("ReduceMax", logits, _ROW)
        others = graph.add(
            "Where", graph.add("Less", logits, best), logits, graph.add("ReduceMin", logits, _ROW)
        )
        return graph.add(
            "Concat",
            graph.add("Neg", best),
            graph.add("ReduceMax", others, _ROW),
            length,
            self.directions.write_distance(graph, directions),
            self.thumbnails.write_distance(graph, thumbnail),
            texture,
            axis=1,
        )


@dataclass(frozen=True, eq=False)
class Familiarity:
    shape: tuple[int, ...]  # of a prepared image: H, W, C
    summaries: Summaries
    weights: Floats  # MEASURES x SIGNS
    offsets: Floats  # for each sign

    def write(self, graph: Graph, pixels: str, outputs: Outputs) -> str:
        """N: about 0 for a typical training image, and 1 for one that is stranger than nine in ten."""
        measures = self.summaries.write_measures(graph, *outputs, *write_looks(graph, pixels, self.shape))
        return graph.add(
            "ReduceMax", graph.add("Gemm", measures, self.weights, self.offsets), _ROW, keepdims=0
        )


def write_looks(graph: Graph, pixels: str, shape: tuple[int, ...]) -> tuple[str, str]:
    """From N x C x H x W pixels: a flat thumbnail, and N x 2 of flatness and grain."""
    height, width, _ = shape
    side = math.ceil((math.prod(shape) / THUMBNAIL_VALUES) ** 0.5)
    cell = [min(side, height), min(side, width)]
    small = graph.add("Flatten", graph.add("AveragePool", pixels, kernel_shape=cell, strides=cell))
    # The root makes faint ink where there is never any count for more than a shift of strong ink.
    thumbnail = graph.add("Sqrt", graph.add("Div", small, np.float32(255)))

    # Each channel is taken from its own mean, so that a plain colour is as flat as a plain grey.
    varying = graph.add("Sub", pixels, graph.add("GlobalAveragePool", pixels))
    contrast = _log_size(graph, varying, math.prod(shape))
    axis = np.array([3 if width >= height else 2])
    ahead, behind = (
        graph.add("Slice", pixels, *np.array(ends), axis) for ends in ([[1], [1 << 30]], [[0], [-1]])
    )
    grain = graph.add("Sub", _log_size(graph, graph.add("Sub", ahead, behind), math.prod(shape)), contrast)
    return thumbnail, graph.add("Concat", graph.add("Neg", contrast), grain, axis=1)


def _log_size(graph: Graph, values: str, count: int) -> str:
    """N x 1: the log of each image's root mean square plus one grey level, up to a constant."""
    length = graph.add("Flatten", graph.add("ReduceL2", values, _IMAGE))
    return graph.add("Log", graph.add("Add", length, np.float32(count**0.5)))
