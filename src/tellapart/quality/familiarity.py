"""Summarising what the training images are like, and how far held-out images stray from that."""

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
from tellapart.model.familiarity import Cloud, Familiarity, Summaries, write_looks
from tellapart.model.graph import Graph
from tellapart.model.runtime import open_session

CROWD = 5  # the fewest images behind any stored vector, so that none describes one image
FEWEST_IMAGES = 20
FOLDS = 5
FEATURE_AXES = 48  # more fit the training sample better, and cost time
THUMBNAIL_AXES = 32
IMAGES_PER_AXIS = 10
# What the first sign makes of the best logit, the next best, the features' length and their distance. A
# network that learnt its own features gives short ones for a strange image, and a pretrained one does not.
MEANING = (1.0, 0.0, 0.0, 1.0)
PRETRAINED_MEANING = (1.5, 0.4, 0.3, 1.0)
# Each sign's level where it starts to count, and its weight. Levels run from 0 at the held-out images' median
# to 1 at their ninth decile. Meaning counts from the start, since it ranks ordinary images best.
#                  meaning, distance, layout, texture, colour
SIGN_STARTS = np.array([-1.0, 0.4, 0.4, 0.4, 0.4], np.float32)
SIGN_WEIGHTS = np.array([1.0, 1.9, 1.0, 1.5, 1.3], np.float32)
LOOK_TOLERANCE = 0.05  # a change of this share in contrast, grain or colour is never unusual
LEAST_SPREAD = 0.1  # images that are all alike must not make every small change look huge
BATCH_VALUES = 1 << 17


@dataclass(frozen=True, eq=False)
class Seen:
    """What unfamiliarity is computed from, with a row for each image."""

    logits: Floats
    features: Floats
    looks: tuple[Floats, ...]  # the thumbnails, the textures, and the colours if there are any

    def __getitem__(self, rows: Rows) -> Seen:
        return Seen(self.logits[rows], self.features[rows], tuple(look[rows] for look in self.looks))


def see(pixels: Pixels, logits: Floats, features: Floats, *, ink: bool) -> Seen:
    def write(graph: Graph, images: str) -> Sequence[str]:
        planes = graph.add("Transpose", graph.add("Cast", images, to=TensorProto.FLOAT), perm=[0, 3, 1, 2])
        return write_looks(graph, planes, pixels.shape[1:], ink=ink)

    return Seen(logits, features, tuple(_run(write, pixels)))


def crowds(labels: Labels) -> Labels:
    """A number for each row's centre. Small classes share one, or get -1 if even together they are few."""
    small = np.bincount(labels)[labels] < CROWD
    return np.where(small, labels.max() + 1 if small.sum() >= CROWD else -1, labels)


def summarise(seen: Seen, crowd: Labels) -> Summaries:
    if (crowd < 0).any():
        seen, crowd = seen[np.flatnonzero(crowd >= 0)], crowd[crowd >= 0]
    lengths = np.sqrt(np.einsum("nd,nd->n", seen.features, seen.features))
    directions = seen.features / (lengths[:, None] + 1e-6)
    thumbnails, *others = seen.looks
    looks = _cloud(thumbnails.copy(), np.zeros_like(crowd), THUMBNAIL_AXES), *map(_small_cloud, others)
    return Summaries(_cloud(directions, crowd, FEATURE_AXES), looks)


def measure(summaries: Summaries, seen: Seen) -> Floats:
    def write(graph: Graph, *names: str) -> list[str]:
        return [summaries.write_measures(graph, *names)]

    return _run(write, seen.logits, seen.features, *seen.looks)[0]


def measure_out_of_fold(seen: Seen, crowd: Labels, groups: Rows) -> Floats:
    """Each row against summaries of other rows: an image always looks familiar to a summary that it is in."""
    rows = np.arange(len(crowd))
    measures = np.empty((len(rows), len(MEANING) + len(seen.looks)), np.float32)
    parts = folds(rows, crowd + 1, groups, FOLDS, seed=0)
    if max(map(len, parts)) > len(rows) / 2:  # nearly all images look alike
        parts = folds(rows, crowd + 1, rows, FOLDS, seed=0)
    for part in filter(len, parts):
        rest = np.delete(rows, part)
        measures[part] = measure(summarise(seen[rest], crowd[rest]), seen[part])
    return measures


def weigh(
    summaries: Summaries, measures: Floats, shape: tuple[int, ...], *, pretrained: bool, ink: bool
) -> tuple[Familiarity, Floats]:
    """Put the signs on one scale. Also gives the unfamiliarity of the images that were measured."""
    _, spread = _scale(measures)
    distances = 1 + len(summaries.looks)  # the last measures, of which each is a sign by itself
    weights = np.zeros((measures.shape[1], 1 + distances), np.float32)
    weights[: len(MEANING), 0] = PRETRAINED_MEANING if pretrained else MEANING
    weights[-distances:, 1:] = np.eye(distances)
    weights /= spread[:, None]

    middle, spread = _scale(measures @ weights)
    starts, importance = SIGN_STARTS[: len(middle)], SIGN_WEIGHTS[: len(middle)]
    weights *= importance / spread
    offsets = -importance * (middle / spread + starts)
    strength = np.linalg.norm(np.maximum(measures @ weights + offsets, 0), axis=1).astype(np.float32)
    typical, unit = map(float, _scale(strength))
    return Familiarity(shape, summaries, ink, weights, offsets, typical, unit), (strength - typical) / unit


def _scale(values: Floats) -> tuple[Floats, Floats]:
    """Each column's median, and how far above it the ninth decile is."""
    ranked = np.sort(values, axis=0)
    middle, high = ranked[len(values) // 2], ranked[len(values) * 9 // 10]
    return middle, np.maximum(high - middle, LEAST_SPREAD)


def _cloud(points: Floats, crowd: Labels, most_axes: int) -> Cloud:
    """Probabilistic PCA of what is left of `points`, which are overwritten, around each crowd's mean."""
    crowd_rows = list(filter(len, np.split(np.argsort(crowd), np.cumsum(np.bincount(crowd))[:-1])))
    centres = np.stack([points[rows].mean(axis=0) for rows in crowd_rows])
    for rows, centre in zip(crowd_rows, centres, strict=True):
        points[rows] -= centre
    count, width = points.shape
    rank = max(1, min(most_axes, count // IMAGES_PER_AXIS, width // 2))
    axes, along = _widest_axes(points, rank)
    variances = (along**2).mean(axis=0)
    lengths = np.einsum("nd,nd->n", points, points)
    rest = (lengths.mean() - variances.sum()) / max(1, width - rank)
    rest = max(rest, 0.02 * variances.mean(), 1e-12)
    # An axis that is mostly one image's doing would be a picture of that image.
    shared = (along**2).max(axis=0) < variances * count / CROWD
    excuse = np.sqrt(1 - rest / np.maximum(variances, rest)) * shared
    # A varied class is allowed more room than a uniform one; the root trusts each class's own figure halfway.
    distances = np.maximum(lengths - along**2 @ excuse**2, 1e-12)
    widths = np.array([np.append(distances[rows], [distances.mean()] * CROWD).mean() for rows in crowd_rows])
    tightness = np.sqrt(distances.mean() / widths)
    return Cloud(centres, (axes * excuse).astype(np.float32), tightness.astype(np.float32))


def _small_cloud(points: Floats) -> Cloud:
    """One Gaussian over a few measures, with all their correlations."""
    centre = points.mean(axis=0, keepdims=True)
    variances, axes = np.linalg.eigh((points - centre).T @ (points - centre) / len(points))
    # A cloud is round at its narrowest, and excuses a part of the distance along each wider axis.
    excuse = np.sqrt(1 - LOOK_TOLERANCE**2 / (variances.clip(0) + LOOK_TOLERANCE**2))
    return Cloud(centre, (axes * excuse).astype(np.float32), np.full(1, LOOK_TOLERANCE**-2, np.float32))


def _widest_axes(points: Floats, rank: int) -> tuple[Floats, Floats]:
    """D x rank principal axes, by two rounds of subspace iteration, and the points' places along them."""
    # scikit-learn's `randomized_svd` is about as quick and as good, but importing it would add 1 s to every
    # run. An exact decomposition of 3,000 x 768 features takes 5 times as long, in each fold.
    basis = np.random.default_rng(0).standard_normal((points.shape[1], rank), np.float32)
    for _ in range(2):
        basis = np.linalg.qr(((points @ basis).T @ points).T)[0]
    along = points @ basis
    turn = np.linalg.eigh(along.T @ along)[1]
    return basis @ turn, along @ turn


def _run(write: Callable[..., Sequence[str]], *arrays: NDArray[Any]) -> list[Floats]:
    """Run the nodes that the model will hold, so that a threshold is set on the very numbers it will meet."""
    graph, inputs = Graph(), {f"input{place}": array for place, array in enumerate(arrays)}
    outputs = [make_tensor_value_info(name, TensorProto.FLOAT, None) for name in write(graph, *inputs)]
    declared = [
        make_tensor_value_info(name, np_dtype_to_tensor_dtype(array.dtype), ["N", *array.shape[1:]])
        for name, array in inputs.items()
    ]
    session = open_session(graph.to_model(declared, outputs).SerializeToString())
    size = 1 + BATCH_VALUES // sum(array[0].size for array in arrays)

    def run(start: int) -> list[Floats]:
        return session.run(None, {name: array[start : start + size] for name, array in inputs.items()})

    return [
        np.concatenate(parts) for parts in zip(*in_threads(run, range(0, len(arrays[0]), size)), strict=True)
    ]
