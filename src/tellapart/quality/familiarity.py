"""Summarising what the training images are like, and how far held-out images stray from that.

`model/familiarity.py` describes the five signs that are fitted here, and writes them into the model.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto
from onnx.helper import make_tensor_value_info, np_dtype_to_tensor_dtype

from tellapart.core.dataset import Floats, Labels, Pixels, Rows
from tellapart.core.splitting import folds
from tellapart.core.threads import in_threads
from tellapart.model.familiarity import Familiarity, Gaussians, Summaries, write_descriptors
from tellapart.model.graph import Graph
from tellapart.model.runtime import open_session

FEWEST_IN_MEAN = 5  # images behind any stored vector, so that none describes one image
FEWEST_IMAGES = 20  # to summarise at all
NO_POOL = -1
FOLDS = 5
FEATURE_AXES = 48  # more fit the training sample better, and cost time
THUMBNAIL_AXES = 32
IMAGES_PER_AXIS = 10  # an axis from fewer would be mostly chance
SUBSPACE_ROUNDS = 2
LEAST_RESIDUAL = 0.02  # of the axes' mean variance; the least that any other direction is given
# What the first sign makes of the best logit, the next best, the features' length and their distance. A
# network that learnt its own features gives short ones for a strange image, and a pretrained one does not.
MEANING = (1.0, 0.0, 0.0, 1.0)
PRETRAINED_MEANING = (1.5, 0.4, 0.3, 1.0)
# An ordinary image may have no label or two, so there the logits say nothing.
MULTI_LABEL_MEANING = (0.0, 0.0, 0.0, 1.0)
# Each sign's level where it starts to count, and its weight. Levels run from 0 at the held-out images' median
# to 1 at their ninth decile. Meaning counts from the start, since it ranks ordinary images best.
#                  meaning, distance, layout, texture, colour
SIGN_STARTS = np.array([-1.0, 0.4, 0.4, 0.4, 0.4], np.float32)
SIGN_WEIGHTS = np.array([1.0, 1.9, 1.0, 1.5, 1.3], np.float32)
TOLERANCE = 0.05  # a change of this share in contrast, grain or colour is never unusual
LEAST_SPREAD = 0.1  # images that are all alike must not make every small change look huge
BATCH_VALUES = 1 << 17  # numbers that go through the graph at once
TINY_LENGTH = 1e-6  # against dividing by zero
TINY_VARIANCE = 1e-12


@dataclass(frozen=True, eq=False)
class Description:
    """What unfamiliarity is computed from, with a row for each image."""

    logits: Floats
    features: Floats
    descriptors: tuple[Floats, ...]  # the thumbnails, the textures, and the colours if there are any

    def __getitem__(self, rows: Rows) -> Description:
        descriptors = tuple(descriptor[rows] for descriptor in self.descriptors)
        return Description(self.logits[rows], self.features[rows], descriptors)


def describe(pixels: Pixels, logits: Floats, features: Floats, *, ink: bool) -> Description:
    """The network's outputs for N x H x W x C `pixels`, with the descriptors of those pixels."""

    def write(graph: Graph, images: str) -> Sequence[str]:
        planes = graph.add("Transpose", graph.add("Cast", images, to=TensorProto.FLOAT), perm=[0, 3, 1, 2])
        return write_descriptors(graph, planes, pixels.shape[1:], ink=ink)

    return Description(logits, features, tuple(_run(write, pixels)))


def pools_of(labels: Labels) -> Labels:
    """Each row's pool: the rows that one mean is taken over.

    A class is a pool, if it is large enough. Smaller classes share one, or get `NO_POOL` if even together
    they are too few.
    """
    in_small_class = np.bincount(labels)[labels] < FEWEST_IN_MEAN
    shared_pool = labels.max() + 1 if in_small_class.sum() >= FEWEST_IN_MEAN else NO_POOL
    return np.where(in_small_class, shared_pool, labels)


def summarise(described: Description, pools: Labels) -> Summaries:
    """Fit Gaussians: one for each pool's features, and one for each descriptor over all the pools."""
    if NO_POOL in pools:
        pooled = np.flatnonzero(pools != NO_POOL)
        described, pools = described[pooled], pools[pooled]
    lengths = np.sqrt(np.einsum("nd,nd->n", described.features, described.features))
    directions = described.features / (lengths[:, None] + TINY_LENGTH)
    thumbnails, *others = described.descriptors
    one_pool = np.zeros_like(pools)
    layout = _fit_low_rank(thumbnails.copy(), one_pool, THUMBNAIL_AXES)
    texture_and_colour = [_fit_full_covariance(points) for points in others]
    return Summaries(_fit_low_rank(directions, pools, FEATURE_AXES), (layout, *texture_and_colour))


def measure(summaries: Summaries, described: Description) -> Floats:
    """A row for each image, with the columns of `Summaries.write_measures`."""

    def write(graph: Graph, *names: str) -> list[str]:
        return [summaries.write_measures(graph, *names)]

    return _run(write, described.logits, described.features, *described.descriptors)[0]


def measure_out_of_fold(described: Description, pools: Labels, groups: Rows) -> Floats:
    """Measure each row against summaries of other rows. An image is always familiar to its own summary."""
    rows = np.arange(len(pools))
    measures = np.empty((len(rows), len(MEANING) + len(described.descriptors)), np.float32)
    strata = pools - NO_POOL  # numbered from 0
    parts = folds(rows, strata, groups, FOLDS, seed=0)
    if max(map(len, parts)) > len(rows) / 2:  # nearly all images are one group, so groups cannot be kept
        parts = folds(rows, strata, rows, FOLDS, seed=0)
    for part in filter(len, parts):
        rest = np.delete(rows, part)
        measures[part] = measure(summarise(described[rest], pools[rest]), described[part])
    return measures


def weigh(
    summaries: Summaries, measures: Floats, shape: tuple[int, ...], *, meaning: Sequence[float], ink: bool
) -> tuple[Familiarity, Floats]:
    """Put the signs on one scale. Also gives the unfamiliarity of the images that were measured."""
    # From measures to signs. The first sign mixes several, and each distance is also a sign by itself.
    _, measure_spreads = _median_and_spread(measures)
    distances = 1 + len(summaries.descriptors)  # the last columns of `measures`
    weights = np.zeros((measures.shape[1], 1 + distances), np.float32)
    weights[: len(MEANING), 0] = meaning
    weights[-distances:, 1:] = np.eye(distances)
    weights /= measure_spreads[:, None]

    # Standardise each sign, and shift it so that it is positive only where it counts.
    medians, sign_spreads = _median_and_spread(measures @ weights)
    signs = len(medians)  # grey images and ink have no sign for colour
    starts, importance = SIGN_STARTS[:signs], SIGN_WEIGHTS[:signs]
    weights *= importance / sign_spreads
    offsets = -importance * (medians / sign_spreads + starts)

    # Combine the signs, and standardise the result.
    excess = np.maximum(measures @ weights + offsets, 0)
    strength = np.linalg.norm(excess, axis=1).astype(np.float32)
    typical, spread = map(float, _median_and_spread(strength))
    unfamiliarity = (strength - typical) / spread
    return Familiarity(shape, summaries, ink, weights, offsets, typical, spread), unfamiliarity


def _median_and_spread(values: Floats) -> tuple[Floats, Floats]:
    """Each column's median, and how far above it the ninth decile is."""
    ranked = np.sort(values, axis=0)
    median, ninth_decile = ranked[len(values) // 2], ranked[len(values) * 9 // 10]
    return median, np.maximum(ninth_decile - median, LEAST_SPREAD)


def _fit_low_rank(points: Floats, pools: Labels, most_axes: int) -> Gaussians:
    """A Gaussian for each pool, with one covariance found by probabilistic PCA. Overwrites `points`."""
    pool_ends = np.cumsum(np.bincount(pools))
    rows_by_pool = [rows for rows in np.split(np.argsort(pools), pool_ends[:-1]) if len(rows)]
    centres = np.stack([points[rows].mean(axis=0) for rows in rows_by_pool])
    for rows, centre in zip(rows_by_pool, centres, strict=True):
        points[rows] -= centre

    # The variance along each principal axis, and the residual variance that all other directions share.
    count, dimensions = points.shape
    rank = max(1, min(most_axes, count // IMAGES_PER_AXIS, dimensions // 2))
    axes, projected = _principal_axes(points, rank)
    variances = (projected**2).mean(axis=0)
    squared_lengths = np.einsum("nd,nd->n", points, points)
    residual = (squared_lengths.mean() - variances.sum()) / max(1, dimensions - rank)
    residual = max(residual, LEAST_RESIDUAL * variances.mean(), TINY_VARIANCE)

    # A distance along a wide axis counts for less. See `Gaussians.axes`.
    axis_scales = np.sqrt(1 - residual / np.maximum(variances, residual))
    # An axis that is mostly one image's doing would be a picture of that image, so it is dropped.
    largest_contributions = (projected**2).max(axis=0)
    axis_scales[largest_contributions >= variances * count / FEWEST_IN_MEAN] = 0

    # A varied class is allowed more room than a uniform one. Its own width is only partly trusted: a few
    # average distances are mixed in, and the square root then goes halfway.
    distances = np.maximum(squared_lengths - projected**2 @ axis_scales**2, TINY_VARIANCE)
    prior = np.full(FEWEST_IN_MEAN, distances.mean())
    widths = np.array([np.append(distances[rows], prior).mean() for rows in rows_by_pool])
    precisions = np.sqrt(distances.mean() / widths)
    return Gaussians(centres, (axes * axis_scales).astype(np.float32), precisions.astype(np.float32))


def _fit_full_covariance(points: Floats) -> Gaussians:
    """One Gaussian over a few dimensions. `TOLERANCE` squared is added to its variance in every direction."""
    centre = points.mean(axis=0, keepdims=True)
    covariance = (points - centre).T @ (points - centre) / len(points)
    variances, axes = np.linalg.eigh(covariance)
    axis_scales = np.sqrt(1 - TOLERANCE**2 / (variances.clip(0) + TOLERANCE**2))
    precision = np.full(1, TOLERANCE**-2, np.float32)
    return Gaussians(centre, (axes * axis_scales).astype(np.float32), precision)


def _principal_axes(points: Floats, rank: int) -> tuple[Floats, Floats]:
    """D x rank principal axes, by subspace iteration, and the points' N x rank coordinates along them."""
    # scikit-learn's `randomized_svd` is about as quick and as good, but importing it would add 1 s to every
    # run. An exact decomposition of 3,000 x 768 features takes 5 times as long, in each fold.
    basis = np.random.default_rng(0).standard_normal((points.shape[1], rank), np.float32)
    for _ in range(SUBSPACE_ROUNDS):
        basis = np.linalg.qr(((points @ basis).T @ points).T)[0]
    projected = points @ basis
    _, rotation = np.linalg.eigh(projected.T @ projected)
    return basis @ rotation, projected @ rotation


def _run(write: Callable[..., Sequence[str]], *arrays: NDArray[Any]) -> list[Floats]:
    """Run the nodes that the model will hold, so that a threshold is set on the very numbers it will meet."""
    graph = Graph()
    inputs = {f"input{place}": array for place, array in enumerate(arrays)}
    outputs = [make_tensor_value_info(name, TensorProto.FLOAT, None) for name in write(graph, *inputs)]
    declared = [
        make_tensor_value_info(name, np_dtype_to_tensor_dtype(array.dtype), ["N", *array.shape[1:]])
        for name, array in inputs.items()
    ]
    session = open_session(graph.to_model(declared, outputs).SerializeToString())
    size = 1 + BATCH_VALUES // sum(array[0].size for array in arrays)

    def run(start: int) -> list[Floats]:
        return session.run(None, {name: array[start : start + size] for name, array in inputs.items()})

    batches = in_threads(run, range(0, len(arrays[0]), size))
    return [np.concatenate(parts) for parts in zip(*batches, strict=True)]
