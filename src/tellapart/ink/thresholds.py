"""How dark a pixel must be to count as ink, given the pen, the paper's grain and its ruling.

All values are darknesses, out of 255. `level` is that of full ink. The factors were set on development
pictures: a lower one keeps more of a faint stroke, and lets in more of the paper.
"""

import math

import numpy as np

from tellapart.ink.planes import Plane, histogram, quantile

# A normal distribution's darker half has 35% of its values within 0.45 deviations.
_GRAIN_QUANTILE = 0.35
_GRAIN_DEVIATIONS = 0.45

_RULING_OVER_GRAIN = 2.5
_RULING_THRESHOLDS = (8, 24)  # the least and the most

_FAINTEST = 22  # nothing fainter is ink
_INK_OVER_GRAIN = 6
_MOST_FOR_GRAIN = 50  # rough paper raises the threshold no further
_INK_OVER_RULING = 0.7
_MOST_FOR_RULING = 70
_NOISE_PEAKS = 4.5  # grains; among the pixels of a large photo, noise alone reaches this far

_SPECK_PIXELS = 3  # fewer do not set the peak,
_SPECK_DIVISOR = 40  # nor do fewer than the picture's longer side over this
_FULL_INK_SHARE = 0.25  # of the pixels that are half as dark as the peak are full ink

_DRAWN_EDGE = 0.2  # of the level
_PHOTO_EDGE = 0.3  # of the level
_EDGE_OVER_GRAIN = 3.5
_MOST_EDGE_FOR_GRAIN = 0.5  # of the level
_EDGE_OF_FAINTEST = 0.6
_EDGE_OVER_RULING = 1.45
_MOST_EDGE_FOR_RULING = 0.65  # of the level

_CORE = 0.45  # of the level
_CORE_OVER_EDGE = 1.15
_CORE_OVER_RULING = 1.5
_MOST_CORE_FOR_RULING = 0.7  # of the level


def measure_grain(darkness: Plane) -> float:
    """One standard deviation of bare paper, whose darker half is what lies above zero."""
    sample = np.ascontiguousarray(darkness[::3, ::3])
    if not np.count_nonzero(sample):
        return 0
    return quantile(sample, _GRAIN_QUANTILE, mask=sample) / _GRAIN_DEVIATIONS - 1


def ruling_threshold(grain: float) -> int:
    """What is fainter is no printed line."""
    least, most = _RULING_THRESHOLDS
    return round(min(max(_RULING_OVER_GRAIN * grain, least), most))


def faintest_ink(grain: float, ruling: int, large: bool) -> float:
    """What is fainter is no ink, even on a page that has nothing darker."""
    over_grain = min(_INK_OVER_GRAIN * grain, _MOST_FOR_GRAIN)
    over_ruling = min(_INK_OVER_RULING * ruling, _MOST_FOR_RULING)
    over_noise = _NOISE_PEAKS * grain if large else 0
    return max(_FAINTEST, over_grain, over_ruling, over_noise)


def ink_levels(darkness: Plane) -> tuple[int, int]:
    """The darkness of the darkest ink, specks aside, and that of full ink."""
    at_least = histogram(darkness)[::-1].cumsum()[::-1]  # how many pixels are at least this dark
    speck = max(_SPECK_PIXELS, max(darkness.shape) // _SPECK_DIVISOR)
    peak = int(np.count_nonzero(at_least >= speck)) - 1
    level = int(np.count_nonzero(at_least >= _FULL_INK_SHARE * at_least[peak // 2])) - 1
    return peak, level


def edge_threshold(level: int, grain: float, faintest: float, flat: bool) -> float:
    """Where a mark ends. `flat` says that the ground is one level, as in a drawing."""
    if flat:
        return _DRAWN_EDGE * level
    over_grain = min(_EDGE_OVER_GRAIN * grain, _MOST_EDGE_FOR_GRAIN * level)
    return max(_PHOTO_EDGE * level, over_grain, _EDGE_OF_FAINTEST * faintest)


def edge_over_ruling(level: int, ruling: int) -> float:
    """Where a mark ends among ruling that could not be removed."""
    return min(_EDGE_OVER_RULING * ruling, _MOST_EDGE_FOR_RULING * level)


def core_threshold(level: int, faintest: float, edge: float, ruling: int) -> int:
    """What some part of a mark must reach."""
    over_ruling = min(_CORE_OVER_RULING * ruling, _MOST_CORE_FOR_RULING * level)
    return math.ceil(max(_CORE * level, faintest, _CORE_OVER_EDGE * edge, over_ruling))
