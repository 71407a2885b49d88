"""Choosing which 16-bit values become black and white, and scaling images by that choice.

Cameras and scanners often store 10, 12 or 14 bits in a 16-bit file, and the file does not say so. One choice
is made for a whole set of images, since a choice for each would erase how bright it is beside the others.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Pixels
from tellapart.imaging.preparation import Levels

type DeepPixels = NDArray[np.uint16]  # H x W x C

FULL_RANGE = Levels(0, 65535)
_BIT_DEPTHS = (1, 8, 10, 12, 14, 16)  # those of masks and sensors; few, so that samples of one set agree
_LEAST_FILL = 1 / 8  # of the range from black to white, that the usual values must fill: 32 grey levels
_STRAY_SHARE = 0.05  # of the images, at each end, that may be of another kind than the rest
_MARGIN = 0.25  # of a narrow band's width, left on each side of it for new images


class Extent(NamedTuple):
    """The values in one 16-bit image."""

    darkest: int
    brightest: int
    colour: int  # the largest difference between the channels of a pixel


def extent_of(values: DeepPixels) -> Extent:
    """A value counts only where a neighbouring pixel reaches it too, so hot and dead pixels do not."""
    values = values[..., :3]  # without alpha
    neighbours = [(values[1:], values[:-1]), (values[:, 1:], values[:, :-1])]
    neighbours = [pair for pair in neighbours if pair[0].size] or [(values, values)]
    darkest = min(int(np.maximum(one, other).min()) for one, other in neighbours)
    brightest = max(int(np.minimum(one, other).max()) for one, other in neighbours)
    if darkest >= brightest:  # a flat image, or one of single dots
        darkest, brightest = int(values.min()), int(values.max())
    channels = np.moveaxis(values, 2, 0)
    colour = max(
        int((np.maximum(channels[0], other) - np.minimum(channels[0], other)).max()) for other in channels
    )
    return Extent(darkest, brightest, colour)


def choose_levels(extents: Sequence[Extent]) -> Levels:
    """From 0 to the top of the images' bit depth, or a narrower band if they fill too little of that."""
    darkest = [extent.darkest for extent in extents]
    brightest = [extent.brightest for extent in extents]
    usual_darkest = int(np.quantile(darkest, _STRAY_SHARE, method="nearest"))
    usual_brightest = int(np.quantile(brightest, 1 - _STRAY_SHARE, method="nearest"))
    usual_width = usual_brightest - usual_darkest

    whole_depth = _bit_depth(max(brightest))
    if whole_depth.white <= 255 or usual_width == 0:
        return whole_depth
    for levels in (whole_depth, _bit_depth(usual_brightest), _band(min(darkest), max(brightest))):
        if usual_width >= _LEAST_FILL * (levels.white - levels.black):
            return levels
    return _band(usual_darkest, usual_brightest)


def apply_levels(values: DeepPixels, levels: Levels) -> Pixels:
    return _table(levels)[values]


def _bit_depth(brightest: int) -> Levels:
    bits = next(bits for bits in _BIT_DEPTHS if brightest < 2**bits)
    return Levels(0, 2**bits - 1)


def _band(darkest: int, brightest: int) -> Levels:
    margin = round(_MARGIN * (brightest - darkest))
    return Levels(max(0, darkest - margin), min(FULL_RANGE.white, brightest + margin))


@lru_cache(maxsize=8)
def _table(levels: Levels) -> NDArray[np.uint8]:
    """The grey level of each 16-bit value."""
    grey = (np.arange(FULL_RANGE.white + 1) - levels.black) * 255 / (levels.white - levels.black)
    return np.floor(grey + 0.5).clip(0, 255).astype(np.uint8)
