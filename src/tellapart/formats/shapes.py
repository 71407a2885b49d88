"""Finding the height, width and channels of pixels that were stored as flat rows."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Pixels
from tellapart.core.errors import DataError
from tellapart.imaging.arrays import as_images

_SAMPLE = 64
_CLEARLY = 0.85  # one reading must be this much smoother than the usual one to be taken instead


def square_shape(count: int) -> tuple[int, int, int] | None:
    """The square grey or RGB image with this many values. No count fits both."""
    for channels in (1, 3):
        side = math.isqrt(count // channels)
        if side > 1 and side * side * channels == count:
            return side, side, channels
    return None


def unflatten(rows: NDArray[Any], shape: tuple[int, ...] | None, where: str) -> tuple[Pixels, str]:
    """N x values as images, and the shape in words. Without `shape`, only a square is inferred."""
    count = rows.shape[1]
    if shape and math.prod(shape) != count:
        asked = "x".join(map(str, shape))
        raise DataError(
            f"{where}: an image of {asked} has {math.prod(shape):,} values, but these have {count:,}."
        )
    found = shape or square_shape(count)
    if found is None:
        raise DataError(
            f"{where}: each image has {count:,} values, which is no square of grey or RGB pixels. "
            "Give the height, width and channels, such as --shape 32x48x3."
        )
    planar = found[2] > 4 or (not shape and found[2] == 3 and _is_planar(rows, found[0]))
    if planar and not shape:
        found = (3, found[0], found[1])
    images = rows.reshape(len(rows), *found)
    pixels = stored_images(images.transpose(0, 2, 3, 1) if planar else images, where)
    _, height, width, channels = pixels.shape
    colours = "grey" if channels == 1 else "RGB, one colour after another" if planar else "RGB"
    return pixels, f"{height}x{width} {colours}"


def stored_images(array: NDArray[Any], where: str) -> Pixels:
    try:
        return as_images(array)
    except DataError as error:
        raise DataError(f"{where}: {error}.") from error


def _is_planar(rows: NDArray[Any], side: int) -> bool:
    """Whether all red comes before all green, as in CIFAR. Read rightly, neighbours are more alike."""
    sample = rows[:: max(1, len(rows) // _SAMPLE)]
    if sample.dtype.kind not in "buif" or not len(sample) or side < 8:
        return False
    mixed = sample.astype(np.float32).reshape(-1, side, side, 3)
    planes = mixed.reshape(-1, 3, side, side).transpose(0, 2, 3, 1)
    across, down = ([np.abs(np.diff(each, axis=axis)).mean() for each in (planes, mixed)] for axis in (2, 1))
    return bool(across[0] <= _CLEARLY * across[1] and down[0] < _CLEARLY * down[1])
