"""Finding the height, width and channels of pixels that were stored as flat rows.

Read in the right shape, neighbouring pixels are most alike.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Pixels
from tellapart.core.errors import DataError
from tellapart.imaging.arrays import as_originals

MOST_CHANNELS = 4
_SAMPLE_ROWS = 64
_SAMPLE_VALUES = 2**17
_LEAST_ROWS, _LEAST_VALUES, _LEAST_SIDE, _LEAST_WIDTH = 4, 256, 8, 12  # smaller data shows too little

# Each is a ratio of two mean differences between values, below which the first is taken for the smaller.
_FAINTLY, _PLAINLY, _CLEARLY, _IN_RHYTHM, _BY_FAR = 0.97, 0.93, 0.85, 0.8, 0.7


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
    if shape:
        planar = shape[2] > MOST_CHANNELS
    else:
        side, _, channels = found
        planar = channels == 3 and _is_planar(rows, side)
        if planar:
            found = (3, side, side)
        if oblong := _oblong_shape(rows, side, 1 if planar else channels):
            raise DataError(
                f"{where}: {count:,} values would make a square, but the images look like {oblong}. "
                f"Give the height, width and channels, such as --shape {oblong}."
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


def _is_planar(rows: NDArray[Any], side: int) -> bool:
    """Whether square RGB images have all their red before all their green, as in CIFAR."""
    sample = rows[:: max(1, len(rows) // _SAMPLE_ROWS)]
    if sample.dtype.kind not in "buif" or not len(sample) or side < _LEAST_SIDE:
        return False
    sample = sample.astype(np.float32)
    steps = np.abs(np.diff(sample))
    rhythm = [steps[:, start::3].mean() for start in range(3)]
    if min(rhythm) < _IN_RHYTHM * max(rhythm):  # the values come in threes
        return False
    interleaved = sample.reshape(-1, side, side, 3)
    planes = sample.reshape(-1, 3, side, side).transpose(0, 2, 3, 1)

    def roughness(images: NDArray[Any], axis: int) -> float:
        return float(np.abs(np.diff(images, axis=axis)).mean())

    smoother_across = roughness(planes, 2) <= _CLEARLY * roughness(interleaved, 2)
    return smoother_across and roughness(planes, 1) < _CLEARLY * roughness(interleaved, 1)


def _oblong_shape(rows: NDArray[Any], side: int, step: int) -> str | None:
    """The shape of images that are oblongs, though they have as many values as a square.

    The square would have lines of `side` pixels, each of `step` values.
    """
    count, square_line = rows.shape[1], side * step
    can_be_judged = len(rows) >= _LEAST_ROWS and _LEAST_VALUES <= count <= _SAMPLE_VALUES
    if rows.dtype.kind not in "buif" or not can_be_judged:
        return None
    sample = rows[:: max(1, rows.size // _SAMPLE_VALUES)].astype(np.float32)

    def roughness(lag: int) -> float:
        """The mean difference between values that are `lag` apart."""
        return float(np.abs(sample[:, lag:] - sample[:, :-lag]).mean()) + 1e-9

    def dip(lag: int) -> float:
        """Below 1 if `lag` is the length of a line, since a pixel is most like the one straight below."""
        return roughness(lag) / min(roughness(lag - 3 * step), roughness(lag + 3 * step))

    if dip(square_line) < _FAINTLY:
        return None
    lengths = [lag for lag in range(_LEAST_WIDTH * step, count // _LEAST_SIDE + 1) if count % lag == 0]
    line = min(lengths, key=dip, default=square_line)
    is_striped_square = line % square_line == 0 and dip(square_line) > 1 / _FAINTLY
    if is_striped_square or dip(line) > _PLAINLY:
        return None
    # A pattern that repeats is as alike at shorter distances.
    shorter = min(map(roughness, {square_line, *range(line // 4, line * 3 // 4, 1 + line // 128)}))
    if max(roughness(line), min(roughness(1), roughness(3))) > _BY_FAR * shorter:
        return None
    channels = 3 if line % 3 == 0 and roughness(3) < roughness(1) else 1
    return f"{count // line}x{line // channels}x{channels}"
