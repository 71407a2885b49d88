"""Bringing the numbers that reach a scikit-learn estimator to 0..255, by one scale that `fit` chooses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Pixels
from tellapart.core.scratch import allocate, stretches
from tellapart.imaging.arrays import UNIT_PEAK

PixelRange = tuple[float, float]  # the values that become 0 and 255

_SAMPLE_ROWS = 2000
_LEAST_PEAK = 32  # fractions that all lie under this would round to too few grey levels
_OUTLIERS = 0.001  # at each end; standardising a pixel that is nearly always blank makes some


def choose_range(arrays: Sequence[NDArray[Any]]) -> PixelRange:
    """0 to 1 or 0 to 255 if the values fit, or else their own range, as after a scaler."""
    if all(array.dtype == np.uint8 for array in arrays):
        return 0.0, 255.0
    lowest = min(float(array.min()) for array in arrays)
    highest = max(float(array.max()) for array in arrays)
    if lowest >= 1 - UNIT_PEAK and highest <= UNIT_PEAK:
        return 0.0, 1.0

    some_arrays = arrays[:: 1 + len(arrays) // _SAMPLE_ROWS]
    sample = np.concatenate([array[:: 1 + len(array) // _SAMPLE_ROWS].ravel() for array in some_arrays])
    whole_numbers = (sample == np.round(sample)).all()
    if lowest >= 0 and highest <= 255 and (whole_numbers or highest >= _LEAST_PEAK):
        return 0.0, 255.0
    low, high = np.quantile(sample, [_OUTLIERS, 1 - _OUTLIERS]).tolist()
    if low < high:
        return low, high
    return lowest, highest if highest > lowest else lowest + 1


def rescale(array: NDArray[Any], pixel_range: PixelRange) -> Pixels:
    """Values outside the range are clipped."""
    if array.dtype == np.uint8 and pixel_range == (0, 255):
        return array
    low, high = pixel_range
    pixels = allocate(array.shape)
    for part in stretches(len(array), 8 * array[:1].size):
        pixels[part] = np.rint((array[part].astype(np.float64) - low) * (255 / (high - low))).clip(0, 255)
    return pixels
