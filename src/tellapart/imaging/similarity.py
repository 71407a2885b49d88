"""Finding images that show the same picture."""

import numpy as np
import xxhash
from numpy.typing import NDArray

from tellapart.core.dataset import Labels, Pixels, Rows


def fingerprints(pixels: Pixels) -> NDArray[np.uint64]:
    """A hash of each image's exact content."""
    return np.fromiter(map(xxhash.xxh3_64_intdigest, np.ascontiguousarray(pixels)), np.uint64, len(pixels))


def group_alike(pixels: Pixels, labels: Labels) -> Rows:
    """A number for each image, shared by exact copies."""
    return np.unique(fingerprints(pixels), return_inverse=True)[1]
