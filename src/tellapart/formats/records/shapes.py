"""Finding the height, width and channels of pixels that were stored as flat rows."""

import math
from typing import Any

from numpy.typing import NDArray

from tellapart.core.dataset import Pixels
from tellapart.core.errors import DataError
from tellapart.formats.records.flat_pixels import is_planar, oblong_shape
from tellapart.imaging.arrays import as_originals

MOST_CHANNELS = 4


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
        planar = channels == 3 and is_planar(rows, side)
        if planar:
            found = (3, side, side)
        if oblong := oblong_shape(rows, side, 1 if planar else channels):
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
