"""The nodes that say how unlike the training images an image is.

No one sign catches everything: a digit network can take a shirt for a 2, and a photo network sees noise as
just another texture. So there are five:

    meaning     the features are far from every class, and no logit stands out
    distance    the features are far from every class, whatever the logits
    layout      the thumbnail is far from the usual ones
    texture     brightness, contrast and grain are unusual, as in a blank, noise or a drawing among photos
    colour      there is unusually much or little colour

A sign counts by how far it passes its usual level. They add as the sides of a right triangle do, so one
strong sign is enough, and so are several weaker ones.
"""

import math
from dataclasses import dataclass

import numpy as np

from tellapart.core.dataset import Floats
from tellapart.model.graph import Graph, Outputs

THUMBNAIL_VALUES = 256  # about; 28 x 28 in grey becomes 14 x 14
TEXTURE_SIDE = 32  # larger images are shrunk to about this, so that compression and sharpening do not count

_ROW = np.array([1])
_PLANE = np.array([2, 3])
_TINY = np.float32(1e-6)
_LEAST_DISTANCE = np.float32(1e-4)  # squared; rounding can give 0 or less, which has no logarithm
_BRIGHTNESS_UNIT = np.float32(64)  # grey levels that count as much as a factor of e in contrast

# Differences between neighbouring pixels: across, down, diagonal, and the second difference across.
_GRAIN_FILTERS = np.array(
    [[[1, -1, 0], [0, 0, 0]], [[1, 0, 0], [-1, 0, 0]], [[1, -1, 0], [-1, 1, 0]], [[1, -2, 1], [0, 0, 0]]],
    np.float32,
)[:, None]


@dataclass(frozen=True, eq=False)
class Gaussians:
    """K Gaussians that share a covariance, which is spherical but for R axes along which it is wider."""

    centres: Floats  # K x D
    axes: Floats  # D x R; scaled so that `|v|^2 - |v @ axes|^2` is v's squared Mahalanobis length
    precisions: Floats  # K; multiplies the squared distance to each centre

    def write_distance(self, graph: Graph, points: str) -> str:
        """N x 1: the log of the squared Mahalanobis distance to the nearest centre, up to a constant."""
        middle = self.centres.mean(axis=0)  # taken away first, to keep rounding errors small
        points = graph.add("Sub", points, middle)
        centres = self.centres - middle

        # |p - c|^2 = |p|^2 - 2 p.c + |c|^2, so one matrix product serves all the centres.
        projected_centres = centres @ self.axes
        cross_weights = 2 * (projected_centres @ self.axes.T - centres)
        centre_terms = (centres**2).sum(axis=1) - (projected_centres**2).sum(axis=1)
        along_axes = graph.add("ReduceSumSquare", graph.add("MatMul", points, self.axes), _ROW)
        point_terms = graph.add("Sub", graph.add("ReduceSumSquare", points, _ROW), along_axes)
        other_terms = graph.add("Gemm", points, cross_weights, centre_terms, transB=1)
        squared = graph.add("Add", other_terms, point_terms)  # N x K

        nearest = graph.add("ReduceMin", graph.add("Mul", squared, self.precisions), _ROW)
        return graph.add("Log", graph.add("Max", nearest, _LEAST_DISTANCE))


@dataclass(frozen=True, eq=False)
class Summaries:
    """What the training images have in common. Its size depends on the classes, never on the images."""

    directions: Gaussians  # of features scaled to length 1: their length varies with contrast
    descriptors: tuple[Gaussians, ...]  # one for each result of `write_descriptors`

    def write_measures(self, graph: Graph, logits: str, features: str, *descriptors: str) -> str:
        """A row for each image: minus the best logit, the next best, the features' length, and distances.

        The first distance is the features', and one follows for each of the `descriptors`.
        """
        length = graph.add("ReduceL2", features, _ROW)
        directions = graph.add("Div", features, graph.add("Add", length, _TINY))
        best = graph.add("ReduceMax", logits, _ROW)
        below_best = graph.add("Less", logits, best)
        others = graph.add("Where", below_best, logits, graph.add("ReduceMin", logits, _ROW))
        return graph.add(
            "Concat",
            graph.add("Neg", best),
            graph.add("ReduceMax", others, _ROW),
            length,
            self.directions.write_distance(graph, directions),
            *(
                own.write_distance(graph, points)
                for own, points in zip(self.descriptors, descriptors, strict=True)
            ),
            axis=1,
        )


@dataclass(frozen=True, eq=False)
class Familiarity:
    """The summaries, and how the measures that they give are combined into one number."""

    shape: tuple[int, ...]  # of a prepared image: H, W, C
    summaries: Summaries
    ink: bool
    weights: Floats  # measures x signs
    offsets: Floats  # for each sign
    typical: float  # the signs' combined strength in the median held-out image
    spread: float  # how much more it is at the ninth decile

    def write(self, graph: Graph, pixels: str, outputs: Outputs) -> str:
        """N: about 0 for a typical training image, and 1 for one that is stranger than nine in ten."""
        descriptors = write_descriptors(graph, pixels, self.shape, ink=self.ink)
        measures = self.summaries.write_measures(graph, *outputs, *descriptors)
        signs = graph.add("Relu", graph.add("Gemm", measures, self.weights, self.offsets))
        strength = graph.add("ReduceL2", signs, _ROW, keepdims=0)
        return graph.add("Div", graph.add("Sub", strength, np.float32(self.typical)), np.float32(self.spread))


def write_descriptors(graph: Graph, pixels: str, shape: tuple[int, ...], *, ink: bool) -> list[str]:
    """Describe N x C x H x W pixels without the network: by thumbnail, by texture and, if any, by colour.

    Each descriptor has a row for each image. For `ink`, texture is only contrast and one kind of grain, and
    there is no colour, since redrawing a photo changes the finer measures.
    """
    height, width, channels = shape
    shrinking = (math.prod(shape) / THUMBNAIL_VALUES) ** 0.5
    small, _, _ = _shrunk(graph, pixels, shape, shrinking)
    small = graph.add("Flatten", small)
    # The root makes faint ink where there is never any count for more than a shift of strong ink.
    thumbnail = graph.add("Sqrt", graph.add("Div", small, np.float32(255)))

    pixels, height, width = _shrunk(graph, pixels, shape, max(height, width) // TEXTURE_SIDE)
    grey = graph.add("ReduceMean", pixels, _ROW) if channels == 3 else pixels
    mean = graph.add("GlobalAveragePool", grey)
    layers = [graph.add("Sub", grey, mean)]
    if height >= _GRAIN_FILTERS.shape[2] and width >= _GRAIN_FILTERS.shape[3]:
        layers.append(_steps_across(graph, grey) if ink else graph.add("Conv", grey, _GRAIN_FILTERS))
    texture = [_log_root_mean_square(graph, layer, height * width) for layer in layers]
    if ink:
        return [thumbnail, graph.add("Concat", *texture, axis=1)]
    # Beside the root mean square, the mean absolute value tells a few hard edges from grain all over.
    texture += [_log_mean_absolute(graph, layer, height * width) for layer in layers]
    texture.append(graph.add("Div", graph.add("Flatten", mean), _BRIGHTNESS_UNIT))
    descriptors = [thumbnail, graph.add("Concat", *texture, axis=1)]
    if channels == 3:
        descriptors.append(_write_colour(graph, graph.add("Sub", pixels, grey), height * width))
    return descriptors


def _steps_across(graph: Graph, grey: str) -> str:
    """Each pixel less its left neighbour. A convolution would add a tenth to a small network's time."""
    across = np.array([3])
    right = graph.add("Slice", grey, np.array([1]), np.array([np.iinfo(np.int64).max]), across)
    left = graph.add("Slice", grey, np.array([0]), np.array([-1]), across)
    return graph.add("Sub", right, left)


def _write_colour(graph: Graph, tint: str, count: int) -> str:
    """N x 2: how far the pixels are from grey, and how much their tint varies within the image."""
    varying = graph.add("Sub", tint, graph.add("GlobalAveragePool", tint))
    as_one_plane = np.array([0, 1, 3, count])
    planes = (graph.add("Reshape", values, as_one_plane) for values in (tint, varying))
    return graph.add("Concat", *(_log_root_mean_square(graph, plane, 3 * count) for plane in planes), axis=1)


def _shrunk(graph: Graph, pixels: str, shape: tuple[int, ...], factor: float) -> tuple[str, int, int]:
    """Averages over square cells, with the new height and width."""
    height, width, _ = shape
    cell = [min(max(1, math.ceil(factor)), side) for side in (height, width)]
    if cell != [1, 1]:
        pixels = graph.add("AveragePool", pixels, kernel_shape=cell, strides=cell)
    return pixels, height // cell[0], width // cell[1]


def _log_root_mean_square(graph: Graph, values: str, count: int) -> str:
    """N x C, for planes of about `count` values. One grey level is added, so that a blank has a logarithm."""
    length = graph.add("ReduceL2", values, _PLANE, keepdims=0)
    return graph.add("Log", graph.add("Add", length, np.float32(count**0.5)))


def _log_mean_absolute(graph: Graph, values: str, count: int) -> str:
    """As `_log_root_mean_square`, for the mean absolute value."""
    total = graph.add("ReduceL1", values, _PLANE, keepdims=0)
    return graph.add("Log", graph.add("Add", total, np.float32(count)))
