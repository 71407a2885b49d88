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
from tellapart.model.familiarity import MEASURES, Cloud, Familiarity, Summaries, write_looks
from tellapart.model.graph import Graph
from tellapart.model.runtime import open_session

CROWD = 5  # the fewest images behind any stored vector, so that none describes one image
FEWEST_IMAGES = 20
FOLDS = 5
FEATURE_AXES = 48  # more fit the training sample better, and cost time
THUMBNAIL_AXES = 32
IMAGES_PER_AXIS = 10
LOGIT_WEIGHT = 0.5  # beside the feature distance's 1
# A sign from pixels alone knows nothing of what matters in an image, so it counts only when it is blatant.
HANDICAPS = (0.0, 0.25, 1.0, 1.0)  # meaning, layout, flatness, grain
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


def weigh(summaries: Summaries, measures: Floats, shape: tuple[int, ...]) -> tuple[Familiarity, Floats]:
    """Put the signs on one scale. Also gives the unfamiliarity of the images that were measured."""
    mix = np.eye(MEASURES, dtype=np.float32)[:, 1:]
    mix[:2, 0] = np.array([1, LOGIT_WEIGHT]) / _scale(measures[:, :2])[1]
    middle, spread = _scale(measures @ mix)
    weights, offsets = mix / spread, -middle / spread - np.array(HANDICAPS, np.float32)
    return Familiarity(shape, summaries, weights, offsets), (measures @ weights + offsets).max(axis=1)


def _scale(values: Floats) -> tuple[Floats, Floats]:
    """Each column's median, and how far above it the ninth decile is."""
    ranked = np.sort(values, axis=0)
    middle, high = ranked[len(values) // 2], ranked[len(values) * 9 // 10]
    return middle, np.maximum(high - middle, LEAST_SPREAD)


def _cloud(points: Floats, crowd: Labels, most_axes: int) -> Cloud:
    """Probabilistic PCA of what is left of `points`, which are overwritten, around each crowd's mean."""
    centres = []
    for rows in np.split(np.argsort(crowd), np.cumsum(np.bincount(crowd))[:-1]):
        if len(rows):
            members = points[rows]
            centres.append(members.mean(axis=0))
            points[rows] = members - centres[-1]
    count, width = points.shape
    rank = max(1, min(most_axes, count // IMAGES_PER_AXIS, width // 2))
    axes, along = _widest_axes(points, rank)
    variances = (along**2).mean(axis=0)
    rest = (np.vdot(points, points) / count - variances.sum()) / max(1, width - rank)
    rest = max(rest, 0.02 * variances.mean(), 1e-12)
    # An axis that is mostly one image's doing would be a picture of that image.
    shared = (along**2).max(axis=0) < variances * count / CROWD
    excuse = np.sqrt(1 - rest / np.maximum(variances, rest)) * shared
    return Cloud(np.stack(centres), (axes * excuse).astype(np.float32))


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
