"""Which images are like which: points made from their features, and a graph of nearest neighbours."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tellapart.core.dataset import Floats, Rows
from tellapart.core.events import Listener, Progress, ignore

DIMENSIONS = 128
WHITENING = 0.15  # 0 keeps each axis's spread, and 0.5 evens them out
DAMPING = 0.5  # in mean variances; less would blow up the axes along which neighbours hardly differ
NEIGHBOURS = 10
SHARPNESS = 3  # a link weighs its cosine to this power
SMOOTHING_HOPS = 2
SAMPLE = 12_000  # images that stand for a larger folder
CELL = 500  # images whose neighbours are sought together
SEARCHED = 16_000  # images that they are sought among; in a smaller folder the search is exact
LEAST_SPREAD = 0.3  # of the mean spread, so that a feature that hardly varies is not blown up
LEAST_VARIANCE = 1e-3  # likewise for an axis
TINY = 1e-6  # against dividing by zero


@dataclass(frozen=True, eq=False)
class Likeness:
    """A point for each image, and the graph that links each to its nearest neighbours."""

    points: Floats  # N x D, of length 1
    smoothed: Floats  # the same, each drawn halfway towards the images around it
    graph: sparse.csr_array  # N x N, symmetric, scaled by the square roots of the degrees


def find_likeness(
    features: Floats, emphasis: Floats | float | None = 1.0, listener: Listener = ignore
) -> Likeness:
    """Compare N x D `features`, whose rows must be in random order.

    `emphasis` says how much each of a backbone's features counts once standardised. Pixels have None.
    """
    points = _points(features, emphasis)
    rows, cosines = _neighbours(points, min(NEIGHBOURS, len(points) - 1) + 1, listener)
    starts, ends = np.arange(len(rows)).repeat(rows.shape[1]), rows.ravel()
    weights = cosines.ravel().clip(0) ** SHARPNESS
    weights[starts == ends] = 0  # each image is among its own nearest
    links = sparse.csr_array((weights + np.float32(TINY), (starts, ends)), shape=(len(rows), len(rows)))
    links += links.T
    degrees, smoothed = links.sum(axis=1), points
    for _ in range(SMOOTHING_HOPS):
        smoothed = links @ smoothed / degrees[:, None]
    scale = sparse.diags_array(degrees**-0.5)
    return Likeness(points, unit(points + unit(smoothed)), (scale @ links @ scale).tocsr())


def nearest(queries: Floats, points: Floats, count: int) -> tuple[Rows, Floats]:
    """For each query, the `count` nearest points in no order, and their cosines."""
    rows, cosines = np.empty((len(queries), count), np.intp), np.empty((len(queries), count), np.float32)
    for start in range(0, len(queries), CELL):
        block, products = slice(start, start + CELL), queries[start : start + CELL] @ points.T
        rows[block] = np.argpartition(products, -count, axis=1)[:, -count:]
        cosines[block] = np.take_along_axis(products, rows[block], axis=1)
    return rows, cosines


def unit(vectors: Floats) -> Floats:
    """Each row, scaled to a length of 1."""
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + np.float32(1e-9))


def _points(features: Floats, emphasis: Floats | float | None) -> Floats:
    """The features' partly whitened principal components, scaled to a length of 1."""
    sample = features[:SAMPLE]
    centre, spread = sample.mean(axis=0), sample.std(axis=0)
    spread = np.maximum(spread, LEAST_SPREAD * spread.mean() + TINY)
    if emphasis is not None:
        spread /= emphasis
    scaled = (sample - centre) / spread
    covariance = scaled.T @ scaled / len(scaled)
    basis = _main_axes(covariance)
    if emphasis is not None:  # among pixels, damping would bring out the noise
        damped = _damping(scaled, unit(scaled @ basis))
        basis = damped @ _main_axes(damped.T @ covariance @ damped)
    basis /= spread[:, None]
    return unit(features @ basis - centre @ basis)


def _damping(scaled: Floats, rough: Floats) -> Floats:
    """A D x D map that shrinks the ways in which neighbours differ, since they mostly share a class."""
    around = nearest(rough, rough, min(NEIGHBOURS + 1, len(rough)))[0].T
    gaps = scaled - sum(scaled[rows] for rows in around) / len(around)
    variances, axes = np.linalg.eigh(gaps.T @ gaps / len(gaps))
    return axes / np.sqrt(variances + DAMPING * variances.mean() + TINY)


def _main_axes(covariance: Floats) -> Floats:
    variances, axes = np.linalg.eigh(covariance)
    spreads = np.maximum(variances[-DIMENSIONS:], LEAST_VARIANCE) ** WHITENING
    return (axes[:, -DIMENSIONS:] / spreads).astype(np.float32)


def _neighbours(points: Floats, count: int, listener: Listener) -> tuple[Rows, Floats]:
    """Each cell of close points searches only the points nearest its middle, so time grows gently."""
    rows, cosines = np.empty((len(points), count), np.intp), np.empty((len(points), count), np.float32)
    everything = np.arange(len(points))
    done = 0
    cells = np.array_split(everything, 1 + len(points) // CELL)
    if len(points) > SEARCHED:
        owners = nearest(points, points[: 2 * len(cells)], 1)[0].ravel()
        cells = np.split(np.argsort(owners), np.cumsum(np.bincount(owners)))
    for cell in filter(len, cells):
        among = everything
        if len(points) > SEARCHED:
            among = np.union1d(cell, nearest(points[cell].mean(axis=0)[None], points, SEARCHED)[0])
        found, cosines[cell] = nearest(points[cell], points[among], count)
        rows[cell] = among[found]
        done += len(cell)
        listener(Progress("comparing", done, len(points)))
    return rows, cosines
