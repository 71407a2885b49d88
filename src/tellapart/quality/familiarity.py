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
from tellapart.imaging.batches import in_threads
from tellapart.model.familiarity import MEASURES, SIGNS, Cloud, Familiarity, Summaries, write_looks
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
# The first sign ranks ordinary images best, so the others are alarms: each stays out of the way until it
# passes nearly all held-out images, then climbs steeply through the level where thresholds fall.
ALARM_QUANTILES = (0.99, 0.995, 0.999, 0.999)  # distance, layout, flatness, grain
PRETRAINED_QUANTILES = (0.99, 1.0, 0.9995, 0.9995)  # pixels add little to a pretrained backbone
LEAST_ALARMS = (1.6, 1.8, 2.6, 2.6)  # in spreads above the median; few images understate a quantile
ALARM_LEVEL = 1.6
ALARM_SLOPE = 8.0
LEAST_SPREAD = 0.1  # images that are all alike must not make every small change look huge
BATCH_VALUES = 1 << 17


@dataclass(frozen=True, eq=False)
class Seen:
    """What unfamiliarity is computed from, with a row for each image."""

    logits: Floats
    features: Floats
    thumbnails: Floats
    texture: Floats

    def __getitem__(self, rows: Rows) -> "Seen":
        return Seen(*(column[rows] for column in vars(self).values()))


def see(pixels: Pixels, logits: Floats, features: Floats) -> Seen:
    def write(graph: Graph, images: str) -> Sequence[str]:
        planes = graph.add("Transpose", graph.add("Cast", images, to=TensorProto.FLOAT), perm=[0, 3, 1, 2])
        return write_looks(graph, planes, pixels.shape[1:])

    return Seen(logits, features, *_run(write, pixels))


def crowds(labels: Labels) -> Labels:
    """A number for each row's centre. Small classes share one, or get -1 if even together they are few."""
    small = np.bincount(labels)[labels] < CROWD
    return np.where(small, labels.max() + 1 if small.sum() >= CROWD else -1, labels)


def summarise(seen: Seen, crowd: Labels) -> Summaries:
    if (crowd < 0).any():
        seen, crowd = seen[np.flatnonzero(crowd >= 0)], crowd[crowd >= 0]
    lengths = np.sqrt(np.einsum("nd,nd->n", seen.features, seen.features))
    directions = seen.features / (lengths[:, None] + 1e-6)
    thumbnails = _cloud(seen.thumbnails.copy(), np.zeros_like(crowd), THUMBNAIL_AXES)
    return Summaries(_cloud(directions, crowd, FEATURE_AXES), thumbnails)


def measure(summaries: Summaries, seen: Seen) -> Floats:
    return _run(lambda graph, *names: [summaries.write_measures(graph, *names)], *vars(seen).values())[0]


def measure_out_of_fold(seen: Seen, crowd: Labels, groups: Rows) -> Floats:
    """Each row against summaries of other rows: an image always looks familiar to a summary that it is in."""
    rows = np.arange(len(crowd))
    measures = np.empty((len(rows), MEASURES), np.float32)
    parts = folds(rows, crowd + 1, groups, FOLDS, seed=0)
    if max(map(len, parts)) > len(rows) / 2:  # nearly all images look alike
        parts = folds(rows, crowd + 1, rows, FOLDS, seed=0)
    for part in filter(len, parts):
        rest = np.delete(rows, part)
        measures[part] = measure(summarise(seen[rest], crowd[rest]), seen[part])
    return measures


def weigh(
    summaries: Summaries, measures: Floats, shape: tuple[int, ...], pretrained: bool
) -> tuple[Familiarity, Floats]:
    """Put the signs on one scale. Also gives the unfamiliarity of the images that were measured."""
    middle, spread = _scale(measures)
    scaled = (measures - middle) / spread
    weights, offsets = np.zeros((MEASURES, SIGNS), np.float32), np.zeros(SIGNS, np.float32)
    meaning, shares = (PRETRAINED_MEANING, PRETRAINED_QUANTILES) if pretrained else (MEANING, ALARM_QUANTILES)
    weights[: len(meaning), 0] = meaning
    mixed_middle, mixed_spread = _scale(scaled @ weights[:, :1])
    weights[:, 0], offsets[:1] = weights[:, 0] / mixed_spread, -mixed_middle / mixed_spread
    # Each of the last measures is an alarm by itself.
    for last, (share, least) in enumerate(zip(shares, LEAST_ALARMS, strict=True), -len(shares)):
        alarm = max(least, np.sort(scaled[:, last])[round(share * (len(scaled) - 1))])
        weights[last, last], offsets[last] = ALARM_SLOPE, ALARM_LEVEL - ALARM_SLOPE * alarm
    weights, offsets = weights / spread[:, None], offsets - middle / spread @ weights
    return Familiarity(shape, summaries, weights, offsets), (measures @ weights + offsets).max(axis=1)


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


def _widest_axes(points: Floats, rank: int) -> tuple[Floats, Floats]:
    """D x rank principal axes, by two rounds of subspace iteration, and the points' places along them."""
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
