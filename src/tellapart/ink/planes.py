"""Small operations on one channel of a picture.

A cheque is read in a few milliseconds, so a call's overhead counts: `median` and `quantile` take a fraction
of the time of NumPy's own.
"""

from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Plane = NDArray[Any]  # H x W, uint8 unless it says otherwise; OpenCV's signatures do not keep the type
Box = tuple[int, int, int, int]  # left, top, right, bottom

_LARGE = 50_000  # pixels; from here on, measuring only the ink beats OpenCV's pass over every pixel


class Components(NamedTuple):
    """The connected parts of a mask. Row 0 of `boxes` and `areas` stands for the ground, and is not used."""

    labels: Plane  # int32: each pixel's row
    boxes: NDArray[np.int32]  # N x 4: left, top, right, bottom
    areas: NDArray[np.int32]  # N


def find_components(mask: NDArray[np.bool_]) -> Components:
    if mask.size < _LARGE:
        _, labels, table, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
        stats = np.asarray(table, np.int32)
        stats[:, 2:4] += stats[:, :2]  # from a width and height to the far corner
        return Components(labels, stats[:, :4], stats[:, cv2.CC_STAT_AREA])
    count, labels = cv2.connectedComponents(mask.view(np.uint8))
    places = np.flatnonzero(mask)
    owners = labels.take(places).astype(np.intp)
    y, x = np.divmod(places, mask.shape[1])
    left, top = np.full((2, count), max(mask.shape))
    right, bottom = np.zeros((2, count), np.intp)
    np.minimum.at(left, owners, x)
    np.minimum.at(top, owners, y)
    np.maximum.at(right, owners, x + 1)
    np.maximum.at(bottom, owners, y + 1)
    boxes = np.array([left, top, right, bottom], np.int32).T
    return Components(labels, boxes, np.bincount(owners, minlength=count).astype(np.int32))


def enclose(boxes: NDArray[np.int32]) -> Box:
    """The smallest box that holds all of N x 4 boxes."""
    lefts, tops, rights, bottoms = boxes.T.tolist()
    return min(lefts), min(tops), max(rights), max(bottoms)


@cache
def square(side: int) -> Plane:
    """A kernel for OpenCV's morphology. It is shared, so it must not be changed."""
    return cv2.getStructuringElement(cv2.MORPH_RECT, (side, side))


def rescale(image: Plane, scale: float) -> Plane:
    size = [max(1, round(side * scale)) for side in image.shape[::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def histogram(values: Plane, mask: Plane | None = None) -> NDArray[Any]:
    """How many of the values are at each of the 256 levels."""
    return cv2.calcHist([values], [0], mask, [256], [0, 256]).ravel()


def quantile(values: Plane, share: float, mask: Plane | None = None) -> int:
    """The level that this share of the bytes do not exceed."""
    counts = histogram(values, mask).cumsum()
    return int(counts.searchsorted(share * float(counts[-1])))


def median(values: NDArray[Any]) -> float:
    ordered = np.sort(values, axis=None)
    return float(ordered.item((len(ordered) - 1) // 2) + ordered.item(len(ordered) // 2)) / 2
