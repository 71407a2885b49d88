"""Arrays of any usual type and layout, as uint8 images."""

import mmap
from collections.abc import Callable
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tellapart.core.dataset import Pixels, Rows
from tellapart.core.errors import DataError
from tellapart.core.scratch import allocate, mapping_of, stretches
from tellapart.imaging.levels import FULL_RANGE, apply_levels
from tellapart.imaging.preparation import Levels
from tellapart.imaging.transparency import composite

UNIT_PEAK = 1.001  # the most that counts as "from 0 to 1", with room for rounding
_CHANNELS = (1, 3, 4)
_RESIDENT_BYTES = 2**25  # of a mapped array that is being read through


def as_originals(array: NDArray[Any]) -> NDArray[Any]:
    """As `as_images`, but 16-bit values stay as they are, since their levels are chosen later."""
    array = _channels_last(array)
    if not is_deep_array(array):
        return as_images(array)
    if array.shape[3] in (1, 3):
        return array
    alpha = array[..., -1]
    is_opaque = alpha.size == 0 or alpha.min() == alpha.max()
    return array[..., :-1] if is_opaque else as_images(array)


def as_images(array: NDArray[Any], levels: Levels | None = None) -> Pixels:
    """N x H x W, N x H x W x C or N x C x H x W, as N x H x W x 1 or 3. Not copied if it is uint8 already."""
    pixels = as_bytes(_channels_last(array), levels)
    if pixels.shape[3] in (1, 3):
        return pixels
    flat = allocate((*pixels.shape[:3], pixels.shape[3] - 1))
    for row, image in enumerate(pixels):
        flat[row] = np.atleast_3d(np.asarray(composite(Image.fromarray(image))))
    return flat


def as_bytes(array: NDArray[Any], levels: Levels | None = None) -> Pixels:
    """Scale images, which lie along the first axis, to 0..255. All of them get one scale.

    `levels` apply to 16-bit values only.
    """
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind not in "buif":
        raise DataError(f"pixels must be numbers, but these are of type {array.dtype}")
    pixels = allocate(array.shape)
    parts = stretches(len(array), 4 * array[:1].size)
    if is_deep_array(array):
        levels = levels or plain_levels(array)
        for part in parts:
            pixels[part] = apply_levels(array[part], levels)
    else:
        scale = _scale(array) if array.size else 1
        for part in parts:
            pixels[part] = np.rint(array[part] * np.float32(scale))
    return pixels


def is_deep_array(images: object) -> TypeGuard[NDArray[Any]]:
    """Whether this is an array of uint16, in either byte order."""
    return isinstance(images, np.ndarray) and images.dtype.kind == "u" and images.dtype.itemsize == 2


def plain_levels(array: NDArray[Any]) -> Levels:
    """For a uint16 array that is given to a model without levels: up to 1, up to 255, or the full range."""
    peak = array.max(initial=0)
    if peak > 255:
        return FULL_RANGE
    return Levels(0, 255 if peak > 1 else 1)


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

    def drop_pages(rows: Rows) -> None:
        if (rows % step == 0).any():
            pages.madvise(mmap.MADV_DONTNEED)

    return drop_pages


def _channels_last(array: NDArray[Any]) -> NDArray[Any]:
    if array.ndim == 3:
        array = array[..., None]
    if array.ndim == 4 and array.shape[3] not in _CHANNELS and array.shape[1] in _CHANNELS:
        array = array.transpose(0, 2, 3, 1)
    if array.ndim != 4 or array.shape[3] > 4 or 0 in array.shape[1:]:
        shape = " x ".join(map(str, array.shape[1:])) or "a single number"
        raise DataError(f"an image must be height x width, with 1, 3 or 4 channels, but this is {shape}")
    return array


def _scale(array: NDArray[Any]) -> float:
    axes = tuple(range(1, array.ndim))
    lows, peaks = array.min(axes), array.max(axes)
    wrong = ~((lows >= 1 - UNIT_PEAK) & (peaks < 255.5))  # true for NaN too
    row = int(wrong.argmax()) if wrong.any() else odd_one_out(peaks)
    if row is not None:
        which = f"image {row + 1}" if len(array) > 1 else "this image"
        raise DataError(
            f"pixels must all run from 0 to 255, or all from 0 to 1, but {which} runs from "
            f"{lows[row]:g} to {peaks[row]:g}. Give the images as they were before any normalising"
        )
    return 255 if peaks.max() <= UNIT_PEAK else 1
