"""Arrays of any usual type and layout, as uint8 images."""

import mmap
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tellapart.core.dataset import Pixels, Rows
from tellapart.core.errors import DataError
from tellapart.imaging.scratch import allocate, mapping_of, stretches
from tellapart.imaging.transparency import composite

UNIT_PEAK = 1.001  # the most that counts as "from 0 to 1", with room for rounding
_CHANNELS = (1, 3, 4)
_RESIDENT_BYTES = 2**25  # of a mapped array that is being read through


def as_images(array: NDArray[Any]) -> Pixels:
    """N x H x W, N x H x W x C or N x C x H x W, as N x H x W x 1 or 3. Not copied if it is uint8 already."""
    if array.ndim == 3:
        array = array[..., None]
    if array.ndim == 4 and array.shape[3] not in _CHANNELS and array.shape[1] in _CHANNELS:
        array = array.transpose(0, 2, 3, 1)
    if array.ndim != 4 or array.shape[3] > 4 or 0 in array.shape[1:]:
        shape = " x ".join(map(str, array.shape[1:])) or "a single number"
        raise DataError(f"an image must be height x width, with 1, 3 or 4 channels, but this is {shape}")
    pixels = as_bytes(array)
    if pixels.shape[3] in (1, 3):
        return pixels
    flat = allocate((*pixels.shape[:3], pixels.shape[3] - 1))
    for row, image in enumerate(pixels):
        flat[row] = np.atleast_3d(np.asarray(composite(Image.fromarray(image))))
    return flat


def as_bytes(array: NDArray[Any]) -> Pixels:
    """Scale images, which lie along the first axis, to 0..255. All of them get one scale."""
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind not in "buif":
        raise DataError(f"pixels must be numbers, but these are of type {array.dtype}")
    pixels = allocate(array.shape)
    scale = _scale(array) if array.size else 1
    for part in stretches(len(array), 4 * array[:1].size):
        pixels[part] = np.rint(array[part] * np.float32(scale))
    return pixels


def odd_one_out(peaks: NDArray[Any]) -> int | None:
    """The first image that passes 1 where most stop at 1. On a scale to 255 those would all be black."""
    above = peaks > UNIT_PEAK
    if above.any() and np.count_nonzero(~above & (peaks > 0)) >= np.count_nonzero(above):
        return int(above.argmax())
    return None


def page_dropper(images: object) -> Callable[[Rows], None]:
    """A function to tell of each stretch of rows that is read from `images`.

    If they are mapped from a file, it now and then hands back their pages, which would otherwise count as
    this process's memory until the system ran short.
    """
    if not isinstance(images, np.ndarray) or not (pages := mapping_of(images)):
        return lambda rows: None
    step = max(1, _RESIDENT_BYTES // max(1, images[:1].nbytes))
    return lambda rows: None if (rows % step).all() else pages.madvise(mmap.MADV_DONTNEED)


def _scale(array: NDArray[Any]) -> float:
    axes = tuple(range(1, array.ndim))
    lows, peaks = array.min(axes), array.max(axes)
    if array.dtype.kind == "u" and array.dtype.itemsize == 2 and peaks.max() > 255:
        return 255 / 65535
    wrong = ~((lows >= 1 - UNIT_PEAK) & (peaks < 255.5))  # true for NaN too
    row = int(wrong.argmax()) if wrong.any() else odd_one_out(peaks)
    if row is not None:
        which = f"image {row + 1}" if len(array) > 1 else "this image"
        raise DataError(
            f"pixels must all run from 0 to 255, or all from 0 to 1, but {which} runs from "
            f"{lows[row]:g} to {peaks[row]:g}. Give the images as they were before any normalising"
        )
    return 255 if peaks.max() <= UNIT_PEAK else 1
