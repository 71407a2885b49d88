"""Finding the height, width and channels of pixels that were stored as flat rows."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Pixels
from tellapart.core.errors import DataError
from tellapart.imaging.arrays import as_originals

MOST_CHANNELS = 4
_SAMPLE = 64
_SAMPLE_VALUES = 2**17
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
    planar = found[2] > MOST_CHANNELS or (not shape and found[2] == 3 and _is_planar(rows, found[0]))
    if planar and not shape:
        found = (3, found[0], found[1])
    if not shape and (truer := _truer_shape(rows, found[1], 1 if planar else found[2])):
        raise DataError(
            f"{where}: {count:,} values would make a square, but the images look like {truer}. "
            f"Give the height, width and channels, such as --shape {truer}."
        )
    images = rows.reshape(len(rows), *found)
    pixels = _checked_images(images.transpose(0, 2, 3, 1) if planar else images, where)
    _, height, width, channels = pixels.shape
    colours = "grey" if channels == 1 else "RGB, one colour after another" if planar else "RGB"
    return pixels, f"{height}x{width} {colours}"


def array_images(array: NDArray[Any], shape: tuple[int, ...] | None, where: str) -> Pixels:
    """An array of images, flat or not. If they are not, a given `shape` must be theirs."""
    if array.ndim == 2:
        return unflatten(array, shape, where)[0]
    if shape and math.prod(shape) == max(array.shape[1:], default=0) == math.prod(array.shape[1:]):
        return unflatten(array.reshape(len(array), -1), shape, where)[0]  # flat, with a spare axis
    images = _checked_images(array, where)
    if shape and shape not in (array.shape[1:], images.shape[1:]):
        asked, found = ("x".join(map(str, sizes)) for sizes in (shape, array.shape[1:]))
        raise DataError(f"{where}: the images are {found}, not {asked}. Leave out --shape.")
    return images


def _checked_images(array: NDArray[Any], where: str) -> Pixels:
    try:
        return as_originals(array)
    except DataError as error:
        raise DataError(f"{where}: {error}.") from error


def _truer_shape(rows: NDArray[Any], side: int, step: int) -> str | None:
    """An oblong can have as many values as a square. Values are most alike one true line apart.

    The square would have lines of `side` pixels, each of `step` values.
    """
    count, stride = rows.shape[1], side * step
    if rows.dtype.kind not in "buif" or len(rows) < 4 or not 256 <= count <= _SAMPLE_VALUES:
        return None
    sample = rows[:: max(1, rows.size // _SAMPLE_VALUES)].astype(np.float32)

    def roughness(lag: int) -> float:
        return float(np.abs(sample[:, lag:] - sample[:, :-lag]).mean()) + 1e-9

    def dip(lag: int) -> float:
        return roughness(lag) / min(roughness(lag - 3 * step), roughness(lag + 3 * step))

    if dip(stride) < 0.97:  # lines of the square's length show
        return None
    line = min((lag for lag in range(12 * step, count // 8 + 1) if count % lag == 0), key=dip, default=stride)
    if line % stride == 0 and dip(stride) > 1.03:  # a square with fine stripes across it
        return None
    # A pattern that repeats is as alike at shorter distances.
    nearer = min(map(roughness, {stride, *range(line // 4, line * 3 // 4, 1 + line // 128)}))
    if dip(line) > 0.93 or max(roughness(line), min(roughness(1), roughness(3))) > 0.7 * nearer:
        return None
    channels = 3 if line % 3 == 0 and roughness(3) < roughness(1) else 1
    return f"{count // line}x{line // channels}x{channels}"


def _is_planar(rows: NDArray[Any], side: int) -> bool:
    """Whether all red comes before all green, as in CIFAR. Read rightly, neighbours are more alike."""
    sample = rows[:: max(1, len(rows) // _SAMPLE)]
    if sample.dtype.kind not in "buif" or not len(sample) or side < 8:
        return False
    mixed = sample.astype(np.float32).reshape(-1, side, side, 3)
    steps = np.abs(np.diff(mixed.reshape(len(mixed), -1)))
    rhythm = [steps[:, start::3].mean() for start in range(3)]
    if min(rhythm) < 0.8 * max(rhythm):  # the values come in threes
        return False
    planes = mixed.reshape(-1, 3, side, side).transpose(0, 2, 3, 1)
    across, down = ([np.abs(np.diff(each, axis=axis)).mean() for each in (planes, mixed)] for axis in (2, 1))
    return bool(across[0] <= _CLEARLY * across[1] and down[0] < _CLEARLY * down[1])
