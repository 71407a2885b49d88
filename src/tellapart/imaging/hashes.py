"""Telling exact copies by their pixels."""

import math

import numpy as np
import xxhash
from numpy.typing import NDArray

from tellapart.core.dataset import Pixels


def fingerprints(pixels: Pixels) -> NDArray[np.uint64]:
    """A hash of each image's exact content."""
    flat = np.ascontiguousarray(pixels).reshape(len(pixels), math.prod(pixels.shape[1:]))
    return np.fromiter((xxhash.xxh3_64_intdigest(row) for row in flat), np.uint64, len(flat))
